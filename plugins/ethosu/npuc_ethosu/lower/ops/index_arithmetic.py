"""Arithmetic on the result of ARG_MAX or ARG_MIN, such as turning it into a row and a column.

What the NPU does when 32 bits overflow is not known, so it takes int32 arithmetic only here, where
every value that can arise is known.
"""

from __future__ import annotations

import dataclasses
import operator

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.lower.builder import Builder, Index, Lookup
from npuc_ethosu.lower.patterns.tables import is_scalar
from npuc_ethosu.lower.rules import (
    INTEGERS,
    MATCHING_TYPES,
    SHAPES,
    Lowering,
    Rule,
    UnsupportedError,
    constant,
    require_one_type,
)
from npuc_ethosu.lower.strided import Strided

_FUNCTIONS = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "FLOOR_DIV": operator.floordiv,
    "FLOOR_MOD": operator.mod,
}
_LARGEST = 2**24
_LANES = 16

KNOWN_RANGE = Rule(
    "int32-range",
    "the range of its integers",
    "known to fit the result, as for the position from one ARG_MAX or ARG_MIN with scalar"
    " constants: the CPU wraps round where the NPU may not",
    "none is needed for a loop counter or an index; quantize a larger tensor to int8 or int16",
)


def write_positions(b: Builder, result: Value, count: int, origin: int, back: Strided) -> None:
    """Makes `result` the positions among `count` that lie `back` from `origin`."""
    target = place = b.write(result).reshaped(*back.shape).raw
    if target.dtype is DType.INT64:
        place = b.temporary(back.shape, DType.INT16)
    b.binary(Operation.SUB, origin, back, place)
    if target.dtype is DType.INT64:
        _write_int64(b, place, target)
    b.indices[result] = Index(result, np.arange(count), place.reshaped(*result.shape))


def _write_int64(b: Builder, positions: Strided, target: Strided) -> None:
    """A convolution writes each position with a word of zeros after it."""
    lanes = max(n for n in range(1, _LANES + 1) if positions.elements % n == 0)
    blocks = positions.elements // lanes
    words = target.parts(DType.INT32).reshaped(blocks, 2 * lanes)
    b.mix(positions.reshaped(blocks, 1, lanes), words, np.eye(2 * lanes)[:, ::2])


def _operand(b: Builder, value: Value) -> tuple[Array, Strided | int]:
    """The values that an operand can have, and where it is."""
    if index := b.indices.get(value):
        return index.entries, index.place
    KNOWN_RANGE.require(is_scalar(value), "unknown")
    number = int(constant(value).flat[0])
    return np.array([number]), number


def _arithmetic(op: Op, b: Builder) -> None:
    require_one_type(*op.operands, op.output)
    (lefts, left), (rights, right) = (_operand(b, value) for value in op.operands)
    indices = [b.indices[value] for value in op.operands if value in b.indices]
    KNOWN_RANGE.require(len({index.root for index in indices}) == 1, "unknown")
    KNOWN_RANGE.require(all(each.place.shape == op.output.shape for each in indices), "unknown")
    KNOWN_RANGE.require(op.activation == "NONE", f"changed by {op.activation}")
    divides = op.kind.startswith("FLOOR")
    if divides:
        is_natural = isinstance(right, int) and right > 0 and lefts.min() >= 0
        KNOWN_RANGE.require(is_natural, "that of a negative number, or a computed divisor")
    entries = _FUNCTIONS[op.kind](lefts, rights)
    largest = max(np.abs(each).max() for each in (lefts, rights, entries))
    KNOWN_RANGE.require(largest < _LARGEST, f"up to {largest}")

    target = b.write(op.output).raw
    if not divides:
        b.binary(Operation[op.kind], left, right, target)
    else:
        quotient = _quotient(b, indices[0].place, int(rights[0]))
        if op.kind == "FLOOR_DIV":
            b.copy(quotient, target)
        else:
            multiple = b.calculator(target.shape)(Operation.MUL, quotient, right)
            b.binary(Operation.SUB, left, multiple, target)
    b.indices[op.output] = Index(indices[0].root, entries, target)


def _quotient(b: Builder, dividend: Strided, divisor: int) -> Strided:
    """Rounds (2x + 1 - d) / 2d, which is never near enough to a tie for a reciprocal to matter."""
    calculate = b.calculator(dividend.shape)
    moved = calculate(Operation.SUB, calculate(Operation.MUL, dividend, 2), divisor - 1)
    shift = 29 + divisor.bit_length()
    return calculate(Operation.MUL, moved, 2**shift // (2 * divisor), shift)


def as_float(op: Op, b: Builder) -> bool:
    """Starts a float island's table at the CAST of a position that has few enough values."""
    value = op.input(0)
    index = b.indices.get(value)
    if index is None or np.ptp(index.entries) > 255:
        return False
    least = int(index.entries.min())
    narrow = Value(value.name, dataclasses.replace(value.type, dtype=DType.UINT8))
    b.binary(Operation.SUB, index.place, least, b.write(narrow).raw)
    b.lookups[op.output] = Lookup(narrow, (least + np.arange(256)).astype(np.float32))
    return True


def _cast(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    SHAPES.require(value.shape == result.shape, list(result.shape))
    MATCHING_TYPES.require(result.dtype in INTEGERS, f"{value.dtype}, {result.dtype}")
    index = b.indices.get(value)
    least, most = (index.entries.min(), index.entries.max()) if index else value.dtype.limits
    if least < result.dtype.limits[0] or most > result.dtype.limits[1]:
        raise UnsupportedError(KNOWN_RANGE, f"{least} to {most}")
    target = b.write(result).raw
    b.binary(Operation.ADD, index.place if index else b.read(value).raw, 0, target)
    if index and result.dtype is DType.INT32:
        b.indices[result] = index._replace(place=target)


LOWERINGS = (
    Lowering(
        tuple(_FUNCTIONS),
        _arithmetic,
        "On the position from an ARG_MAX or ARG_MIN, with scalar constants.",
        (KNOWN_RANGE,),
        (DType.INT32,),
        quantized=False,
    ),
    Lowering(
        ("CAST",),
        _cast,
        "Between integer types, where every value fits.",
        (KNOWN_RANGE,),
        (*INTEGERS, DType.INT64),
        quantized=False,
    ),
)
