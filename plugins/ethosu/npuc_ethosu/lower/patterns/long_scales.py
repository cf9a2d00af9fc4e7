"""Scaling sums by a double with one rounding, as LiteRT's dense layer does for int4 weights.

An int16 result has so many steps that a hardware multiplier often puts one of them a sum too early
or too late. The sums then leave the kernel whole, for a long multiplication by 56 bits.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from npuc.ir import Array, DType
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT, apply_scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.strided import Strided

LARGEST_SUM = 2**30
_DIGIT_BITS, _DIGITS = 14, 4
_BITS = _DIGIT_BITS * _DIGITS


def _close_calls(real: float, largest: int, reach: int, distance: float) -> tuple[Array, Array]:
    """The sums whose product lies within `distance` of a half, and what LiteRT makes of them."""
    halves = np.arange(0.5, min(largest * real + 1, reach))
    sums = np.rint(halves / real) if real else halves[:0]
    sums = sums[(np.abs(sums * real - halves[: len(sums)]) < distance) & (sums <= largest)]
    results = np.floor(sums * real + 0.5).astype(np.int64)
    return np.append(sums, -sums).astype(np.int64), np.append(results, -results)


@lru_cache(maxsize=4096)
def short_scale(real: float, largest: int, reach: int, bits: int) -> Scale | None:
    """A hardware scale whose natural rounding suits sums to `largest` and results to `reach`."""
    if largest * real < 0.25:
        return Scale(0, 0)
    fraction, exponent = math.frexp(real)
    sums, expected = _close_calls(real, largest, reach, 4 * reach / 2**bits)
    below = math.floor(fraction * 2**bits)
    for multiplier in below, min(below + 1, 2**bits - 1):
        scale = Scale(multiplier, bits - exponent)
        fits = 0 <= scale.shift < 63
        if fits and np.array_equal(apply_scale(sums, scale, Rounding.NATURAL), expected):
            return scale
    return None


@lru_cache(maxsize=4096)
def long_multiplier(real: float, largest: int, reach: int) -> int | None:
    """The same for `multiply`. One that is a shade too large takes halves away from zero."""
    sums, expected = _close_calls(real, largest, reach, 4 * LARGEST_SUM / 2**_BITS)
    below = math.floor(math.ldexp(real, _BITS))
    for multiplier in below + 1, below, below + 2:
        results = (sums.astype(object) * multiplier + 2 ** (_BITS - 1)) >> _BITS
        if multiplier < 2**_BITS and np.array_equal(results, expected):
            return multiplier
    return None


def multiply(
    b: Builder, sums: Strided, multipliers: Iterable[int], target: Strided, clamp: Activation
) -> None:
    """Scales the int32 `sums`, with a multiplier for each channel. No step overflows 32 bits."""
    calculate, base = b.calculator(sums.shape), 2**_DIGIT_BITS
    whole = np.array(list(multipliers), np.int64)
    digits = [b.constant(whole // base**place % base, DType.INT32) for place in range(_DIGITS)]
    high = calculate(Operation.SHR, sums, _DIGIT_BITS)
    low = calculate(Operation.SUB, sums, calculate(Operation.MUL, high, base))
    column = calculate(Operation.MUL, low, digits[0])
    for place in range(_DIGITS):
        is_last = place == _DIGITS - 1
        # A shift rounds, which only the last one should.
        column = column if is_last else calculate(Operation.SUB, column, base // 2)
        carry = calculate(Operation.SHR, column, _DIGIT_BITS)
        column = calculate(Operation.ADD, carry, calculate(Operation.MUL, high, digits[place]))
        if not is_last:
            product = calculate(Operation.MUL, low, digits[place + 1])
            column = calculate(Operation.ADD, column, product)
    b.rescale(column, target, UNIT, clamp)
