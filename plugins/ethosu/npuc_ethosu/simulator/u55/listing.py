"""An operation as text, with the registers that it uses."""

from __future__ import annotations

from collections.abc import Iterator

from npuc_ethosu.simulator.operations import Transfer
from npuc_ethosu.simulator.scaling import UNIT
from npuc_ethosu.simulator.text import control_text, lattice_text, map_text, window_fields
from npuc_ethosu.simulator.u55.operations import (
    Activation,
    Function,
    Kernel,
    Operands,
    Operation,
)


def fields(op: Operation) -> Iterator[str]:
    if isinstance(op, Kernel):
        yield from _kernel_fields(op)
    elif isinstance(op, Transfer):
        yield f"{lattice_text(op.source)} -> {lattice_text(op.destination)}"
    else:
        yield control_text(op)


def _kernel_fields(op: Kernel) -> Iterator[str]:
    yield f"ifm={map_text(op.ifm)}"
    if op.operands:
        yield from _operand_fields(op.operands)
    yield f"ofm={map_text(op.ofm)}"
    if not op.operands:
        yield from window_fields(op.window)
    if op.weights:
        order = " part-kernel-first" if op.part_kernel_first else ""
        yield f"weights={','.join(map(lattice_text, op.weights))}{order}"
        yield f"scales={','.join(map(lattice_text, op.scales))}"
    if op.scale:
        yield f"scale={op.scale}"
    yield f"round={op.rounding.name.lower()}"
    yield from _activation_fields(op.activation)
    yield f"block={op.block}"
    ifm_end, ifm2_start, accumulator_start, bits = op.shram
    ifm2 = "" if ifm2_start is None else f"ifm2 {ifm2_start}, "
    yield f"shram=({ifm2}end {ifm_end}, acc{bits} {accumulator_start})"
    yield f"blockdep={op.block_dependency}"


def _operand_fields(operands: Operands) -> Iterator[str]:
    if operands.ifm2:
        yield f"ifm2={map_text(operands.ifm2)}"
    elif operands.scalar is not None:
        yield f"scalar={operands.scalar}"
    if operands.swapped:
        yield "swapped"
    if operands.scale_mode:
        operand = "a" if operands.scale_mode == 1 else "b"
        yield f"scale_{operand}={operands.scale_a} {operands.rounding.name.lower()}"
    elif (operands.scale_a, operands.scale_b) != (UNIT, 1):
        yield f"factors={operands.scale_a.multiplier},{operands.scale_b}"


def _activation_fields(activation: Activation) -> Iterator[str]:
    if activation.limits:
        yield f"clamp={activation.limits[0]}..{activation.limits[1]}"
    if activation.table:
        yield f"table={lattice_text(activation.table)}"
    elif activation.function is not Function.CLAMP:
        yield activation.function.name.lower()
