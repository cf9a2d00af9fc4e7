"""Straight lines that round to given tables, so that one product can stand for a table.

Each row of `expected` is a table. Its entries at `low` and `high` may come from the clamp. Every
answer is checked against all entries.
"""

from __future__ import annotations

import numpy as np

from npuc.ir import Array
from npuc_ethosu.ir.program import Rounding, Scale
from npuc_ethosu.ir.scales import apply_scale

_LARGEST = 2**31 - 1
_STEEPEST = 512.0  # takes one step of the input across all of an 8-bit output
_BISECTIONS = 40


def fit_multipliers(
    factors: Array, expected: Array, shift: int, low: int, high: int
) -> tuple[Array, Array]:
    """For each table, the least multiplier that suits `factors`, and how many entries it misses."""
    scale = Scale(1, shift)
    factors = np.broadcast_to(factors, expected.shape)
    least, most = _bounds(expected, low, high)
    extra = np.sign(expected) * 2.0**30 * (shift > 31)  # the first of two roundings
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = (least * 2.0**shift - extra) / factors, (most * 2.0**shift - extra - 1) / factors
    lower = np.where(factors == 0, -np.inf, np.minimum(*ends)).max(axis=1)
    upper = np.where(factors == 0, np.inf, np.maximum(*ends)).min(axis=1)
    # Past 53 bits the bounds are rounded, so keep off them where there is room.
    inward = (shift > 31) * (upper > lower + 2)
    chosen = np.clip(0, np.ceil(lower) + inward, np.floor(upper) - inward)
    multipliers = chosen.clip(-_LARGEST, _LARGEST).astype(np.int64)
    found = apply_scale(multipliers[:, None] * factors, scale, Rounding.DOUBLE).clip(low, high)
    return multipliers, np.count_nonzero(found != expected, axis=1)


def finest_shift(slope: float) -> int:
    """The longest shift with which a multiplier can stand for slopes up to about this one."""
    return int(np.clip(29 - np.frexp(slope)[1], 0, 60))


def fit_lines(inputs: Array, expected: Array, low: int, high: int) -> tuple[Array, Array]:
    """For each table, the slope and the intercept that leave most room for error.

    That room is a concave function of the slope, so bisection finds its peak.
    """
    least, most = _bounds(expected, low, high)
    slopes, step = np.zeros((len(expected), 1)), _STEEPEST
    for _ in range(_BISECTIONS):
        line = slopes * inputs
        rise = inputs[(least - line).argmax(axis=1)] - inputs[(most - line).argmin(axis=1)]
        step /= 2
        slopes += step * np.sign(rise)[:, None]
    line = slopes * inputs
    intercepts = ((least - line).max(axis=1) + (most - line).min(axis=1)) / 2
    is_flat = np.ptp(expected, axis=1) == 0
    return np.where(is_flat, 0, slopes[:, 0]), np.where(is_flat, expected[:, 0], intercepts)


def _bounds(expected: Array, low: int, high: int) -> tuple[Array, Array]:
    """The real numbers between which each entry is the result."""
    least = np.where(expected == low, -np.inf, expected - 0.5)
    return least, np.where(expected == high, np.inf, expected + 0.5)
