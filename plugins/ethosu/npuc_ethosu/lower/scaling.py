"""TFLite's real multipliers and fused activations as a kernel's scales and clamps."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Array, Op, Value
from npuc.ir.fixedpoint import activation_range, quantize_multiplier
from npuc_ethosu.ir.program import Activation, Scale
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.rules import Rule

SCALE_RANGE = Rule(
    "scale-range",
    "the ratio of its input scales to its output scale",
    "so small that TFLite Micro's own 32-bit product cannot overflow, or with 64-bit biases below"
    " 128",
    "calibrate with data on which this operator's output is not nearly constant",
)


def magnitude(value: Value) -> int:
    """How far a stored value can be from the zero point."""
    return max(abs(end - value.zero_point) for end in value.dtype.limits)


def require_headroom(real: float, largest: int) -> None:
    """For a multiplier above 1, TFLite first shifts the value left, which can wrap round."""
    fits = 0 <= real < 1 or (1 <= real < 2**30 and largest << math.frexp(real)[1] <= 2**31)
    SCALE_RANGE.require(fits, f"{real:.3g}")


def scale_of(real: float, largest: int) -> Scale:
    """With double rounding, TFLite's `MultiplyByQuantizedMultiplier` of values up to `largest`."""
    require_headroom(real, largest)
    multiplier, exponent = quantize_multiplier(real)
    return UNIT if (multiplier, exponent) == (2**30, 1) else Scale(multiplier, 31 - exponent)


def rescaling(source: Value, result: Value) -> Scale:
    return scale_of(source.scale / result.scale, magnitude(source))


def channel_scales(reals: Array, *, wide: bool) -> tuple[Array, Array]:
    """Multipliers and shifts. For a `wide` (64-bit) sum TFLite keeps 16 bits of the multiplier."""
    SCALE_RANGE.require(not wide or reals.max() < 128, f"{reals.max():.3g}")
    fractions, exponents = np.frexp(reals)
    multipliers = np.floor(fractions * 2**31 + 0.5).astype(np.int64)
    carries = multipliers >> 31
    multipliers, shifts = multipliers >> carries, 31 - exponents - carries
    vanishes = shifts > 62
    multipliers[vanishes], shifts[vanishes] = 0, 31
    if wide:
        return np.minimum((multipliers + 2**15) >> 16, 2**15 - 1), shifts - 16
    return multipliers, shifts


def fused_clamp(op: Op) -> Activation:
    return Activation(*activation_range(op.activation, op.output.type))
