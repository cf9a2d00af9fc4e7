"""An operation as text, with the registers that it uses."""

from __future__ import annotations

from collections.abc import Iterator

from npuc_ethosu.simulator.operations import Control, Transfer
from npuc_ethosu.simulator.scaling import UNIT
from npuc_ethosu.simulator.text import control_text, lattice_text, map_text, window_fields
from npuc_ethosu.simulator.u85.operations import (
    AS_COMPUTED,
    AXES,
    IndexedTransfer,
    Input,
    Kernel,
    Operation,
    Output,
    Scaling,
    Start,
    Unit,
    WeightStreams,
)

_TABLE_RAM = "tables"


def fields(op: Operation) -> Iterator[str]:
    if isinstance(op, Control):
        yield control_text(op)
    elif isinstance(op, Transfer | IndexedTransfer):
        yield f"{lattice_text(op.source)} -> {lattice_text(op.destination, _TABLE_RAM)}"
        if isinstance(op, IndexedTransfer):
            yield f"{'gather' if op.gathers else 'scatter'}={lattice_text(op.indices)}"
    else:
        yield from _operand_fields(op)
        yield from _arithmetic_fields(op)
        yield f"block={op.block}"
        yield f"micro={op.micro_block.size}"
        yield f"blockdep={op.block_dependency}"


def _operand_fields(op: Kernel) -> Iterator[str]:
    for name, operand in (("ifm", op.ifm), ("ifm2", op.ifm2)):
        if operand:
            yield f"{name}={_place(op, operand)}"
    yield f"ofm={_place(op, op.ofm)}"
    if op.ofm.order != AS_COMPUTED:
        yield f"transpose={''.join(AXES[axis] for axis in op.ofm.order)}"
    if op.ofm.mirrored is not None:
        yield f"reverse={AXES[op.ofm.mirrored]}"


def _place(op: Kernel, operand: Input | Output) -> str:
    if operand.map:
        return map_text(operand.map)
    zero_point = f" zp{operand.zero_point}" if operand.zero_point else ""
    if operand.buffer is not None:
        return f"({op.size} {operand.element} chain{operand.buffer}{zero_point})"
    if isinstance(operand, Input):
        return f"({operand.element} {operand.scalar}{zero_point})"
    return f"({op.size} kept)"


def _arithmetic_fields(op: Kernel) -> Iterator[str]:
    if op.unit in (Unit.CONVOLUTION, Unit.POOL):
        yield from window_fields(op.window)
        start = "" if op.start is Start.ZERO else f" from {op.start.name.lower()}"
        yield f"acc={op.accumulator_bits}{start}"
    for axis, (step, offset, unit) in zip("yx", op.sampling, strict=False):
        yield f"{axis}=(i*{step}{offset:+})/{unit}"
    if op.weights:
        yield _weights_text(op.weights)
    for name, scaling in zip(("ifm", "ifm2"), op.input_scalings, strict=False):
        if scaling.scale != UNIT:
            yield f"{name}_scale={scaling.scale} {_rounding_text(scaling)}"
    yield f"scales={lattice_text(op.scales)}" if op.scales else f"scale={op.scaling.scale}"
    yield f"round={_rounding_text(op.scaling)}"
    limits, table, place = op.activation
    if limits:
        yield f"clamp={limits[0]}..{limits[1]}"
    if table and place:
        kind = table.function or f"{table.source}>{table.result}"
        yield f"table={lattice_text(place, _TABLE_RAM)} {kind}"


def _weights_text(weights: WeightStreams) -> str:
    streams, fast, sparse, part_kernel_first = weights
    text = f"weights={','.join(map(lattice_text, streams))}"
    return text + " fast" * fast + " sparse" * sparse + " part-kernel-first" * part_kernel_first


def _rounding_text(scaling: Scaling) -> str:
    name = scaling.rounding.name.lower()
    return f"{name}({scaling.headroom})" if scaling.headroom else name
