"""A quick forecast of what Arm's encoder will make of a stream, from the cost of its codes."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch.codec import MAX_WEIGHT

CODES = 512  # a magnitude and a sign
_PALETTE = 32
_DIVISORS = np.arange(6)[:, None]  # remainder bits of a weight's Golomb-Rice code
_RUN_DIVISORS = np.arange(4)[:, None]  # and of a zero run's
_SWITCH_BITS = 40  # for a change of divisor in the middle of a stream
_SIGNED = np.arange(-MAX_WEIGHT, MAX_WEIGHT + 1)
_CODE_OF = 2 * np.abs(_SIGNED) + (_SIGNED < 0)
_IS_NONZERO = np.arange(CODES) > 0


def count_codes(weights: Array) -> Array:
    """How often each code occurs. A weight's code is twice its magnitude, plus 1 if negative."""
    if weights.size and max(-int(weights.min()), int(weights.max())) > MAX_WEIGHT:
        raise ValueError("a weight does not fit 9 bits")
    counts = np.zeros(CODES, np.int64)
    counts[_CODE_OF] = np.bincount(weights + MAX_WEIGHT, minlength=len(_SIGNED))
    return counts


def forecast_bits(weights: Array, counts: Array) -> float:
    """About the bits for `weights`, whose codes have `counts`, less the stream's header."""
    # The encoder counts zeros in runs once they are four times as common as any other value.
    if counts[0] <= 4 * counts[1:].max():
        return _value_bits(counts)
    return _value_bits(counts * _IS_NONZERO) + _run_bits(weights)


def _value_bits(counts: Array) -> float:
    codes = np.flatnonzero(counts)
    if not len(codes):
        return 0.0
    counts, total = counts[codes], int(counts.sum())
    uncompressed = total * int(codes[-1]).bit_length()
    commonest = np.argsort(-counts, kind="stable")[:_PALETTE]
    if 2 * counts[commonest].sum() > total:
        codes += _PALETTE
        codes[commonest] = np.arange(len(commonest))
    quotients = codes >> _DIVISORS
    # Where no quotient is above 2, that one needs no stop bit.
    unary = quotients + 1 - ((quotients == 2) & (quotients.max(axis=1, keepdims=True) == 2))
    return float(min(uncompressed, ((unary + _DIVISORS) @ counts).min()))


def _run_bits(weights: Array) -> float:
    """With one divisor throughout, or with the least and a change for each long run."""
    marks = np.ones(len(weights) + 2, bool)
    np.not_equal(weights, 0, out=marks[1:-1])
    (ends,) = marks.nonzero()
    counts = np.bincount(ends[1:] - ends[:-1])[1:]
    (runs,) = counts.nonzero()
    counts = counts[runs]
    steady = (((runs >> _RUN_DIVISORS) + 1 + _RUN_DIVISORS) @ counts).min()
    return float(min(steady, (np.minimum(runs + 1, _SWITCH_BITS + runs / 8) * counts).sum()))
