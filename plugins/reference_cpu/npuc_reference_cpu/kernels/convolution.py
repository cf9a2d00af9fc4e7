"""Plain, grouped, depthwise and transposed convolutions."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, Op
from npuc_reference_cpu.checks import require
from npuc_reference_cpu.kernels.common import Kernels
from npuc_reference_cpu.kernels.products import Layer, layer
from npuc_reference_cpu.kernels.windows import taps
from npuc_reference_cpu.parameters.windows import window_axes


def conv_2d(op: Op, x: Array, weights: Array, bias: Array | None = None) -> Array:
    conv = layer(op, op.input(0), x, weights, op.optional(2))
    rows, columns = window_axes(op)
    filters, height, width, depth = weights.shape
    require(op, 0 < depth <= x.shape[3], f"{x.shape[3]} channels for filters of depth {depth}")
    groups = x.shape[3] // depth
    # Groups lead, so that they are the batch of each matrix product.
    source = np.moveaxis(conv.source.reshape(*x.shape[:3], groups, depth), 3, 0)
    kernel = conv.weights.reshape(groups, -1, height, width, depth).transpose(2, 3, 0, 4, 1)
    sums = conv.zeros(groups, len(x), rows.windows, columns.windows, filters // groups)
    for row, column in taps(rows, columns):
        patch = source[:, :, row.elements, column.elements]
        total = sums[:, :, row.windows, column.windows]
        _add_tap(conv, total, patch, kernel[row.tap, column.tap])
    return conv.finish(np.moveaxis(sums, 0, 3).reshape(op.output.shape), bias)


def _add_tap(conv: Layer, total: Array, patch: Array, kernel: Array) -> None:
    """Add [group, ..., depth] times [group, depth, filter] as one product for each group."""
    flat = total.reshape(len(total), -1, total.shape[-1])
    conv.add_matmul(flat, patch.reshape(len(patch), -1, patch.shape[-1]), kernel)
    total[...] = flat.reshape(total.shape)


def depthwise_conv_2d(op: Op, x: Array, weights: Array, bias: Array | None = None) -> Array:
    conv = layer(op, op.input(0), x, weights, op.optional(2))
    rows, columns = window_axes(op)
    channels = weights.shape[3]
    require(op, 0 < x.shape[3] <= channels, f"{x.shape[3]} channels for {channels} filters")
    source = np.repeat(conv.source, channels // x.shape[3], axis=3)
    sums = conv.zeros(*op.output.shape)
    for row, column in taps(rows, columns):
        patch = source[:, row.elements, column.elements]
        sums[:, row.windows, column.windows] += patch * conv.weights[0, row.tap, column.tap]
    return conv.finish(sums, bias)


def transpose_conv(
    op: Op, _shape: Array, weights: Array, x: Array, bias: Array | None = None
) -> Array:
    """As in TFLite Micro, the output's own shape counts, not the operand that repeats it."""
    conv = layer(op, op.input(2), x, weights, op.optional(3))
    sums = conv.zeros(*op.output.shape)
    # The last tap first: that is the order in which input elements reach one output element.
    for row, column in reversed(list(taps(*window_axes(op)))):
        patch = conv.source[None, :, row.windows, column.windows]
        total = sums[None, :, row.elements, column.elements]
        _add_tap(conv, total, patch, conv.weights[:, row.tap, column.tap].T[None])
    return conv.finish(sums, bias)


KERNELS: Kernels = {
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "TRANSPOSE_CONV": transpose_conv,
}
