"""The arithmetic of a kernel's output stage."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType
from npuc_ethosu.ir.program import Activation, Rounding, Scale

UNIT = Scale()
HALF = Scale(2**30, 31)


def divisor_scale(divisor: int, multiplier_bits: int) -> Scale:
    """With natural rounding, divides a sum and rounds halves away from zero.

    The sum must be below 2^(multiplier_bits - 2). The multiplier is a shade too large, which moves
    exact halves outwards and nothing else.
    """
    bits = (divisor - 1).bit_length()
    shift = multiplier_bits - 1 + bits
    return Scale((2**shift + 2**bits) // divisor, shift) if divisor > 1 else UNIT


def apply_scale(values: Array, scale: Scale, rounding: Rounding) -> Array:
    """What the output stage makes of int64 `values`."""
    nudge: Array | int = (1 << scale.shift) >> 1
    if rounding is Rounding.DOUBLE and scale.shift > 31:
        nudge = nudge + np.where(values >= 0, 2**30, -(2**30))
    scaled: Array = (values * scale.multiplier + nudge) >> scale.shift
    return scaled


def wrapping(dtype: DType) -> Activation:
    return full_range(dtype)._replace(wraps=True)


def full_range(dtype: DType) -> Activation:
    """No clamp. Bounds have 16 bits, and an int32 output without a table ignores them."""
    return Activation(*(DType.INT16 if dtype.size_bytes > 2 else dtype).limits)
