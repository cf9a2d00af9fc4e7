"""Bounds on each channel of a quantized tensor, which hold for every input of the model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType, Function, Op, Value, is_dynamic
from npuc.ir.analyses import RESHAPES
from npuc.ir.attrs import DepthwiseConv2DOptions, FullyConnectedOptions
from npuc.ir.fixedpoint import activation_range
from npuc.ir.windows import padding, sliding
from npuc.passes.folding import try_evaluate

ACTIVATION_TYPES = frozenset({DType.INT8, DType.UINT8, DType.INT16})
ACCUMULATOR_LIMIT = 2**31

_POOLS = ("MAX_POOL_2D", "AVERAGE_POOL_2D")
_POINTWISE = ("RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "LOGISTIC", "TANH", "QUANTIZE")


class Bounds(NamedTuple):
    """The least and greatest stored value of each channel.

    Element i of the flattened tensor is in channel i modulo their number. So a flattened image
    keeps its channels, and a single pair of bounds serves any tensor.
    """

    low: Array
    high: Array

    @property
    def channels(self) -> int:
        return len(self.low)

    @property
    def is_constant(self) -> Array:
        return np.equal(self.low, self.high)


def _is_plain(op: Op) -> bool:
    """Whether `op` makes one quantized tensor from its first input and some constants."""
    return (
        all(value.data is not None for value in op.operands[1:])
        and all(v.dtype in ACTIVATION_TYPES and v.type.elements for v in (op.input(0), op.output))
        and bool(op.input(0).shape and op.output.shape)
        and not is_dynamic(op)
    )


def has_filter(op: Op) -> bool:
    """Whether `op` is a layer whose every output is a biased sum of inputs times fixed weights."""
    if op.kind not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED") or not _is_plain(op):
        return False
    image, weights = op.input(0), op.input(1)
    quantization = weights.type.quantization
    if quantization is None or weights.dtype not in ACTIVATION_TYPES:
        return False
    if (bias := op.optional(2)) and bias.dtype not in (DType.INT32, DType.INT64):
        return False
    # Kernels disagree on whether these zero points count, so we assume neither.
    unsigned = image.dtype is weights.dtype is DType.UINT8 and not quantization.per_channel
    if (any(quantization.zero_points) and not unsigned) or op.output.dtype is not image.dtype:
        return False
    if image.dtype is DType.INT16 and (image.zero_point or op.output.zero_point):
        return False
    if op.kind == "FULLY_CONNECTED":
        return op.attrs_as(FullyConnectedOptions).weights_format == "DEFAULT"
    return op.kind == "DEPTHWISE_CONV_2D" or weights.shape[3] == image.shape[3]


def _is_channelwise(op: Op) -> bool:
    """Whether `op`, which has no filter, makes each channel from the same one of its input."""
    if op.kind not in (*_POOLS, *_POINTWISE, "PAD", "MEAN") or not _is_plain(op):
        return False
    operand = op.optional(1)
    if operand is None or operand.data is None:
        return True
    rank = len(op.input(0).shape)
    if op.kind == "PAD":
        return len(op.operands) == 2 and not operand.data.reshape(-1)[-2:].any()
    return rank - 1 not in operand.data % rank and op.output.shape[-1] == op.input(0).shape[-1]


def is_reshape(op: Op) -> bool:
    return op.kind in RESHAPES and _is_plain(op)


def is_padded(op: Op) -> bool:
    """Whether some window of a layer with a filter reaches outside its input."""
    if op.kind == "FULLY_CONNECTED":
        return False
    window, image, kernel = sliding(op), op.input(0).shape[1:3], op.input(1).shape[1:3]
    axes = zip(image, kernel, window.strides, window.dilations, strict=True)
    return any(any(padding(window.padding, *axis)) for axis in axes)


def centred_filter(op: Op, channels: int) -> Array:
    """The weights less their zero point, as [output, tap, input channel].

    A depthwise filter has one input channel for each output.
    """
    weights = op.input(1)
    assert weights.data is not None
    # Doubles hold every sum exactly, and multiply far faster than integers do.
    centred: Array = np.subtract(weights.data, weights.zero_point, dtype=np.float64)
    if op.kind == "DEPTHWISE_CONV_2D":
        return centred.reshape(-1, weights.shape[3], 1).transpose(1, 0, 2)
    return centred.reshape(weights.shape[0], -1, channels)


def weighted_sums(op: Op, weights: Array, pixel: Array) -> Array:
    """What each output of a centred filter adds up to, if every tap sees the same pixel."""
    if op.kind == "DEPTHWISE_CONV_2D":
        multiplier = op.attrs_as(DepthwiseConv2DOptions).depth_multiplier
        inputs = np.resize(pixel, op.input(0).shape[3]).repeat(multiplier)
        return np.asarray(weights.sum(axis=(1, 2)) * inputs)
    return np.asarray(weights.reshape(len(weights), -1) @ np.tile(pixel, weights.shape[1]))


def bias_of(op: Op) -> Array:
    bias = op.optional(2)
    if bias is None or bias.data is None:
        return np.zeros(op.output.shape[-1], np.int64)
    return bias.data.reshape(-1).astype(np.int64)


def channel_bounds(function: Function) -> dict[Value, Bounds]:
    """Bounds for the outputs of layers with a filter, and for what follows from those."""
    found: dict[Value, Bounds] = {}
    for op in function.ops:
        if has_filter(op):
            found[op.output] = _filtered(op, input_bounds(op, found))
        elif op.inputs and op.inputs[0] in found:
            bounds = found[op.input(0)]
            if is_reshape(op):
                found[op.output] = bounds
            elif _is_channelwise(op) and bounds.channels == op.output.shape[-1]:
                found[op.output] = _carried(op, bounds)
    return found


def input_bounds(op: Op, found: dict[Value, Bounds]) -> Bounds:
    """The bounds on the input of a layer with a filter, if they line up with its weights."""
    image = op.input(0)
    depth = op.input(1).shape[1] if op.kind == "FULLY_CONNECTED" else image.shape[3]
    bounds = found.get(image)
    return bounds if bounds and depth % bounds.channels == 0 else _full_range(image, 1)


def _full_range(value: Value, channels: int) -> Bounds:
    return Bounds(*(np.full(channels, limit) for limit in value.dtype.limits))


def _clamped(op: Op, low: Array, high: Array) -> Bounds:
    least, greatest = activation_range(op.activation, op.output.type)
    return Bounds(*(np.clip(side, least, greatest).astype(np.int64) for side in (low, high)))


def _filtered(op: Op, bounds: Bounds) -> Bounds:
    image = op.input(0)
    low, high = bounds.low - image.zero_point, bounds.high - image.zero_point
    if is_padded(op):
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    weights = centred_filter(op, bounds.channels)
    middle = weighted_sums(op, weights, low + high)
    spread = weighted_sums(op, np.abs(weights, out=weights), high - low)
    bias = bias_of(op)
    return _requantized(op, bias + (middle - spread) / 2, bias + (middle + spread) / 2)


def _requantized(op: Op, least_sum: Array, greatest_sum: Array) -> Bounds:
    """Bounds that hold however a kernel rounds: once or twice, with a long or short multiplier."""
    quantization = op.input(1).type.quantization
    assert quantization is not None
    scales = np.array(quantization.scales) * (op.input(0).scale / op.output.scale)
    largest = np.maximum(np.abs(least_sum), np.abs(greatest_sum))
    precision = 2.0**-14 if op.output.dtype is DType.INT16 else 2.0**-22

    def slack(real: Array) -> Array:
        return np.asarray(0.5 + np.minimum(scales, 0.5) + np.abs(real) * precision)

    least, greatest = least_sum * scales, greatest_sum * scales
    low = np.ceil(least - slack(least)) + op.output.zero_point
    high = np.floor(greatest + slack(greatest)) + op.output.zero_point
    # A scale above one half shifts the sum left first. What overflows may come out as anything.
    overflows = largest * np.maximum(2 * scales, 1) >= ACCUMULATOR_LIMIT
    return _clamped(op, np.where(overflows, -np.inf, low), np.where(overflows, np.inf, high))


def _carried(op: Op, bounds: Bounds) -> Bounds:
    if op.kind in _POOLS:
        return _clamped(op, *bounds)
    if op.kind == "PAD":
        fill = op.output.zero_point
        return Bounds(np.minimum(bounds.low, fill), np.maximum(bounds.high, fill))
    # The rest round in ways of their own, so ask the kernel what it makes of constant channels.
    full_range = _full_range(op.output, bounds.channels)
    if not bounds.is_constant.any():
        return full_range
    image = np.broadcast_to(bounds.low.astype(op.input(0).dtype.numpy), op.input(0).shape)
    outputs = try_evaluate(op, [image.copy(), *(value.data for value in op.operands[1:])])
    if outputs is None:
        return full_range
    pixel = outputs[0].reshape(-1)[: bounds.channels]
    return Bounds(*(np.where(bounds.is_constant, pixel, side) for side in full_range))
