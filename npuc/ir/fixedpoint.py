"""Fixed-point parameters, computed as TFLite Micro computes them."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir.types import TensorType

__all__ = ["activation_range", "quantize_multiplier"]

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
