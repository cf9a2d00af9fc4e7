"""The `Machine` of the Ethos-U55 and U65."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from npuc.ir import Array
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.machine import MAX_ELEMENTS, Step
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.operations import Transfer
from npuc_ethosu.simulator.u55.activations import activate
from npuc_ethosu.simulator.u55.decoder import decode
from npuc_ethosu.simulator.u55.elementwise import elementwise
from npuc_ethosu.simulator.u55.hazards import Pipeline
from npuc_ethosu.simulator.u55.listing import fields
from npuc_ethosu.simulator.u55.npu import BANK_BYTES, NPUS, Npu
from npuc_ethosu.simulator.u55.operations import Control, Kernel
from npuc_ethosu.simulator.u55.rules import check_kernel, check_transfer
from npuc_ethosu.simulator.u55.shram import check_shram
from npuc_ethosu.simulator.u55.windows import convolve, pool

_WORK_PER_ELEMENT = 16
_WORK_PER_CONV_POSITION = 4096  # for each position in a convolution's window
_MACS_PER_WORK = 16


class U55Machine:
    def __init__(self, accelerator: str) -> None:
        self._npu = NPUS[accelerator]
        self.internal_bytes = self._npu.banks * BANK_BYTES

    def steps(self, stream: bytes, space: AddressSpace) -> Iterator[Step]:
        npu, pipeline = self._npu, Pipeline(self._npu, space)
        for op in decode(stream, npu):
            if isinstance(op, Control):
                pipeline.control(op)
            else:
                check, run = partial(_check, op, npu, pipeline), partial(_run, op, npu)
                yield Step(op.name, op.word, _work(op), check, run)

    def listing(self, stream: bytes) -> Iterator[tuple[int, str, str]]:
        return ((op.word, op.name, "  ".join(fields(op))) for op in decode(stream, self._npu))


def _check(op: Kernel | Transfer, npu: Npu, pipeline: Pipeline) -> None:
    if isinstance(op, Transfer):
        check_transfer(op, npu)
        pipeline.start_transfer(op)
    else:
        check_kernel(op)
        check_shram(op, npu)
        pipeline.start_kernel(op)


def _run(op: Kernel | Transfer, npu: Npu, memory: Memory) -> Array | None:
    if isinstance(op, Transfer):
        memory.copy(op.source, op.destination)
        return None
    if op.operands:
        values = elementwise(op, op.operands, memory)
    elif op.weights:
        values = convolve(op, npu, memory)
    else:
        values = pool(op, memory)
    ofm = activate(op, values, memory)
    memory.store(op.ofm, ofm)
    return ofm


def _work(op: Kernel | Transfer) -> int:
    if isinstance(op, Transfer):
        return op.source.counts[0]
    rows, columns, _ = op.window
    height, width, _ = op.ofm.size
    padded_height = (height - 1) * rows.stride + rows.span
    padded_width = (width - 1) * columns.stride + columns.span
    inputs, outputs = padded_height * padded_width * op.ifm.size.depth, op.ofm.size.elements
    if max(inputs, outputs) > MAX_ELEMENTS:
        raise CommandError(
            f"a feature map is above the simulator's limit of {MAX_ELEMENTS} elements"
        ).at(op.name, op.word)
    per_position = outputs
    if op.name == "CONV":
        per_position += outputs * op.ifm.size.depth // _MACS_PER_WORK + _WORK_PER_CONV_POSITION
    return (inputs + outputs) * _WORK_PER_ELEMENT + rows.size * columns.size * per_position
