"""TOSA's elementwise operators, activations and conversions."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

from npuc.importers.tosa import schema
from npuc.importers.tosa.nodes import ANY, NUMBERS, Call, Translation
from npuc.ir import DType, Value
from npuc.ir.shapes import require
from npuc.ir.tosa import Input, Output


def _as(name: str) -> Callable[[Call], Value]:
    return lambda c: c.add(name, *c.inputs, dtype=c.result.dtype)


def _multiply(c: Call) -> Value:
    a, b, _ = c.inputs
    shift = c.number(2)
    name = "WRAPPING_MUL" if a.dtype is DType.INT32 and not shift else "MUL"
    return c.add(name, a, b, dtype=DType.INT32, output=Output(shift=shift))


def _shift_right(c: Call) -> Value:
    rounds = c.attributes.scalar("round")
    return c.add("ROUNDED_RIGHT_SHIFT" if rounds else "RIGHT_SHIFT", *c.inputs)


def _negate(c: Call) -> Value:
    return c.add("SUB", 0, c.x, b=Input(c.number(1)), output=Output(zero_point=c.number(2)))


def _select(c: Call) -> Value:
    """One of the two products is 0, so nothing overflows."""
    condition, a, b = c.inputs
    require(c.node.inputs[0].type == "bool", "needs a bool for its condition")
    if condition.dtype is not a.dtype:
        condition = c.add("RESCALE", condition, dtype=a.dtype)
    return c.add("ADD", c.add("MUL", a, condition), c.add("MUL", b, c.add("SUB", 1, condition)))


def _clamp(c: Call) -> Value:
    size = c.x.dtype.size_bytes
    bounds = [c.attributes.view(field)[:size] for field in ("min_val", "max_val")]
    require(all(len(bound) == size for bound in bounds), "lacks a bound")
    low, high = (int.from_bytes(bound, "little", signed=True) for bound in bounds)
    return c.add("RESCALE", c.x, output=Output(low=low, high=high))


def _other_sign(c: Call, value: Value) -> Value:
    """TOSA's types have no sign. This makes an unsigned u into the signed u + least, and back."""
    require(value.dtype.size_bytes <= 2, f"has an unsigned {value.dtype}")
    return c.add("XOR", value, value.dtype.limits[0])


def _cast(c: Call) -> Value:
    dtype, attributes = c.result.dtype, c.node.attributes
    if c.node.outputs[0].type == "bool":
        return c.add("SUB", 1, c.add("EQUAL", c.x, 0, dtype=dtype))
    if dtype.size_bytes <= c.x.dtype.size_bytes:
        return c.add("CAST", c.x, dtype=dtype)
    if attributes and attributes.scalar("input_unsigned"):
        return c.add("RESCALE", _other_sign(c, c.x), dtype=dtype, a=Input(c.x.dtype.limits[0]))
    return c.add("RESCALE", c.x, dtype=dtype)


def _rescale(c: Call) -> Value:
    """INEXACT_ROUND allows either rounding, and is given the single one."""
    x, dtype, flag = c.x, c.result.dtype, c.attributes.scalar
    mode = flag("rounding_mode")
    require(schema.SINGLE_ROUND <= mode <= schema.DOUBLE_ROUND, f"has the rounding mode {mode}")
    is_long = c.inputs[1].dtype is DType.INT32
    require(is_long == flag("scale32"), f"has multipliers of {c.inputs[1].dtype}")
    require(not (is_long and x.dtype is DType.INT64), "has 32-bit multipliers for int48")
    channels = x.shape[-1] if flag("per_channel") and x.shape else 1
    multipliers, shifts = c.integers(1, channels), c.integers(2, channels)
    require(
        min(multipliers) >= 0 and 0 <= min(shifts) <= max(shifts) <= 62, "has a scale out of range"
    )
    before, after = c.number(3), c.number(4)
    if flag("input_unsigned"):
        x, before = _other_sign(c, x), before ^ x.dtype.limits[0]
    if flag("output_unsigned"):
        after ^= dtype.limits[0]
    output = Output(rounds_twice=is_long and mode == schema.DOUBLE_ROUND, zero_point=after)
    scales = []
    if len(set(multipliers)) == len(set(shifts)) == 1:
        output = output._replace(multiplier=multipliers[0], shift=shifts[0])
    else:
        scales = [c.g.constant(multipliers), c.g.constant(shifts, DType.INT8)]
    result = c.add("RESCALE", x, *scales, dtype=dtype, a=Input(before), output=output)
    return _other_sign(c, result) if flag("output_unsigned") else result


def _between(sources: str, results: str) -> str:
    return " ".join(map(">".join, product(sources.split(), results.split())))


_COMPARED = _between(NUMBERS, "bool")

TRANSLATIONS = (
    *(Translation(name, "xx", "int32", _as(name)) for name in ("ADD", "SUB")),
    *(Translation(name, "xx", NUMBERS, _as(name)) for name in ("MAXIMUM", "MINIMUM")),
    *(
        Translation(name, "xx", _COMPARED, _as(name))
        for name in ("EQUAL", "GREATER", "GREATER_EQUAL")
    ),
    *(Translation(f"BITWISE_{name}", "xx", NUMBERS, _as(name)) for name in ("AND", "OR", "XOR")),
    *(Translation(name, "x", "int32", _as(name)) for name in ("ABS", "CLZ")),
    Translation("ARITHMETIC_RIGHT_SHIFT", "xx", NUMBERS, _shift_right),
    Translation("BITWISE_NOT", "x", NUMBERS, lambda c: c.add("SUB", -1, c.x)),
    Translation("CAST", "x", _between(ANY, ANY), _cast),
    Translation("CLAMP", "x", "int8 int16", _clamp),
    Translation("INTDIV", "xx", "int32", _as("DIV")),
    Translation("LOGICAL_AND", "xx", "bool", _as("MINIMUM")),
    Translation("LOGICAL_LEFT_SHIFT", "xx", NUMBERS, _as("LEFT_SHIFT")),
    Translation("LOGICAL_NOT", "x", "bool", lambda c: c.add("SUB", 1, c.x)),
    Translation("LOGICAL_OR", "xx", "bool", _as("MAXIMUM")),
    Translation("LOGICAL_RIGHT_SHIFT", "xx", NUMBERS, _as("LOGICAL_RIGHT_SHIFT")),
    Translation("LOGICAL_XOR", "xx", "bool", lambda c: c.add("SUB", 1, c.add("EQUAL", *c.inputs))),
    Translation("MUL", "xx-", _between(NUMBERS, "int32"), _multiply),
    Translation("NEGATE", "xxx", NUMBERS, _negate),
    Translation("RESCALE", "x--x-", _between(f"{NUMBERS} int48", NUMBERS), _rescale),
    Translation("SELECT", "-xx", ANY, _select),
    Translation("TABLE", "xx", "int8 int16>int32", _as("TABLE")),
)
