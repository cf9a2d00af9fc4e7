"""Convolutions: plain, grouped, depthwise and transposed."""

from __future__ import annotations

import itertools

import numpy as np

from npuc.ir import Array, DType, Op, Value, attrs
from npuc.ir.windows import padding, sliding
from npuc_ethosu.arch import BRICK_DEPTH, Limits
from npuc_ethosu.ir.program import Operation, Upscale, Weights, Window
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns import weights as parameters
from npuc_ethosu.lower.patterns.weights import with_values
from npuc_ethosu.lower.patterns.window_1d import Window1D, operator_windows
from npuc_ethosu.lower.patterns.windows import (
    WINDOW_SIZE,
    Filter,
    apply_filter,
    read_through_padding,
    slide,
)
from npuc_ethosu.lower.rules import SHAPES, Lowering, Rule, require_one_type, require_rank
from npuc_ethosu.lower.scaling import fused_clamp
from npuc_ethosu.lower.strided import Strided, batch_and_depth, height_and_width

SYMMETRIC = Rule(
    "int16-zero-point",
    "the pair of int16 zero points",
    "(0, 0), since TFLite ignores them",
    "quantize int16 activations symmetrically",
)


def _filter(op: Op, limits: Limits, source: Value, values: Array, bias: Value | None) -> Filter:
    """The arithmetic of a convolution whose weights, input 1, are `values`."""
    require_one_type(source, op.output)
    channels = len(values)
    SHAPES.require(op.output.shape[-1] == channels, list(op.output.shape))
    reals = parameters.product_scales(source, op.input(1), channels)
    zero_points = source.zero_point, op.output.zero_point
    SYMMETRIC.require(source.dtype is not DType.INT16 or not any(zero_points), zero_points)
    declared = op.attrs_as(attrs.Conv2DOptions).quantized_bias_type if op.kind == "CONV_2D" else ""
    wide = parameters.sums_in_64_bits(source, bias, declared)
    weights, rounding = parameters.build_weights(
        limits, values, bias, reals / op.output.scale, wide=wide
    )
    return Filter(Operation.CONV, fused_clamp(op), weights, rounding=rounding)


def _convolution(op: Op, b: Builder) -> None:
    value, (action, windows) = op.input(0), b.remembered(op, _filter_and_windows)
    convolve(b, action, value, value.zero_point, b.write(op.output), list(windows))


def _filter_and_windows(op: Op, limits: Limits) -> tuple[Filter, list[Window1D]]:
    value = op.input(0)
    require_rank(4, op.input(1))
    values = parameters.centered_weights(op.input(1), value, symmetric=True)
    if op.kind == "DEPTHWISE_CONV_2D":
        SHAPES.require(len(values) == 1, list(values.shape))
        values = values.transpose(3, 1, 2, 0)
    channels, height, width, group_depth = values.shape
    windows = operator_windows(op, height, width)
    groups, leftover = divmod(value.shape[3], group_depth)
    SHAPES.require(not leftover and channels % groups == 0, list(value.shape))
    return _filter(op, limits, value, values, op.optional(2)), windows


def convolve(
    b: Builder,
    action: Filter,
    value: Value,
    zero_point: int,
    target: Strided,
    windows: list[Window1D],
) -> None:
    """Weights with fewer input channels than `value` has make it a grouped convolution."""
    assert action.weights
    channels, _, _, group_depth = action.weights.values.shape
    groups = value.shape[3] // group_depth
    source, windows = read_through_padding(b, value, windows, zero_point)
    if group_depth == 1 and groups == channels:
        slide(b, action._replace(operation=Operation.DEPTHWISE), source, target, windows)
    elif groups == 1:
        slide(b, action, source, target, windows)
    else:
        _grouped(b, action, source, target, windows)


def _grouped(
    b: Builder, action: Filter, source: Strided, target: Strided, windows: list[Window1D]
) -> None:
    """The MAC array takes many input channels at once, so thin groups share a kernel."""
    assert action.weights
    channels, _, _, group_depth = action.weights.values.shape
    groups = source.shape[3] // group_depth
    group_channels = channels // groups
    together = max(1, BRICK_DEPTH // group_depth)
    for first in range(0, groups, together):
        count = min(together, groups - first)
        outputs = slice(first * group_channels, (first + count) * group_channels)
        part = action._replace(weights=_block_diagonal(action.weights, outputs, count))
        ifm = source.cut(3, first * group_depth, count * group_depth)
        slide(b, part, ifm, target.cut(3, outputs.start, count * group_channels), windows)


def _block_diagonal(weights: Weights, outputs: slice, groups: int) -> Weights:
    values = weights.values[outputs]
    channels, height, width, depth = values.shape
    spread = np.zeros((channels, height, width, groups, depth), np.int16)
    channel = np.arange(channels)
    spread[channel, :, :, channel // (channels // groups)] = values
    return with_values(weights, spread.reshape(channels, height, width, -1), outputs)


def _transposed(op: Op, b: Builder) -> None:
    """Input 0 only repeats the output's shape, and TFLite Micro does not read it."""
    value, (mode, strides, _) = op.input(2), sliding(op)
    require_rank(4, op.input(1), value, op.output)
    values = parameters.centered_weights(op.input(1), value, symmetric=True)
    consistent = (
        batch_and_depth(value.shape) == (op.output.shape[0], values.shape[3]) and min(strides) > 0
    )
    SHAPES.require(consistent, list(value.shape))
    action = _filter(op, b.limits, value, values, op.optional(3))
    pads = [
        padding(mode, *axis)[0]
        for axis in zip(
            height_and_width(op.output.shape), height_and_width(values.shape), strides, strict=True
        )
    ]
    spread(b, action, b.read(value), b.write(op.output), pads, strides)


def spread(
    b: Builder,
    action: Filter,
    source: Strided,
    target: Strided,
    pads: list[int],
    strides: tuple[int, int],
) -> None:
    """A transposed convolution. `pads` are the outputs that are left off before each axis."""
    assert action.weights
    doubles = strides == (2, 2) and height_and_width(target.shape) == (
        2 * source.shape[1],
        2 * source.shape[2],
    )
    sizes = height_and_width(action.weights.values.shape)
    doubles &= all(0 <= pad < size for pad, size in zip(pads, sizes, strict=True))
    fits = max(*source.shape[1:], *target.shape[1:]) <= b.limits.max_extent
    if (
        b.for_size
        and doubles
        and fits
        and min(sizes) > 1
        and max(sizes) <= b.limits.max_upscaled_window
    ):
        _transposed_by_upscaling(b, action, source, target, pads)
    else:
        _transposed_by_phases(b, action, source, target, pads, strides)


def _transposed_by_upscaling(
    b: Builder, action: Filter, source: Strided, target: Strided, pads: list[int]
) -> None:
    """One kernel that writes whole rows, though three weights in four meet inserted zeros."""
    assert action.weights
    mirrored = action.weights.values[:, ::-1, ::-1]
    _, height, width, _ = mirrored.shape
    top, left = height - 1 - pads[0], width - 1 - pads[1]
    window = Window(height, width, pad_top=top, pad_left=left, upscale=Upscale.ZEROS)
    action = action._replace(weights=with_values(action.weights, mirrored))
    for batch in range(target.shape[0]):
        apply_filter(b, action, source.pick(0, batch), target.pick(0, batch), window)


def _transposed_by_phases(
    b: Builder,
    action: Filter,
    source: Strided,
    target: Strided,
    pads: list[int],
    strides: tuple[int, int],
) -> None:
    """Outputs one stride apart use the same weights, so each such set is a plain convolution."""
    assert action.weights
    phases = [
        range(min(pair)) for pair in zip(strides, height_and_width(target.shape), strict=True)
    ]
    for corner in itertools.product(*phases):
        values, ofm, windows = action.weights.values, target, []
        for axis, (phase, stride, pad) in enumerate(zip(corner, strides, pads, strict=True), 1):
            last_input, first_weight = divmod(phase + pad, stride)
            used = range(first_weight, values.shape[axis], stride)[::-1]
            if used:
                values = values.take(used, axis)
                windows.append(Window1D(len(used), pad=len(used) - 1 - last_input))
            else:  # no input reaches these outputs, which hold the bias alone
                values = np.zeros_like(values.take([0], axis))
                windows.append(Window1D())
            ofm = ofm.cut(axis, phase, len(range(phase, target.shape[axis], stride)), stride)
        slide(b, action._replace(weights=with_values(action.weights, values)), source, ofm, windows)


_RULES = (*parameters.RULES, SYMMETRIC, WINDOW_SIZE)

LOWERINGS = (
    Lowering(
        ("CONV_2D", "DEPTHWISE_CONV_2D"),
        _convolution,
        "One operation for each batch. Groups and depth multipliers take one for every 16 input"
        " channels, and dilations above 2 take several. A stride above 3 first gathers blocks"
        " of pixels.",
        _RULES,
    ),
    Lowering(
        ("TRANSPOSE_CONV",),
        _transposed,
        "Any stride: one convolution for each position within a stride.",
        _RULES,
        operand=2,
    ),
)
