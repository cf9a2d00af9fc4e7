"""The cycles of one kernel operation, or of one chain.

The rates are those of Vela's model. Two things are counted that its totals leave out: the weight
decoders, and the channels that pad the last slice of a depth-first convolution.
"""

from __future__ import annotations

from npuc.target import Memory
from npuc_ethosu.arch.block_pipeline import Stages, pipeline_cost, sub_kernel_areas
from npuc_ethosu.arch.bursts import read_bytes, stored_depth, written_bytes
from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.u85.block_config import U85BlockConfig, WeightFormat
from npuc_ethosu.arch.u85.buffers import Buffers
from npuc_ethosu.arch.u85.channels import read_rate, write_rate
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.weights.decoders import decoding_cycles
from npuc_ethosu.arch.u85.work import Operand, Unit, Work
from npuc_ethosu.arch.units import Extents, round_up
from npuc_ethosu.ir.program import Size

_STEP_CYCLES = 4  # for one micro-block and one step of the window
_LANES = 8  # input channels that a micro-block takes in a cycle


def kernel_cost(work: Work, config: U85BlockConfig, npu: Accelerator) -> KernelCost:
    return KernelModel(work, config.micro_block, config.format, npu).cost(config.block)


class _Traffic:
    """The cycles of each memory, and of each channel to it."""

    def __init__(self) -> None:
        self.busy: dict[str, float] = {}
        self.channels: dict[tuple[str, str], float] = {}

    def add(self, channel: str, memory: Memory, size_bytes: float, rate: float) -> None:
        name, key = memory.name, (memory.name, channel)
        self.busy[name] = self.busy.get(name, 0.0) + size_bytes / memory.bytes_per_cycle
        self.channels[key] = self.channels.get(key, 0.0) + size_bytes / rate


class KernelModel:
    """One operation's cost for any block. What does not depend on the block is worked out once."""

    def __init__(
        self, work: Work, micro_block: Extents, weight_format: WeightFormat, npu: Accelerator
    ) -> None:
        self._work, self._micro, self._format, self._npu = work, micro_block, weight_format, npu
        self.buffers = Buffers(work, micro_block, weight_format, npu)
        self._areas = sub_kernel_areas(work.window)
        self._steps, self._step_cycles = self._window_steps()
        self._decoding = decoding_cycles(work, micro_block.depth, weight_format, npu)
        words = npu.read_buffers
        self._write_rate = write_rate(work.ofm.memory)
        self._operand_rates = [read_rate(each.memory, words.operand) for each in work.operands]
        ifm_words = words.ifm if work.unit.uses_macs else words.operand
        self._ifm_rate = read_rate(work.ifm.memory, ifm_words) if work.ifm else 0.0
        weight_words = words.fast_weights if weight_format.fast else words.weights
        self._streams = [
            (channel, stream[1], stream[0], read_rate(stream[1], buffer_words))
            for channel, stream, buffer_words in (
                ("weights", work.weights, weight_words),
                ("scales", work.scales, words.scales),
            )
            if stream
        ]

    def cost(self, block: Size) -> KernelCost:
        work, traffic = self._work, _Traffic()
        (height, width, depth), access, memory = work.ofm
        part = Size(min(block.height, height), min(block.width, width), min(block.depth, depth))
        counts = Size(-(-height // part.height), -(-width // part.width), -(-depth // part.depth))
        positions = counts.height * counts.width
        block_elements = part.height * part.width * part.depth

        elements = height * width * stored_depth(access, depth)
        element_bytes = written_bytes(access, memory, block, depth) if work.writes else 0.0
        traffic.add("write", memory, elements * element_bytes, self._write_rate)
        store = block_elements * element_bytes / memory.bytes_per_cycle
        fetch = self._add_operands(traffic, block, part, counts) if work.operands else 0.0
        for channel, source, size_bytes, rate in self._streams:
            traffic.add(channel, source, positions * size_bytes, rate)
        if work.ifm and work.unit.uses_macs:
            fetch = max(fetch, self._add_windows(traffic, work.ifm, block, counts))
            blocks, mac = self._mac_cycles(part, positions)
            output = blocks * block_elements * work.output_cycles
        else:
            if work.ifm:
                fetch = self._add_resized(traffic, work.ifm, block, counts)
            blocks = max(1.0, elements / (block.height * block.width * block.depth))
            mac, output = 0.0, elements * work.output_cycles

        others = [(name, cycles) for (name, _), cycles in traffic.channels.items()]
        others.append(("decoder", positions * self._decoding))
        stages = Stages(blocks, max(fetch, 1.0), mac, output, store, memory.write_latency)
        return pipeline_cost(stages, traffic.busy, others, positions * counts.depth)

    def _add_operands(self, traffic: _Traffic, block: Size, part: Size, counts: Size) -> float:
        """Count the reads of operands, and return the time to fetch them for one block.

        Each block reads its part of a broadcast operand anew.
        """
        fetch, ofm = 0.0, self._work.ofm.shape
        for index, (operand, rate) in enumerate(
            zip(self._work.operands, self._operand_rates, strict=True)
        ):
            (height, width, depth), access, memory = operand
            if index == 0 and self._work.unit is Unit.MATMUL:
                size = read_bytes(access, memory, part.depth, self.buffers.ifm_depth(0), depth)
                total = counts.height * counts.width * width * stored_depth(access, depth) * size
                traffic.add("operand", memory, total, rate)
                continue
            columns = min(block.width, width)
            size = read_bytes(access, memory, columns, min(block.depth, depth), depth)
            total = size * (height if height == ofm.height else counts.height)
            total *= width if width == ofm.width else counts.width
            total *= stored_depth(access, depth) * (1 if depth == ofm.depth else counts.depth)
            traffic.add("operand", memory, total, rate)
            size *= min(part.height, height) * columns * min(part.depth, depth)
            fetch = max(fetch, memory.read_latency + size / memory.bytes_per_cycle)
        return fetch

    def _add_windows(self, traffic: _Traffic, ifm: Operand, block: Size, counts: Size) -> float:
        """Count the reads of input blocks, which overlap, and return the time to fetch one."""
        (whole, access, memory), buffers = ifm, self.buffers
        columns, depth = buffers.ifm_columns(block.width), buffers.ifm_depth(block.depth)
        pixels = min(buffers.ifm_rows(block.height), whole.height) * min(columns, whole.width)
        size = pixels * read_bytes(access, memory, columns, depth, whole.depth)
        reads = counts.height * counts.width * len(self._areas)
        reads *= counts.depth if self._work.unit.sums_depth else 1
        traffic.add("ifm", memory, reads * stored_depth(access, whole.depth) * size, self._ifm_rate)
        return memory.read_latency + min(depth, whole.depth) * size / memory.bytes_per_cycle

    def _add_resized(self, traffic: _Traffic, ifm: Operand, block: Size, counts: Size) -> float:
        """The same for a resize, which reads its input once."""
        (height, width, depth), access, memory = ifm
        size = read_bytes(access, memory, -(-width // counts.width), block.depth, depth)
        total = height * width * stored_depth(access, depth) * size
        traffic.add("operand", memory, total, self._ifm_rate)
        blocks = counts.height * counts.width * counts.depth
        return memory.read_latency + total / blocks / memory.bytes_per_cycle

    def _window_steps(self) -> tuple[float, float]:
        """How often the MAC unit passes over each micro-block, and the cycles of one pass."""
        work, areas, element_bytes = self._work, self._areas, self._work.element_bytes
        if not work.unit.uses_macs:
            return 0, 0
        if work.unit is Unit.POOL:
            return sum(max(4, area) for area in areas), _STEP_CYCLES * element_bytes
        if work.unit is Unit.DEPTHWISE:
            return sum(-(-area // 4) for area in areas), _STEP_CYCLES * element_bytes
        assert work.ifm is not None
        depth, slice_size = work.ifm.shape.depth, self.buffers.ifm_depth(0)
        share = 0.5 if self._format.sparse else 1.0
        if self._format.part_kernel_first:
            groups = 1 if depth <= _LANES else round_up(depth, slice_size) // _LANES
            return share * groups * sum(-(-area * element_bytes // 4) for area in areas), 4
        if work.unit is not Unit.CONV:  # nothing shows that these are padded to whole slices
            slice_size = min(slice_size, round_up(depth, _LANES))
        steps = sum(areas) * -(-depth // slice_size) * element_bytes
        return share * steps, slice_size / _LANES

    def _mac_cycles(self, part: Size, positions: int) -> tuple[float, float]:
        """The number of blocks, counting those at the edges as fractions, and their MAC time."""
        micro, (height, width, depth) = self._micro, self._work.ofm.shape
        area = -(-height // micro.height) * -(-width // micro.width)
        layers = -(-depth // micro.depth)
        block_area = -(-part.height // micro.height) * -(-part.width // micro.width)
        blocks = area * layers / (block_area * -(-part.depth // micro.depth))
        cycles = area * self._step_cycles
        if self._work.unit is not Unit.POOL:
            # A small block is done with a step's weights before the next are in place.
            cycles = max(cycles, positions * 4 * micro.depth / self._npu.streams)
            if block_area == 1:
                cycles += 2 * positions  # each step waits for the sums of the one before
        return blocks, cycles * self._steps * layers
