"""What TFLite's softmax computes from its parameters alone, worked out at compile time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npuc.ir import Array
from npuc.ir.fixedpoint import (
    exp_of_negative,
    high_product,
    quantize_multiplier,
    shift_right,
    two_over_one_plus,
)
from npuc_ethosu.lower.patterns.tables import interpolated_table

# Newton's method for a reciprocal, in Q2.29.
ONE = 2**29
FORTY_EIGHT_SEVENTEENTHS = round(ONE * 48 / 17)
THIRTY_TWO_SEVENTEENTHS = round(ONE * 32 / 17)
ITERATIONS = 3

_FRACTION_BITS = 26  # of an exponent
_ALMOST_ONE = 2**31 - 1


def exponentials(step: float) -> Array:
    """exp(-gap * step) in Q0.31, for each gap from 0 to 255, as gemmlowp approximates it."""
    multiplier, exponent = quantize_multiplier(min(step * 2**_FRACTION_BITS, _ALMOST_ONE))
    gaps = np.arange(min(255, (31 << _FRACTION_BITS) >> exponent) + 1)
    results = exp_of_negative(high_product(-gaps << exponent, multiplier), 31 - _FRACTION_BITS)
    return np.concatenate([results, np.zeros(256 - len(results), np.int64)])


def feels_saturation(powers: Array, output_bits: int) -> bool:
    """Whether it can matter that TFLite's reciprocal of a power of two is one unit short.

    That takes one from each product above a half, which shows only if the product lay on a tie.
    """
    large = powers[powers > 2**30]
    return bool((large % 2 ** (30 - output_bits) == 0).any())


def two_class_results(powers: Array) -> tuple[Array, Array]:
    """The greater and the lesser class's 8-bit share, from 0 to 255, for each gap between them."""
    sums = shift_right(powers, 12) + 2**19
    excess = sums >> 20  # 1 if the two tie
    divisor = sums << 11 - excess
    reciprocal = np.minimum(2 * two_over_one_plus(2 * divisor - 2**31), _ALMOST_ONE)
    winners, losers = (
        shift_right(high_product(reciprocal, p), 23 + excess) for p in (_ALMOST_ONE, powers)
    )
    return np.minimum(winners, 255), losers


def exponential_table_16() -> bytes:
    return _sampled_table(_exp, np.float32(10) / np.float32(65535), 32767)


def reciprocal_table_16() -> bytes:
    return _sampled_table(lambda x: 1 / (1 + x), np.float32(1) / np.float32(65535), -32768)


def _exp(values: Array) -> Array:
    # numpy's float32 exp is less accurate than the C library's.
    result: Array = np.exp(values.astype(np.float64)).astype(np.float32)
    return result


def _round(values: Array) -> Array:
    result: Array = np.trunc(values.astype(np.float64) + np.copysign(0.5, values))
    return result.astype(np.float32)


def _sampled_table(function: Callable[[Array], Array], scale: np.float32, zero_point: int) -> bytes:
    """TFLite's table of a function with Q0.15 results, built in float32 as it builds it.

    Each sample is moved by half the error that interpolation makes in the middle of its step.
    """
    first, last = (scale * np.float32(end - zero_point) for end in (-32768, 32767))
    output_scale = np.float32(2) / np.float32(65535)
    gain = np.float32(65536) / (output_scale * np.float32(32767) + output_scale * np.float32(32768))
    step = (last - first) / np.float32(512)
    points = first + np.arange(513, dtype=np.float32) * step
    values = function(points) * gain
    samples = _round(values[:-1])
    errors = _round((values[1:] + samples) / 2) - _round(function(points[:-1] + step / 2) * gain)
    entries = np.append(samples - _round(errors / 2), _round(function(np.array([last])) * gain))
    entries = np.clip(entries, -32768, 32767).astype(np.int64)
    return interpolated_table(entries[:-1], np.diff(entries))
