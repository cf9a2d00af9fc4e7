"""Arithmetic on int32 of a known range: positions from ARG_MAX, and casts of narrower types.

What the NPU does when 32 bits overflow is not known, so it takes int32 arithmetic only here, where
no value can.
"""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.lower.builder import Builder, Index, Lookup
from npuc_ethosu.lower.patterns.sums import fits_32_bits
from npuc_ethosu.lower.patterns.tables import domain, is_scalar
from npuc_ethosu.lower.rules import (
    INTEGERS,
    MATCHING_TYPES,
    SHAPES,
    Lowering,
    Rule,
    UnsupportedError,
    require_one_type,
)
from npuc_ethosu.lower.strided import Strided

ADD, SUB, MUL = Operation.ADD, Operation.SUB, Operation.MUL
_FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "DIV": lambda x, y: np.sign(x) * (np.abs(x) // y),
    "FLOOR_DIV": operator.floordiv,
    "FLOOR_MOD": operator.mod,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
}
_DIVISIONS = ("DIV", "FLOOR_DIV", "FLOOR_MOD")
_LARGEST_DIVIDEND = 2**24
_LARGEST_COMPARED = 2**29
_LANES = 16

KNOWN_RANGE = Rule(
    "int32-range",
    "the range of its integers",
    "known to fit the result, as for constants, positions from ARG_MAX or ARG_MIN and casts of"
    " narrower types: the CPU wraps round where the NPU may not",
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


def write_found(b: Builder, result: Value, count: int, find: Callable[[Strided], None]) -> None:
    """The same for positions that `find` writes, as int32, to the flat place that it is given."""
    target = place = b.write(result).reshaped(result.type.elements).raw
    if target.dtype is DType.INT32:
        find(target)
    else:
        find(words := b.temporary(target.shape, DType.INT32))
        place = b.binary(ADD, words, 0, b.temporary(target.shape, DType.INT16))
        _write_int64(b, place, target)
    b.indices[result] = Index(result, np.arange(count), place.reshaped(*result.shape))


def _write_int64(b: Builder, positions: Strided, target: Strided) -> None:
    """A convolution writes each position with a word of zeros after it."""
    lanes = max(n for n in range(1, _LANES + 1) if positions.elements % n == 0)
    blocks = positions.elements // lanes
    words = target.parts(DType.INT32).reshaped(blocks, 2 * lanes)
    b.mix(positions.reshaped(blocks, 1, lanes), words, np.eye(2 * lanes)[:, ::2])


def _operand(b: Builder, value: Value) -> Index:
    if index := b.indices.get(value):
        return index
    if value.data is None:
        raise UnsupportedError(KNOWN_RANGE, "unknown")
    data = value.data.flat[0] if is_scalar(value) else value.data
    return Index(None, _ends(value.data), b.constant(data, value.dtype))


def _ends(values: Array) -> Array:
    return np.array([values.min(), values.max()], np.int64)


def _results(op: Op, left: Index, right: Index) -> tuple[Value | None, Array]:
    """The root and the entries of the result. Operands with one root give the tightest range."""
    function = _FUNCTIONS[op.kind]
    varying = [each for each in (left, right) if each.root or np.ptp(each.entries)]
    root = varying[0].root if varying else None
    if root and all(each.root is root and each.place.shape == op.output.shape for each in varying):
        lefts, rights = (each.entries if each.root else each.entries[:1] for each in (left, right))
        return root, function(lefts, rights)
    if op.kind == "FLOOR_MOD":
        return None, np.array([0, right.entries.max() - 1])
    return None, _ends(function(_ends(left.entries)[:, None], _ends(right.entries)))


def arithmetic(op: Op, b: Builder) -> None:
    require_one_type(*op.operands, op.output)
    left, right = (_operand(b, value) for value in op.operands)
    KNOWN_RANGE.require(op.activation == "NONE", f"changed by {op.activation}")
    largest = max(np.abs(each.entries).max() for each in (left, right))
    if op.kind in _DIVISIONS:
        is_natural = is_scalar(op.input(1)) and right.entries[0] > 0
        KNOWN_RANGE.require(is_natural, "that of a divisor which is not one positive constant")
        KNOWN_RANGE.require(largest < _LARGEST_DIVIDEND, f"up to {largest}")
    root, entries = _results(op, left, right)
    KNOWN_RANGE.require(fits_32_bits(*_ends(entries)), f"up to {np.abs(entries).max()}")

    target = b.write(op.output).raw
    calculate = b.calculator(target.shape)
    if op.kind in _DIVISIONS:
        _divide(b, op.kind, left, int(right.entries[0]), target)
    elif op.kind in ("MAXIMUM", "MINIMUM"):  # the hardware's own take at most 16 bits
        KNOWN_RANGE.require(largest < _LARGEST_COMPARED, f"up to {largest}")
        difference = calculate(SUB, left.place, right.place)
        shortfall = calculate(MUL, difference, _sign_mask(b, difference))
        if op.kind == "MAXIMUM":
            b.binary(ADD, left.place, shortfall, target)
        else:
            b.binary(SUB, right.place, shortfall, target)
    else:
        b.binary(Operation[op.kind], left.place, right.place, target)
    b.indices[op.output] = Index(root, entries, target)


def _sign_mask(b: Builder, values: Strided) -> Strided:
    """-1 where a value is negative, and 0 elsewhere, for magnitudes below 2^30."""
    return b.calculator(values.shape)(SUB, values, 2**30, 31)


def _sign_change(op: Op, b: Builder) -> None:
    require_one_type(op.input(0), op.output)
    root, entries, source = _operand(b, op.input(0))
    largest = np.abs(entries).max()
    KNOWN_RANGE.require(largest < _LARGEST_COMPARED, f"up to {largest}")
    target, calculate = b.write(op.output).raw, b.calculator(op.output.shape)
    if op.kind == "NEG":
        b.binary(SUB, 0, source, target)
        entries = -entries
    else:
        sign = calculate(ADD, calculate(MUL, _sign_mask(b, source), 2), 1)
        b.binary(MUL, source, sign, target)
        entries = np.abs(entries) if root else np.array([0, largest])
    b.indices[op.output] = Index(root, entries, target)


def _divide(b: Builder, kind: str, dividend: Index, divisor: int, target: Strided) -> None:
    """Rounds (2x + 1 - d) / 2d, which is never near enough to a tie for a reciprocal to matter.

    Four more bits keep the first of the two roundings out of the way too.
    """
    calculate, source = b.calculator(target.shape), dividend.place
    if kind == "DIV" and dividend.entries.min() < 0:  # towards zero
        source = calculate(SUB, source, calculate(MUL, _sign_mask(b, source), divisor - 1))
    moved = calculate(SUB, calculate(MUL, source, 32), 16 * (divisor - 1))
    shift = 33 + divisor.bit_length()
    quotient = b.temporary(target.shape, DType.INT32) if kind == "FLOOR_MOD" else target
    b.binary(MUL, moved, 2**shift // (32 * divisor), quotient, Scale(1, shift))
    if kind == "FLOOR_MOD":
        b.binary(SUB, source, calculate(MUL, quotient, divisor), target)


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


def cast(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    SHAPES.require(value.shape == result.shape, list(result.shape))
    MATCHING_TYPES.require(result.dtype in INTEGERS, f"{value.dtype}, {result.dtype}")
    index = b.indices.get(value)
    least, most = (index.entries.min(), index.entries.max()) if index else value.dtype.limits
    if least < result.dtype.limits[0] or most > result.dtype.limits[1]:
        raise UnsupportedError(KNOWN_RANGE, f"{least} to {most}")
    target = b.write(result).raw
    b.binary(Operation.ADD, index.place if index else b.read(value).raw, 0, target)
    if result.dtype is DType.INT32 and index:
        b.indices[result] = index._replace(place=target)
    elif result.dtype is DType.INT32 and value.dtype is not DType.INT32:
        b.indices[result] = Index(value, domain(value.dtype).astype(np.int64), target)


LOWERINGS = (
    Lowering(
        tuple(_FUNCTIONS),
        arithmetic,
        "Where the range is known. A division must be by a positive scalar.",
        (KNOWN_RANGE,),
        (DType.INT32,),
        quantized=False,
    ),
    Lowering(
        ("ABS", "NEG"),
        _sign_change,
        "Where the range is known.",
        (KNOWN_RANGE,),
        (DType.INT32,),
        quantized=False,
    ),
    Lowering(
        ("CAST",),
        cast,
        "Between integer types, where every value fits.",
        (KNOWN_RANGE,),
        (*INTEGERS, DType.INT64),
        quantized=False,
    ),
)
