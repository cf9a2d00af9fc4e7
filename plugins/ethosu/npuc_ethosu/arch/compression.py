"""A quick forecast of what the weight codec will make of a stream, from the cost of its codes."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array

_CODES = 512  # a magnitude and a sign
_PALETTE = 32
_DIVISORS = np.arange(6)[:, None]  # remainder bits of a weight's Golomb-Rice code
_RUN_DIVISORS = np.arange(4)[:, None]  # and of a zero run's
_SWITCH_BITS = 40  # for a change of divisor in the middle of a stream
_SIGNED = np.arange(-255, 256)
_CODE_OF = 2 * np.abs(_SIGNED) + (_SIGNED < 0)


def compressed_bits(weights: Array) -> float:
    """About the bits for `weights`, which are in the hardware's order, less the stream's header."""
    counts = np.zeros(_CODES, np.int64)
    counts[_CODE_OF] = np.bincount(weights + 255, minlength=len(_SIGNED))
    # The codec counts zeros in runs once they are four times as common as any other value.
    if counts[0] <= 4 * counts[1:].max():
        return _value_bits(counts)
    counts[0] = 0
    return _value_bits(counts) + _run_bits(weights)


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
