"""The weights, biases and scales of convolutions and matrix products."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc.ir import Array, DType, Value
from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Rounding, Scale, Weights
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.lower.rules import SHAPES, Rule, constant
from npuc_ethosu.lower.scaling import channel_scales, require_headroom

WEIGHT_TYPE = Rule(
    "weight-type",
    "the type of the weights",
    "int8 or int4, or uint8 with uint8 activations",
    "quantize the weights to 8 bits",
)
WEIGHT_SCALES = Rule(
    "weight-scales",
    "the quantization of the weights",
    "one scale, or one for each output channel",
    "quantize the weights per tensor or per output channel",
)
WEIGHT_SUM = Rule(
    "weight-sum",
    "the sum of the magnitudes of one output's weights",
    "at most 8323072, so that the accumulator cannot overflow",
    "split the operator along its input channels",
)
BIAS = Rule(
    "bias",
    "the bias",
    "int32, or with int16 activations an int64 that fits 40 bits (on a U85: fits 48 bits)",
    "calibrate again: the bias is very large for the scales of the input and the weights",
)
RULES = (WEIGHT_TYPE, WEIGHT_SCALES, WEIGHT_SUM, BIAS)


def centered_weights(weights: Value, source: Value, *, symmetric: bool) -> Array:
    """The weights less their zero point, which TFLite's `symmetric` int8 kernels ignore."""
    allowed = (DType.UINT8,) if source.dtype is DType.UINT8 else (DType.INT8, DType.INT4)
    WEIGHT_TYPE.require(weights.dtype in allowed, weights.dtype)
    values = constant(weights).astype(np.int16)
    if symmetric and weights.dtype is not DType.UINT8:
        return values
    low, high = weights.dtype.limits
    WEIGHT_SCALES.require(low <= weights.zero_point <= high, f"zero point {weights.zero_point}")
    return values - np.int16(weights.zero_point)


def weight_scales(weights: Value, channels: int) -> Array:
    quantization = weights.type.quantization
    scales = np.array(quantization.scales if quantization else (), np.float64)
    WEIGHT_SCALES.require(len(scales) in (1, channels), f"{len(scales)} scales")
    WEIGHT_SCALES.require(np.isfinite(scales).all() and scales.min() >= 0, "not positive")
    return scales


def product_scales(source: Value, weights: Value, channels: int) -> Array:
    """The real value of one unit of each channel's sum."""
    return np.broadcast_to(source.scale * weight_scales(weights, channels), channels)


def sums_in_64_bits(source: Value, bias: Value | None, declared: str = "") -> bool:
    """Whether TFLite sums in int64. `declared` is the type of the bias where there is none."""
    narrow = bias.dtype is DType.INT32 if bias else declared == "INT32"
    return source.dtype is DType.INT16 and not narrow


def build_weights(
    limits: Limits, values: Array, bias: Value | None, reals: Array, *, wide: bool
) -> tuple[Weights, Rounding]:
    """`values` is [output, y, x, input]; `reals` scales each channel's sum to the output."""
    channels = len(values)
    if values[0].size * limits.max_weight > limits.max_weight_sum:
        largest = np.abs(values).sum(axis=(1, 2, 3), dtype=np.int64).max()
        WEIGHT_SUM.require(largest <= limits.max_weight_sum, largest)
    added = biases(limits, bias, channels, DType.INT64 if wide else DType.INT32)
    for channel in () if wide else np.flatnonzero(reals >= 1):
        largest = 255 * int(np.abs(values[channel]).sum()) + abs(int(added[channel]))
        require_headroom(float(reals[channel]), max(largest, 1))
    weights = Weights(values, added, *channel_scales(reals, wide=wide))
    return weights, Rounding.NATURAL if wide else Rounding.DOUBLE


def biases(limits: Limits, bias: Value | None, channels: int, dtype: DType) -> Array:
    if bias is None:
        return np.zeros(channels, np.int64)
    BIAS.require(bias.dtype is dtype, bias.dtype)
    SHAPES.require(bias.type.elements == channels, list(bias.shape))
    values = constant(bias).astype(np.int64).reshape(channels)
    extreme = max(int(values.min()), int(values.max()), key=abs)
    BIAS.require(abs(extreme) < limits.max_bias, extreme)
    return values


def uniform_weights(values: Array, scale: Scale = UNIT, bias: Array | int = 0) -> Weights:
    """Weights with one scale for all channels."""
    rest = (np.full(len(values), each, np.int64) for each in (bias, *scale))
    return Weights(values.astype(np.int16), *rest)


def with_values(weights: Weights, values: Array, channels: slice = slice(None)) -> Weights:
    """Other values for some of the output channels."""
    rest = (weights.biases, weights.multipliers, weights.shifts)
    return Weights(values, *(each[channels] for each in rest))


def stacked(parts: Sequence[Weights]) -> Weights:
    """The output channels of all the parts."""
    fields = zip(*((w.values, w.biases, w.multipliers, w.shifts) for w in parts), strict=True)
    return Weights(*map(np.concatenate, fields))
