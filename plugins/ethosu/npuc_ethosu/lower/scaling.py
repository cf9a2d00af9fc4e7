"""TFLite's real multipliers as the hardware's scales, and the hardware's rounding on the host."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.fixedpoint import activation_range, quantize_multiplier
from npuc_ethosu.lower.rules import Rule
from npuc_ethosu.program import Activation, Rounding, Scale

UNIT = Scale()
MAX_MULTIPLIER = 2**30

SCALE_RANGE = Rule(
    "scale-range",
    "the ratio of its input scales to its output scale",
    "below 2^30 (128 with 64-bit biases), where TFLite Micro's own arithmetic overflows",
    "calibrate with data on which this operator's output is not nearly constant",
)


def scale_of(real: float) -> Scale:
    """With double rounding, this is TFLite's `MultiplyByQuantizedMultiplier`."""
    SCALE_RANGE.require(0 <= real < MAX_MULTIPLIER, f"{real:.3g}")
    multiplier, exponent = quantize_multiplier(real)
    return UNIT if (multiplier, exponent) == (2**30, 1) else Scale(multiplier, 31 - exponent)


def channel_scales(reals: Array, *, wide: bool) -> tuple[Array, Array]:
    """Multipliers and shifts. For a `wide` (64-bit) sum TFLite keeps 16 bits of the multiplier."""
    SCALE_RANGE.require(reals.max() < (128 if wide else MAX_MULTIPLIER), f"{reals.max():.3g}")
    fractions, exponents = np.frexp(reals)
    multipliers = np.floor(fractions * 2**31 + 0.5).astype(np.int64)
    carries = multipliers >> 31
    multipliers, shifts = multipliers >> carries, 31 - exponents - carries
    vanishes = shifts > 62
    multipliers[vanishes], shifts[vanishes] = 0, 31
    if wide:
        return np.minimum((multipliers + 2**15) >> 16, 2**15 - 1), shifts - 16
    return multipliers, shifts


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
    """No clamp. The registers hold 16 bits, and an int32 output ignores them."""
    return Activation(*(DType.INT16 if dtype.size_bytes > 2 else dtype).limits)


def fused_clamp(op: Op) -> Activation:
    return Activation(*activation_range(op.attrs.fused_activation_function, op.output.type))
