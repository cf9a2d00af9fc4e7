"""Convolutions and dense layers in integers."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from npuc.importers.onnx.graph import Exact, quantized
from npuc.importers.onnx.integers.arithmetic import blend
from npuc.importers.onnx.integers.conversion import WEIGHTED, Conversion, Held, same_type
from npuc.ir import Array, DType, Op, Quantization, TensorType, Value, attrs, constant, windows

_MOST_PARTS = 4
# What is left of the accumulator for the bias, by its type.
_MOST_BIAS = {DType.INT32: 2**30, DType.INT64: 2**38}


class _Filter(NamedTuple):
    """Integer weights with the output channel first, and the scale and real bias of each channel.

    `bias` has the file's own integers, if it has any.
    """

    counts: Array
    scales: Array
    offsets: Array
    bias: Exact | None

    @property
    def rows(self) -> Array:
        return self.counts.reshape(len(self.counts), -1)


def _layer(c: Conversion, op: Op) -> Held | None:
    weights, bias = op.input(1), op.operands[-1]
    if weights not in c.exact or bias.data is None or not np.isfinite(bias.data).all():
        return None
    axis = 3 if op.kind == "DEPTHWISE_CONV_2D" else 0
    counts, steps = (np.moveaxis(each, axis, 0) for each in c.exact[weights])
    used = np.where(counts != 0, steps, 0).reshape(len(counts), -1)
    scales = used.max(axis=1)
    if ((used != 0) & (used != scales[:, None])).any() or np.abs(counts).max() > 127 * _MOST_PARTS:
        return None
    declared = steps.max(axis=tuple(range(1, steps.ndim)))
    scales = np.where(scales > 0, scales, np.where(declared > 0, declared, scales.max() or 1))
    if not np.isfinite(scales).all():
        return None
    filter = _Filter(counts, scales, bias.data.astype(np.float64), c.exact.get(bias))
    return _apply(c, op, op.kind, op.attrs, filter)


def _average_pool(c: Conversion, op: Op) -> Held:
    """One that changes the scale is a depthwise convolution, unless it has borders to mind."""
    x, wanted = c.operand(op.input(0)).value, c.wanted.get(op.output)
    pool = op.attrs_as(attrs.Pool2DOptions)
    if wanted is None or same_type(wanted, x.type) or pool.padding == "SAME":
        return blend(c, op)
    depth, window = x.shape[3], (pool.filter_height, pool.filter_width)
    scales = np.full(depth, 1 / math.prod(window), np.float32)
    filter = _Filter(np.ones((depth, 1, *window), np.int32), scales, np.zeros(depth), None)
    options = attrs.DepthwiseConv2DOptions("VALID", pool.stride_h, pool.stride_w)
    return _apply(c, op, "DEPTHWISE_CONV_2D", options, filter)


def _apply(c: Conversion, op: Op, kind: str, options: Any, filter: _Filter) -> Held:
    held = c.operand(op.input(2 if kind == "TRANSPOSE_CONV" else 0))
    gains = np.abs(filter.rows).sum(axis=1) * filter.scales.astype(np.float64)
    type = c.result_type(op, [held], float((gains * held.bound + np.abs(filter.offsets)).max()))
    # The sums of 8-bit values fit 32 bits, whatever type holds them. Those of wider ones need 64.
    sums = DType.INT32 if held.value.dtype is DType.INT8 else DType.INT64
    if held.value.dtype is not type.dtype:
        held = held._replace(
            value=c.converted(held.value, quantized(DType.INT16, held.value.scale))
        )
    elif kind == "TRANSPOSE_CONV" and type.dtype is DType.INT16:
        held = c.widened(held)
    if kind == "TRANSPOSE_CONV" and type.dtype is DType.INT16:
        sums = DType.INT64  # its kernel has no others
    x, result = held.value, Value("", type)
    # TFLite's 16-bit kernels have no zero points, so the bias takes them in.
    shift = result.zero_point * result.scale if type.dtype is DType.INT16 else 0.0
    filter, bias, bias_error = _with_bias(filter, x, shift, _MOST_BIAS[sums])
    inner = type
    if type.dtype is DType.INT16:
        bias -= x.zero_point * filter.rows.sum(axis=1, dtype=np.int64)
        x, options = _without_zero_point(c, x, options, filter.counts.shape, kind)
        inner = quantized(DType.INT16, result.scale)
    counts, zero_point = filter.counts, 0
    least, most = int(counts.min()), int(counts.max())
    if least < -128 or most > 127:
        is_whole = (filter.scales == filter.scales[0]).all() and max(most, 0) - min(least, 0) < 256
        if type.dtype is DType.INT8 and is_whole:
            zero_point = max(-least, 0)
            x, inner = c.converted(x, _unsigned(x)), _unsigned(result)
        else:
            kind, options, x, counts = _in_parts(c, kind, options, x, counts)
    weights = _weights(c, kind, counts + zero_point, filter.scales, zero_point, x.dtype)
    offsets = _bias(bias, sums, x, filter.scales)
    operands = [x, weights, offsets]
    if kind == "TRANSPOSE_CONV":
        operands = [c.plain(op.input(0)), weights, x, offsets]
    y = c.add(kind, operands, options, inner)
    y = c.relabelled(y, type) if y.dtype is type.dtype else c.converted(y, type)
    # With 64-bit sums the multiplier has 15 bits, which may cost another step.
    error = float(gains.max()) * held.error + bias_error + result.scale * (sums is DType.INT64)
    return c.inexact(op, y, error)


def _unsigned(value: Value) -> TensorType:
    return quantized(DType.UINT8, value.scale, value.zero_point + 128)


def _with_bias(filter: _Filter, x: Value, shift: float, most: int) -> tuple[_Filter, Array, float]:
    """The bias in units of the sums, and its error.

    Where it would overflow, the channel's weights are too small to matter, and are made coarser.
    """
    units = x.scale * filter.scales.astype(np.float64)
    if filter.bias and not shift and np.allclose(filter.bias.steps, units, rtol=1e-6, atol=0):
        return filter, filter.bias.counts.astype(np.int64), 0.0
    offsets = filter.offsets + shift
    coarser = np.maximum(np.abs(offsets) / units / most, 1)
    if (coarser > 1).any():
        counts = np.rint(filter.rows / coarser[:, None]).astype(np.int32)
        scales = np.minimum(filter.scales * coarser, 1e30).astype(np.float32)
        filter = filter._replace(counts=counts.reshape(filter.counts.shape), scales=scales)
        units = x.scale * scales.astype(np.float64)
    bias = np.rint(offsets / units).clip(1 - 2 * most, 2 * most - 1)
    return filter, bias.astype(np.int64), float(np.abs(bias * units - offsets).max())


def _without_zero_point(
    c: Conversion, x: Value, options: Any, shape: tuple[int, ...], kind: str
) -> tuple[Value, Any]:
    """The stored values as they are. Padding must then be written out, as the old zero point."""
    plain = c.relabelled(x, quantized(DType.INT16, x.scale))
    if not x.zero_point or kind == "FULLY_CONNECTED" or options.padding != "SAME":
        return plain, options
    kernel = shape[2:] if kind == "DEPTHWISE_CONV_2D" else shape[1:3]
    _, strides, dilations = windows.sliding(Op(kind, (), (), options))
    axes = zip(x.shape[1:3], kernel, strides, dilations, strict=True)
    margins = [(0, 0), *(windows.padding("SAME", *axis) for axis in axes), (0, 0)]
    return c.pad(plain, margins, x.zero_point), options._replace(padding="VALID")


def _in_parts(
    c: Conversion, kind: str, options: Any, x: Value, counts: Array
) -> tuple[str, Any, Value, Array]:
    """Weights beyond int8 as a sum of int8 parts, each of which meets its own copy of the input."""
    if kind == "DEPTHWISE_CONV_2D":
        kind, options, counts = (
            "CONV_2D",
            attrs.Conv2DOptions(*options[:5]),
            np.moveaxis(counts, 1, 3),
        )
    number, depth = -(-int(np.abs(counts).max()) // 127), counts.shape[-1]
    parts = [(counts + at) // number for at in range(number)]
    if depth == x.shape[-1]:
        x = c.concatenate([x] * number, len(x.shape) - 1)
    else:
        groups = c.concatenate(
            [c.reshape(x, (*x.shape[:-1], x.shape[-1] // depth, depth))] * number, len(x.shape)
        )
        x = c.reshape(groups, (*x.shape[:-1], x.shape[-1] * number))
    return kind, options, x, np.concatenate(parts, axis=-1)


def _by_channel(scales: Array, zero_point: int, axis: int) -> Quantization:
    listed = scales[:1] if (scales == scales[0]).all() else scales
    return Quantization(
        tuple(listed.tolist()), (zero_point,) * len(listed), axis * (len(listed) > 1)
    )


def _weights(
    c: Conversion, kind: str, stored: Array, scales: Array, zero_point: int, activations: DType
) -> Value:
    axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
    dtype = DType.UINT8 if activations is DType.UINT8 else DType.INT8
    value = c.constant(np.moveaxis(stored, 0, axis), dtype)
    value.type = replace(value.type, quantization=_by_channel(scales, zero_point, axis))
    return value


def _bias(bias: Array, dtype: DType, x: Value, scales: Array) -> Value:
    units = np.minimum(x.scale * scales.astype(np.float64), 1e38).astype(np.float32)
    return constant(f"{x.name}/bias", bias, dtype, _by_channel(units, 0, 0))


RULES = {
    **dict.fromkeys(WEIGHTED, _layer),
    "AVERAGE_POOL_2D": _average_pool,
}
