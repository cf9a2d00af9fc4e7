"""The `Machine` of the Ethos-U55 and U65."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from npuc.ir import Array
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.machine import Step, kernel_work
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.operations import Control, Transfer
from npuc_ethosu.simulator.u55.activations import activate
from npuc_ethosu.simulator.u55.decoder import decode
from npuc_ethosu.simulator.u55.elementwise import elementwise
from npuc_ethosu.simulator.u55.hazards import Pipeline
from npuc_ethosu.simulator.u55.listing import fields
from npuc_ethosu.simulator.u55.npu import BANK_BYTES, NPUS, Npu
from npuc_ethosu.simulator.u55.operations import Kernel
from npuc_ethosu.simulator.u55.rules import check_kernel, check_transfer
from npuc_ethosu.simulator.u55.shram import check_shram
from npuc_ethosu.simulator.u55.windows import convolve, pool


class U55Machine:
    internal_name = "SHRAM"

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
    return kernel_work(op.name, op.word, op.window, op.ofm.size, op.ifm.size)
