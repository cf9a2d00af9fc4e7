"""Random jobs crowd one small arena. The simulator, which shares no code with the encoder, judges
that their waits and block dependencies are enough, and that none could be looser."""

import random

import numpy as np
import pytest

from npuc.backend import ConstantPool
from npuc.ir import DType
from npuc_ethosu.arch.jobs import ARENA, CONSTANTS, TABLE_MEMORY, DmaJob, Extent, Padding
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.commands import KERNEL_OPERATIONS, Code
from npuc_ethosu.arch.u55.hardware import ACCELERATORS
from npuc_ethosu.arch.u55.shram import Buffers
from npuc_ethosu.arch.u55.stream.encoder import Stream, assemble
from npuc_ethosu.arch.u55.weights import encode_weights
from npuc_ethosu.arch.units import round_up
from npuc_ethosu.ir.program import Activation, Operation, Scale, Size, Upscale, Window
from npuc_ethosu.ir.shape import kernel_shape
from npuc_ethosu.simulator import SimulationError, run_payload
from support.jobs import feature_map, job, kernel, view

ARENA_BYTES = 96 * 1024
OPERATIONS = [Operation[name] for name in ("CONV", "CONV", "DEPTHWISE", "MAX_POOL", "MAX", "MUL")]


class Maker:
    """Makes jobs that mostly read the previous output, and write wherever they do not read."""

    def __init__(self, seed, npu, partial_bricks):
        self.random, self.npu, self.partial_bricks = random.Random(seed), npu, partial_bricks
        self.dtype = self.random.choice([DType.INT8, DType.INT8, DType.INT16])
        self.constants, self.jobs = ConstantPool(), []
        self.previous = None
        for _ in range(8):
            self.add()

    def add(self):
        pick = self.random.choice
        self.taken = []
        operation = pick(OPERATIONS)
        ifm = self.input()
        window, padding, size = self.geometry(operation, ifm.shape)
        fields, places = {}, {}
        if operation.is_elementwise:
            shape = [pick([length, length, 1]) for length in size]
            fields = {"ifm2": view(shape, self.dtype), "scale": Scale(1 << 30, 37)}
            places["ifm2"] = self.new_map(shape)
            if operation is Operation.MAX:
                del fields["scale"]
        if self.dtype is DType.INT8 and self.random.random() < 0.3:
            table, slot = self.random.randbytes(256), pick([0, 1])
            fields["activation"], places["table_slot"] = Activation(-128, 127, table), slot
            self.load(table, TABLE_MEMORY, self.npu.table_address(slot))
        work = kernel(operation, ifm.shape, size, window, self.dtype, **fields)
        config = self.config(work)
        if work.weights:
            places |= self.weights(work, config)
        self.previous = self.new_map(size)
        self.jobs.append(
            job(work, ifm, self.previous, self.npu, padding, block_config=config, **places)
        )

    def input(self):
        previous = self.previous
        if previous is None or self.random.random() < 0.2:
            pick = self.random.randint
            return self.new_map((pick(1, 9), pick(1, 9), self.random.choice([3, 16, 24, 40])))
        self.taken += self.ranges(previous)
        rows = self.random.randint(-(-previous.shape.height // 2), previous.shape.height)
        return previous._replace(shape=previous.shape._replace(height=rows))

    def geometry(self, operation, ifm):
        pick = self.random.choice
        if operation.is_elementwise:
            return Window(), Padding(), ifm
        is_small = max(ifm.height, ifm.width) < 6 and operation is Operation.CONV
        upscale = pick(list(Upscale)) if is_small else Upscale.NONE
        factor = 1 if upscale is Upscale.NONE else 2
        axes = []
        for length in ifm.height * factor, ifm.width * factor:
            taps, stride = pick([1, 2, 3]), pick([1, 1, 2]) if factor == 1 else 1
            before = self.random.randrange(taps)
            outputs = -(-max(length + before - taps, 0) // stride) + 1
            after = (outputs - 1) * stride + taps - before - length
            if after >= taps:
                taps, stride, before, after, outputs = 1, 1, 0, 0, length
            axes.append((taps, stride, before, after, outputs))
        taps, strides, before, after, outputs = zip(*axes, strict=True)
        depth = pick([1, 8, 20, 48]) if operation is Operation.CONV else ifm.depth
        window = Window(*taps, *strides, 1, 1, *before, upscale)
        return window, Padding(*before, *after), Size(*outputs, depth)

    def config(self, work):
        micro, depth = self.npu.micro_block, work.ofm.shape.depth
        part_kernel_first = work.operation is Operation.CONV and self.random.random() < 0.5
        buffers = Buffers(kernel_shape(work), part_kernel_first, self.npu)
        while True:
            rows, columns = (self.random.randint(1, 5) * step for step in micro[:2])
            block = Size(rows, columns, self.random.choice([16, round_up(depth, micro.depth)]))
            if buffers.banks(block):
                return U55BlockConfig(block, part_kernel_first)

    def weights(self, work, config):
        encoded = encode_weights(work, 0, work.ofm.shape.depth, config, self.npu)
        region, base = CONSTANTS, self.constants.add(encoded.data)
        if self.random.random() < 0.7:
            region, base = ARENA, self.free(len(encoded.data))
            self.load(encoded.data, region, base)
        return {
            name: tuple(Extent(region, base + at, size) for at, size in getattr(encoded, name))
            for name in ("weights", "scales")
        }

    def load(self, data, region, address):
        source = Extent(CONSTANTS, self.constants.add(data), len(data))
        self.jobs.append(DmaJob(source, Extent(region, address, len(data))))

    def new_map(self, shape):
        bricks = self.random.random() < 0.5 and (self.partial_bricks or shape[2] % 16 == 0)
        made = feature_map(shape, 0, bricks, self.dtype.size_bytes)
        rows = self.random.choice([shape[0], self.random.randint(1, shape[0])])
        address = self.free(rows * made.stride_y)
        wrap_address = self.free((shape[0] - rows) * made.stride_y)
        return made._replace(address=address, wrap_rows=rows, wrap_address=wrap_address)

    def free(self, size):
        """An address apart from the job's other operands, and low, to meet earlier jobs' bytes."""
        start = 16 * self.random.randrange(32)
        for low, high in sorted(self.taken):
            if start < high and low < start + size:
                start = round_up(high, 16)
        self.taken.append((start, start + size))
        return start

    @staticmethod
    def ranges(made):
        rows = min(made.wrap_rows, made.shape.height)
        tiles = (made.address, rows), (made.wrap_address, made.shape.height - rows)
        return [(start, start + count * made.stride_y) for start, count in tiles]


def simulate(maker, *streams):
    constants = np.frombuffer(bytes(maker.constants) + bytes(16), np.uint8).copy()
    arena = np.random.default_rng(0).integers(0, 256, ARENA_BYTES, np.uint8)
    for stream in streams:
        run_payload(stream.payload(), [constants, arena, arena])
    return arena


def makers(seeds, partial_bricks=True):
    for seed in seeds:
        yield Maker(seed, ACCELERATORS[seed % len(ACCELERATORS)], partial_bricks)


def check_against_separate_streams(maker):
    """Each kernel in a stream of its own, with its DMAs, needs no register that another set."""
    ends = [n + 1 for n, item in enumerate(maker.jobs) if not isinstance(item, DmaJob)]
    parts = [maker.jobs[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    separate = simulate(maker, *(assemble(part, maker.npu) for part in parts))
    assert np.array_equal(simulate(maker, assemble(maker.jobs, maker.npu)), separate)


def test_a_stream_has_no_hazard_and_equals_its_jobs_in_turn():
    for maker in makers(range(60)):
        check_against_separate_streams(maker)


@pytest.mark.long
def test_thousands_of_streams_have_no_hazard():
    for maker in makers(range(60, 3000)):
        check_against_separate_streams(maker)


def looser_blockdeps(stream):
    """The stream with one operation's BLOCKDEP raised by one, for each but the first."""
    blockdep, operations = 0, 0
    for index, (code, value) in enumerate(stream.commands):
        if code is Code.BLOCKDEP:
            blockdep = value
        elif code in KERNEL_OPERATIONS:
            operations += 1
            before, after = stream.commands[:index], stream.commands[index + 1 :]
            if blockdep < 3 and operations > 1 and not _waited_for_all(before):
                raised = (Code.BLOCKDEP, blockdep + 1), (code, value), (Code.BLOCKDEP, blockdep)
                yield Stream([*before, *raised, *after], stream.npu)


def _waited_for_all(commands):
    last = max(n for n, (code, _) in enumerate(commands) if code in KERNEL_OPERATIONS)
    return (Code.KERNEL_WAIT, 0) in commands[last:]


def test_no_blockdep_could_be_greater():
    """The encoder takes the spare channels of a brick for used, so here there are none."""
    tried = 0
    for maker in makers(range(36), partial_bricks=False):
        for stream in looser_blockdeps(assemble(maker.jobs, maker.npu)):
            with pytest.raises(SimulationError, match="BLOCKDEP"):
                simulate(maker, stream)
            tried += 1
    assert tried > 80
