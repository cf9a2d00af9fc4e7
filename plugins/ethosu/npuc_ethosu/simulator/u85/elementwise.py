"""The elementwise operations. Results are scaled, and lack the OFM zero point."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.maps import INT32
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.scaling import UNIT, Integers, leading_zeros
from npuc_ethosu.simulator.u85.operations import Input, Kernel, Scaling


def _divide(a: Integers, b: Integers) -> Integers:
    if not b.all():
        raise unconfirmed("it divides by zero")
    quotients: Integers = np.abs(a) // np.abs(b) * np.sign(a) * np.sign(b)
    return quotients


def _mask(compare: np.ufunc) -> Callable[[Integers, Integers], Integers]:
    """True is -1."""
    return lambda a, b: -compare(a, b).astype(np.int64)


_FUNCTIONS: dict[str, Callable[..., Integers]] = {
    "MUL": np.multiply,
    "ADD": np.add,
    "SUB": np.subtract,
    "MIN": np.minimum,
    "MAX": np.maximum,
    "ABS": np.abs,
    "CLZ": leading_zeros,
    "DIV": _divide,
    "CMP_EQ": _mask(np.equal),
    "CMP_NE": _mask(np.not_equal),
    "CMP_GE": _mask(np.greater_equal),
    "CMP_GT": _mask(np.greater),
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "NOT": np.invert,
    "AND_NOT": lambda a, b: a & ~b,
}


def elementwise(op: Kernel, memory: Memory) -> Integers:
    inputs = [_load(operand, op, memory) for operand in op.inputs.values()]
    element = op.inputs["the IFM"].element
    if op.name == "LRELU":
        (values,), (positive, negative) = inputs, op.input_scalings
        return op.scaling.apply(
            np.where(values < 0, negative.apply(values), positive.apply(values))
        )
    inputs = list(map(_scale_input, inputs, op.input_scalings))
    if op.name in ("SHL", "SHR", "LSR"):
        return _shift(op, 8 * element.size_bytes, *inputs)
    # A product of int32 inputs is only shifted, whatever the multiplier.
    multiplier = 1 if op.name == "MUL" and element == INT32 else None
    return op.scaling.apply(_FUNCTIONS[op.name](*inputs), multiplier)


def _load(operand: Input, op: Kernel, memory: Memory) -> Integers:
    if operand.map:
        return np.broadcast_to(memory.load(operand.map), op.size)
    stored = memory.taken_over(op.size) if operand.scalar is None else np.int64(operand.scalar)
    return np.broadcast_to(stored.astype(np.int64) - operand.zero_point, op.size)


def _scale_input(values: Integers, scaling: Scaling) -> Integers:
    if scaling.scale == UNIT:
        return values
    scaled, (low, high) = scaling.apply(values), INT32.limits
    if scaled.min() < low or scaled.max() > high:
        raise unconfirmed("a scaled input overflows 32 bits")
    return scaled


def _shift(op: Kernel, bits: int, values: Integers, amounts: Integers) -> Integers:
    longest = 63 if op.name == "SHR" else 31
    if amounts.min() < 0 or amounts.max() > longest:
        raise unconfirmed(f"a shift is outside 0 to {longest}")
    if op.name == "SHR":
        return op.scaling.apply(values, 1, amounts)
    return values << amounts if op.name == "SHL" else (values & (1 << bits) - 1) >> amounts
