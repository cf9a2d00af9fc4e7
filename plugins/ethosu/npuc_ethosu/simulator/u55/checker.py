"""Every check that does not depend on the contents of memory, made once for each stream."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.footprints import AddressSpace, Region
from npuc_ethosu.simulator.maps import SHRAM
from npuc_ethosu.simulator.u55.decoder import decode
from npuc_ethosu.simulator.u55.hazards import Pipeline
from npuc_ethosu.simulator.u55.npu import BANK_BYTES, NPUS, Npu
from npuc_ethosu.simulator.u55.operations import Control, Kernel, Transfer
from npuc_ethosu.simulator.u55.rules import check_kernel, check_transfer
from npuc_ethosu.simulator.u55.shram import check_shram

# Zero strides and large kernels let a few damaged bytes ask for any amount of time and memory.
# A unit of work is about a nanosecond, and MobileNetV2 takes 2**28 of them.
MAX_ELEMENTS = 1 << 26
MAX_WORK = 1 << 36
_WORK_PER_ELEMENT = 16
_WORK_PER_CONV_TAP = 4096
_MACS_PER_WORK = 16

_SHRAM_ORIGIN = -(1 << 20)


class CheckedStream(NamedTuple):
    """The operations that move data, and the work of simulating each."""

    npu: Npu
    operations: tuple[Kernel | Transfer, ...]
    work: tuple[int, ...]


@lru_cache(maxsize=64)
def check_stream(payload: bytes, regions: tuple[Region, ...]) -> CheckedStream:
    accelerator, stream = parse_payload(payload)
    npu = NPUS[accelerator]
    shram = Region(_SHRAM_ORIGIN, npu.banks * BANK_BYTES)
    pipeline = Pipeline(npu, AddressSpace({**dict(enumerate(regions)), SHRAM: shram}))
    operations, work, total_work = [], [], 0
    for op in decode(stream, npu):
        if isinstance(op, Control):
            pipeline.control(op)
            continue
        try:
            work.append(_work(op))
            total_work += work[-1]
            if total_work > MAX_WORK:
                raise CommandError("the stream asks for more work than the simulator's limit")
            _check(op, npu, pipeline)
        except CommandError as fault:
            raise fault.at(op.name, op.word) from None
        operations.append(op)
    return CheckedStream(npu, tuple(operations), tuple(work))


def _check(op: Kernel | Transfer, npu: Npu, pipeline: Pipeline) -> None:
    if isinstance(op, Transfer):
        check_transfer(op, npu)
        pipeline.start_transfer(op)
    else:
        check_kernel(op)
        check_shram(op, npu)
        pipeline.start_kernel(op)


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
        )
    per_tap = outputs
    if op.name == "CONV":
        per_tap += outputs * op.ifm.size.depth // _MACS_PER_WORK + _WORK_PER_CONV_TAP
    return (inputs + outputs) * _WORK_PER_ELEMENT + rows.taps * columns.taps * per_tap
