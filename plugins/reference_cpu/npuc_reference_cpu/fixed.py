"""TFLite's fixed-point arithmetic on arrays. Values are 32-bit, and are held in int64."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Array
from npuc.ir.fixedpoint import exp_of_negative, high_product, shift_right, two_over_one_plus

INT32_MAX = 2**31 - 1
INT32_MIN = -(2**31)


def wrap(x: Array) -> Array:
    """What remains in 32 bits."""
    return x.astype(np.int32).astype(np.int64)


def shift_left(x: Array, bits: Array | int) -> Array:
    """x * 2**bits, saturating."""
    return np.asarray(np.clip(x << bits, INT32_MIN, INT32_MAX))


def multiply(x: Array, multiplier: Array | int, shift: Array | int) -> Array:
    """x * multiplier * 2**(shift - 31) for a 32-bit x, rounding twice."""
    if np.max(shift, initial=0) > 0:
        x = x << np.maximum(shift, 0)
    product = high_product(x.astype(np.int32), multiplier)
    return shift_right(product, np.maximum(np.negative(shift), 0))


def multiply_wide(x: Array, multiplier: Array | int, shift: Array | int) -> Array:
    """The same for a 64-bit x, with the top half of the multiplier and one rounding."""
    top = np.minimum((np.asarray(multiplier, np.int64) + (1 << 15)) >> 16, 0x7FFF)
    bits = 15 - np.asarray(shift, np.int64)
    return wrap((x * top + (1 << (bits - 1))) >> bits)


def round_away(x: Array) -> Array:
    """C's round, where numpy's rounds halves to even."""
    whole = np.trunc(x)
    return np.asarray(np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole))


def divide_away(x: Array, divisor: Array | int) -> Array:
    """x / divisor, for a positive divisor, rounding halves away from zero."""
    return np.asarray(np.sign(x) * ((np.abs(x) + divisor // 2) // divisor))


def bit_length(x: Array) -> Array:
    return np.asarray(np.frexp(x)[1], np.int64)


def constant(real: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(real, 31 - integer_bits))


def one_over_one_plus(x: Array) -> Array:
    return shift_left(two_over_one_plus(x), 1)


def reciprocal(x: Array) -> tuple[Array, Array]:
    """(r, n) such that 1 / x = r * 2**(-31 - n), for a positive integer x."""
    top_bit = bit_length(x) - 1
    return one_over_one_plus((x << (31 - top_bit)) - (1 << 31)), top_bit


def logistic(x: Array) -> Array:
    """From Q4.27 to Q0.31."""
    upper = one_over_one_plus(exp_of_negative(-np.abs(x), 4))
    return np.select([x > 0, x < 0], [upper, INT32_MAX - upper], 1 << 30)


def tanh(x: Array) -> Array:
    """From Q4.27 to Q0.31."""
    decay = exp_of_negative(-np.abs(x), 5)
    return np.asarray(np.sign(x) * shift_left(two_over_one_plus(decay) - (1 << 29), 2))


def inverse_sqrt(x: Array) -> tuple[Array, Array]:
    """1 / sqrt(x) as a multiplier and a shift; it is 1 for x <= 1."""
    # Move x into [2**27, 2**29) two bits at a time.
    pairs = (29 - bit_length(np.maximum(x, 2))) >> 1
    normal = np.where(pairs < 0, x >> np.maximum(-2 * pairs, 0), x << np.maximum(2 * pairs, 0))
    half = shift_right(normal >> 1, 1)
    guess = np.full_like(x, 1 << 28)
    for _ in range(5):
        cube = shift_left(high_product(high_product(guess, guess), guess), 6)
        guess = shift_left(high_product(guess, 3 << 27) - high_product(half, cube), 3)
    shift = pairs - 11
    multiplier = wrap(high_product(guess, constant(math.sqrt(0.5))) << np.maximum(shift, 0))
    return np.where(x <= 1, INT32_MAX, multiplier), np.where(x <= 1, 0, np.minimum(shift, 0))


def log_of_sum(x: Array) -> Array:
    """log(x), from Q12.19 to Q5.26, for x >= 1: a power of two, and a rational function."""
    root_half, fourth_root_half = constant(0.5**0.5), constant(0.5**0.25)
    fourth_root_two = 2**0.25
    quarter = 1 << 23  # in Q6.25, as the exponents are

    spare_a = 31 - bit_length(x)
    spare_b = 31 - bit_length(high_product(x, root_half))
    mantissa_a = shift_left(high_product(x << spare_a, root_half), 1)
    r = np.minimum(mantissa_a, shift_left(x, spare_b))
    exponent = np.maximum(((11 - spare_a) << 25) + quarter, ((12 - spare_b) << 25) - quarter)

    p = (r + fourth_root_half + 1) >> 1
    q = 2 * (r - fourth_root_half)
    q2 = high_product(q, q)
    cubic = high_product(high_product(q, q2), constant(11 / 240 * fourth_root_two))
    series = (
        constant(2 / fourth_root_two - fourth_root_two)
        + q
        + high_product(q2, constant(fourth_root_two / 20))
    )
    denominator = high_product(p, series) + high_product(q, constant(fourth_root_two / 4))
    numerator = shift_right(high_product(q, r) + cubic, 6)
    ratio = high_product(numerator, one_over_one_plus(denominator))
    return shift_left(high_product(exponent, constant(math.log(2))) + ratio, 1)
