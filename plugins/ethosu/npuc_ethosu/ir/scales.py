"""The arithmetic of a kernel's output stage, which is the same in every generation."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType
from npuc_ethosu.ir.program import Activation, Rounding, Scale

UNIT = Scale()
HALF = Scale(2**30, 31)


def divisor_scale(divisor: int) -> Scale:
    """With natural rounding, divides a sum below 2^30 and rounds halves away from zero.

    The multiplier is a shade too large, which moves exact halves outwards and nothing else.
    """
    bits = (divisor - 1).bit_length()
    return Scale((2 ** (31 + bits) + 2**bits) // divisor, 31 + bits) if divisor > 1 else UNIT


def apply_scale(values: Array, scale: Scale, rounding: Rounding) -> Array:
    """What the output stage makes of int64 `values`."""
    nudge: Array | int = (1 << scale.shift) >> 1
    if rounding is Rounding.DOUBLE and scale.shift > 31:
        nudge = nudge + np.where(values >= 0, 2**30, -(2**30))
    scaled: Array = (values * scale.multiplier + nudge) >> scale.shift
    return scaled


def full_range(dtype: DType) -> Activation:
    """No clamp. Bounds have 16 bits, and an int32 output without a table ignores them."""
    return Activation(*(DType.INT16 if dtype.size_bytes > 2 else dtype).limits)
