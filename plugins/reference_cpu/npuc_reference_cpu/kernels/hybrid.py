"""The two ends of a hybrid layer: quantizing its input as it runs, and scaling its sums back."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_reference_cpu import fixed
from npuc_reference_cpu.parameters.hybrid import Hybrid


class Quantized(NamedTuple):
    """Values in steps of `scale`, with no zero point. `scale` broadcasts against them."""

    steps: Array
    scale: Array


def quantize(x: Array, axes: int | tuple[int, ...], *, asymmetric: bool) -> Quantized:
    """What lies along `axes` shares a scale."""
    low = np.fmin.reduce(x, axes, initial=0, keepdims=True)
    high = np.fmax.reduce(x, axes, initial=0, keepdims=True)
    if asymmetric:
        exact = np.where(low == high, 1, (high - low).astype(np.float64) / 255)
        from_low = 128 + np.abs(low / exact) < 127 + high / exact
        zero = _stored(np.where(from_low, -128 - low / exact, 127 - high / exact), -128)
        scale = exact.astype(np.float32)
        return Quantized(_stored(zero.astype(np.float32) + x * (1 / scale), -128) - zero, scale)
    reach = np.where(low == high, 127, np.maximum(-low, high))
    return Quantized(_stored(x * (127 / reach), -127), reach / 127)


def _stored(real: Array, least: int) -> Array:
    return np.asarray(fixed.round_away(np.fmin(np.fmax(real, least), 127)).astype(np.int32))


def dequantize(sums: Array, scale: Array, hybrid: Hybrid) -> Array:
    """The last axis of `sums` is the output channel, and `scale` is the input's."""
    real = sums.astype(np.float32)
    if hybrid.scales_in_turn:
        return np.asarray(real * hybrid.scales * scale)
    return np.asarray(real * (hybrid.scales * scale))
