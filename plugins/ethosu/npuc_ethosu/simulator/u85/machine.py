"""The `Machine` of the Ethos-U85."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from npuc.ir import Array
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.machine import Step, kernel_work
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.operations import Control
from npuc_ethosu.simulator.u85.accumulators import accumulate, resize, scale_accumulators
from npuc_ethosu.simulator.u85.activations import activate
from npuc_ethosu.simulator.u85.blocks import check_block
from npuc_ethosu.simulator.u85.decoder import decode
from npuc_ethosu.simulator.u85.elementwise import elementwise
from npuc_ethosu.simulator.u85.hazards import Pipeline
from npuc_ethosu.simulator.u85.listing import fields
from npuc_ethosu.simulator.u85.npu import NPUS, TABLE_RAM_BYTES, Npu
from npuc_ethosu.simulator.u85.operations import Kernel, Unit
from npuc_ethosu.simulator.u85.rules import check_kernel
from npuc_ethosu.simulator.u85.transfers import run_transfer, transfer_work


class U85Machine:
    internal_bytes = TABLE_RAM_BYTES
    internal_name = "the table RAM"

    def __init__(self, accelerator: str) -> None:
        self._npu = NPUS[accelerator]

    def steps(self, stream: bytes, space: AddressSpace) -> Iterator[Step]:
        npu, pipeline = self._npu, Pipeline(space)
        for op in decode(stream, npu):
            if isinstance(op, Control):
                try:
                    pipeline.control(op)
                except CommandError as fault:
                    raise fault.at(op.name, op.word) from None
            elif isinstance(op, Kernel):
                check, run = partial(_check, op, npu, pipeline), partial(_run, op, npu)
                yield Step(op.name, op.word, _work(op), check, run)
            else:
                start, move = partial(pipeline.start_transfer, op), partial(run_transfer, op)
                yield Step(op.name, op.word, transfer_work(op), start, move)

    def listing(self, stream: bytes) -> Iterator[tuple[int, str, str]]:
        return ((op.word, op.name, "  ".join(fields(op))) for op in decode(stream, self._npu))


def _check(op: Kernel, npu: Npu, pipeline: Pipeline) -> None:
    check_kernel(op)
    check_block(op, npu)
    pipeline.start_kernel(op)


def _run(op: Kernel, npu: Npu, memory: Memory) -> Array | None:
    """The OFM as it is computed, before any transposition or reversal."""
    if op.unit is Unit.ELEMENTWISE:
        values = elementwise(op, memory)
    elif op.unit is Unit.RESIZE:
        values = op.scaling.apply(resize(op, memory))
    else:
        memory.handed_over = accumulate(op, npu, memory)
        if not op.ofm.is_produced:
            return None
        values = scale_accumulators(op, memory.handed_over, memory)
    memory.handed_over = ofm = activate(op, values, memory)
    if op.ofm.map:
        mirrored = ofm if op.ofm.mirrored is None else np.flip(ofm, op.ofm.mirrored)
        memory.store(op.ofm.map, mirrored.transpose(op.ofm.order))
    return ofm


def _work(op: Kernel) -> int:
    inputs = [feature_map.size for feature_map in op.maps.values()] or [op.size]
    return max(kernel_work(op.name, op.word, op.window, op.size, size) for size in inputs)
