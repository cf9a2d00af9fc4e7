"""A float island that divides one 8-bit tensor by another, as the converter writes a division.

A table gives a multiplier for each divisor, chosen so that the product rounds as the CPU's float
division does for every dividend.
"""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc_ethosu.ir.program import Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT, apply_scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.tables import domain, evaluate_on, widen_by_table
from npuc_ethosu.lower.rules import Rule

_SCALE = Scale(1, 22)  # leaves room for a multiplier that saturates any dividend
_LARGEST = 2**31 - 1

EXACT_QUOTIENT = Rule(
    "quotient",
    "the number of pairs of inputs for which a product differs from the float quotient",
    "0; mostly it is 0 / 0 that differs",
    "make the result non-negative, or multiply by a reciprocal",
)


def is_quotient(op: Op, b: Builder) -> bool:
    """Whether a DIV of a dequantized tensor by a function of another is quantized straight away."""
    if op.kind != "DIV" or not all(value in b.lookups for value in op.operands):
        return False
    entry = op.input(0).producer
    is_plain = entry is not None and entry.kind == "DEQUANTIZE"
    return is_plain and all(user.kind == "QUANTIZE" for user in op.output.users)


def quantize_quotient(op: Op, division: Op, b: Builder) -> None:
    entry, divisor = division.input(0).producer, b.lookups[division.input(1)]
    assert entry
    dividend, result = entry.input(0), op.output
    stored = domain(dividend.dtype)
    reals = np.meshgrid(evaluate_on(entry, [stored]), divisor.entries)
    quotients = evaluate_on(division, [each.ravel() for each in reals])
    expected = evaluate_on(op, [quotients]).reshape(256, 256).astype(np.int64) - result.zero_point
    factors = stored.astype(np.int64) - dividend.zero_point
    low, high = (end - result.zero_point for end in result.dtype.limits)
    multipliers = _multipliers(factors, expected, low, high)
    found = apply_scale(np.outer(multipliers, factors), _SCALE, Rounding.NATURAL).clip(low, high)
    EXACT_QUOTIENT.require(np.array_equal(found, expected), np.count_nonzero(found != expected))

    wide = b.temporary(dividend.shape, DType.INT32)
    b.rescale(b.read(dividend), wide, UNIT)
    reciprocals = widen_by_table(b, b.read(divisor.root), multipliers)
    b.binary(Operation.MUL, wide, reciprocals, b.write(result), _SCALE, None, Rounding.NATURAL)


def _multipliers(factors: Array, expected: Array, low: int, high: int) -> Array:
    """For each row, the smallest multiplier that takes each factor to its expected value."""
    half = 1 << _SCALE.shift - 1
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = [
            np.where(expected == low, -np.inf, (2 * expected - 1) * half) / factors,
            np.where(expected == high, np.inf, (2 * expected + 1) * half - 1) / factors,
        ]
    least, most = np.sort(ends, axis=0)[..., factors != 0]
    chosen: Array = np.clip(0, np.ceil(least.max(axis=1)), np.floor(most.min(axis=1)))
    return chosen.clip(-_LARGEST, _LARGEST).astype(np.int64)
