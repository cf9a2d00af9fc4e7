"""What converters and trained models do to a weighted layer, and seeded weights never would.

Each quirk takes a `Net`, an operator, its weights and its bias, and changes the last two.
"""

from dataclasses import replace

import numpy as np

from npuc.ir import DType
from support.builder import quantized

_TAKE_NARROW_BIAS = ("CONV_2D", "FULLY_CONNECTED")  # TFLite Micro reads the others' as int64


def _retype(value, dtype, data):
    value.type, value.data = replace(value.type, dtype=dtype), data.astype(dtype.numpy)


def _channel_axis(op):
    return 3 if op.kind == "DEPTHWISE_CONV_2D" else 0


def _some_channels(net, op, weights):
    return net.rng.random(weights.shape[_channel_axis(op)]) < 0.4


def sparse(net, op, weights, bias):
    kept = net.rng.random(weights.shape) < 0.1
    weights.data = np.where(kept, weights.data, weights.zero_point).astype(weights.data.dtype)


def extreme(net, op, weights, bias):
    low, high = weights.dtype.limits
    weights.data = np.where(net.rng.random(weights.shape) < 0.5, low, high).astype(
        weights.data.dtype
    )


def empty_channels(net, op, weights, bias):
    data = weights.data.copy()
    np.moveaxis(data, _channel_axis(op), 0)[_some_channels(net, op, weights)] = weights.zero_point
    weights.data = data


def vanishing_channels(net, op, weights, bias):
    """Batch normalization leaves some channels a tiny scale, and so a bias near the limit."""
    old = weights.type.quantization
    if bias is None or not old.per_channel:
        return
    factors = np.where(_some_channels(net, op, weights), 10 ** net.rng.uniform(-9, -2), 1)
    for value in (weights, bias):
        axis, scales = value.type.quantization.axis, value.type.quantization.scales
        value.type = replace(value.type, quantization=quantized(factors * scales, 0, axis))
    bias.data = np.clip(bias.data / factors, -(2**30), 2**30).astype(bias.data.dtype)


def four_bits(net, op, weights, bias):
    if op.output.dtype is DType.INT8 and op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        _retype(weights, DType.INT4, weights.data >> 4)


def narrow_bias(net, op, weights, bias):
    if bias is not None and op.output.dtype is DType.INT16 and op.kind in _TAKE_NARROW_BIAS:
        _retype(bias, DType.INT32, bias.data)


_QUIRKS = (sparse, extreme, empty_channels, vanishing_channels, four_bits, narrow_bias)
_BIAS_POSITIONS = {"CONV_2D": 2, "DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 2, "TRANSPOSE_CONV": 3}


def add_quirks(draft):
    """To about a third of the quantized weighted layers."""
    for op in draft.net.function.ops:
        if op.kind in _BIAS_POSITIONS and op.output.scale and draft.number(0, 2) == 2:
            draft.choice(*_QUIRKS)(
                draft.net, op, op.input(1), op.optional(_BIAS_POSITIONS[op.kind])
            )
