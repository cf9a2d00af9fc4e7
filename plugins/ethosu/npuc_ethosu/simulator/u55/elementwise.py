"""The elementwise operations. Results lack the OFM zero point."""

from __future__ import annotations

import numpy as np

from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.maps import INT32
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.scaling import UNIT, Integers, leading_zeros, rescale
from npuc_ethosu.simulator.u55.operations import Kernel, Operands


def elementwise(op: Kernel, operands: Operands, memory: Memory) -> Integers:
    a = memory.load(op.ifm)
    if operands.ifm2:
        b = memory.load(operands.ifm2)
    elif operands.scalar is not None:
        b = np.full((1, 1, 1), operands.scalar, np.int64)
    else:
        return _unary(op, a)
    return _binary(op, operands, b, a) if operands.swapped else _binary(op, operands, a, b)


def _unary(op: Kernel, a: Integers) -> Integers:
    if op.name == "ABS":
        return _scale_result(op, np.abs(a))
    if op.name == "LRELU":
        return np.where(a < 0, _scale_result(op, a), a)
    return leading_zeros(a)


def _binary(op: Kernel, operands: Operands, a: Integers, b: Integers) -> Integers:
    if op.name == "MIN":
        return np.minimum(a, b)
    if op.name == "MAX":
        return np.maximum(a, b)
    if op.name == "MUL":
        return _scale_result(op, a * b)
    if op.name in ("ADD", "SUB"):
        a, b = _scale_operands(op, operands, a, b)
        return _scale_result(op, a + b if op.name == "ADD" else a - b)
    longest = 31 if op.name == "SHL" else 63
    if b.min() < 0 or b.max() > longest:
        raise unconfirmed(f"a shift is outside 0 to {longest}")
    if op.name == "SHL":
        return a << b
    return rescale(np.broadcast_to(a, op.ofm.size), 1, b, op.rounding)


def _scale_operands(
    op: Kernel, operands: Operands, a: Integers, b: Integers
) -> tuple[Integers, Integers]:
    multiplier, shift = operands.scale_a
    if operands.scale_mode == 0:
        return a * multiplier, b * operands.scale_b
    headroom = 20 if op.ifm.element.size_bytes == 1 else 15
    scaled, other = (a, b) if operands.scale_mode == 1 else (b, a)
    scaled = rescale(scaled << headroom, multiplier, shift + headroom, operands.rounding)
    other = other << headroom - 1
    return (scaled, other) if operands.scale_mode == 1 else (other, scaled)


def _scale_result(op: Kernel, values: Integers) -> Integers:
    multiplier, shift = op.scale or UNIT
    # With int32 inputs the hardware ignores the multiplier, and only shifts.
    return rescale(values, 1 if op.ifm.element == INT32 else multiplier, shift, op.rounding)
