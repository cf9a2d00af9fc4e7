"""Fixed-point parameters and arithmetic, computed as TFLite Micro computes them.

Arrays hold 32-bit values in int64. "Qm.n" has m integer bits and n fraction bits.
"""

from __future__ import annotations

import math

import numpy as np

from npuc.ir.types import Array, TensorType

__all__ = [
    "activation_range",
    "exp_of_negative",
    "high_product",
    "quantize_multiplier",
    "shift_right",
    "two_over_one_plus",
]

_INT32_MAX = 2**31 - 1

_ACTIVATION_BOUNDS = {
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}


def _round_half_away(real: float) -> int:
    """C's `round`."""
    whole = math.trunc(real)
    return whole + int(math.copysign(1, real)) if abs(real - whole) >= 0.5 else whole


def quantize_multiplier(real: float) -> tuple[int, int]:
    """A 32-bit multiplier and an exponent, such that real = multiplier * 2 ** (exponent - 31)."""
    fraction, exponent = math.frexp(real)
    multiplier = _round_half_away(fraction * 2**31)
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    return (0, 0) if exponent < -31 else (multiplier, exponent)


def activation_range(name: str, type: TensorType) -> tuple[int, int]:
    """The least and greatest stored value that a fused activation lets into an integer tensor.

    As in TFLite Micro, an activation that is not a clamp (TANH, SIGN_BIT) has no effect.
    """
    least, greatest = type.dtype.limits
    scale = type.quantization.scale if type.quantization else 1.0
    zero_point = type.quantization.zero_point if type.quantization else 0

    def stored(real: float) -> int:
        with np.errstate(over="ignore"):
            steps = float(np.float32(real) / np.float32(scale))
        return _round_half_away(min(max(steps, least - zero_point), greatest - zero_point))

    low, high = _ACTIVATION_BOUNDS.get(name, (-math.inf, math.inf))
    return max(least, zero_point + stored(low)), min(greatest, zero_point + stored(high))


def _constant(real: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(real, 31 - integer_bits))


def high_product(a: Array | int, b: Array | int) -> Array:
    """a * b / 2**31, rounding halves up: gemmlowp's rounding doubling high multiplication."""
    product = np.asarray(np.multiply(a, b, dtype=np.int64))
    product += 1 << 30
    product >>= 31
    return product


def shift_right(x: Array, bits: Array | int) -> Array:
    """x / 2**bits, rounding halves away from zero."""
    half = np.left_shift(1, bits, dtype=np.int64) >> 1
    rounded = np.asarray(x + half)
    rounded -= (x < 0) & (half > 0)
    rounded >>= bits
    return rounded


def exp_of_negative(x: Array, integer_bits: int) -> Array:
    """gemmlowp's exp(x) in Q0.31, for x <= 0 with `integer_bits`, which is at most 5."""
    fraction_bits = 31 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    last_quarter = (x & (quarter - 1)) - quarter
    result = _exp_in_last_quarter(last_quarter << integer_bits)
    quarters = last_quarter - x
    for power in range(-2, integer_bits):
        scaled = high_product(result, _constant(math.exp(-(2.0**power))))
        result = np.where(quarters & (1 << (fraction_bits + power)), scaled, result)
    return np.where(x == 0, _INT32_MAX, result)


def _exp_in_last_quarter(x: Array) -> Array:
    """A Taylor series about -1/8, for x in [-1/4, 0)."""
    centre = _constant(math.exp(-1 / 8))
    d = x + (1 << 28)
    d2 = high_product(d, d)
    cubic_and_quartic = shift_right(high_product(d2, d2), 2) + high_product(d2, d)
    curve = shift_right(high_product(cubic_and_quartic, _constant(1 / 3)) + d2, 1)
    return centre + high_product(centre, d + curve)


def two_over_one_plus(x: Array) -> Array:
    """2 / (1 + x) in Q2.29, for x in [0, 1], by three steps of Newton's method."""
    mean = (x + _INT32_MAX + 1) >> 1
    guess = _constant(48 / 17, 2) + high_product(mean, _constant(-32 / 17, 2))
    for _ in range(3):
        error = (1 << 29) - high_product(mean, guess)
        guess = guess + (high_product(guess, error) << 2)
    return guess
