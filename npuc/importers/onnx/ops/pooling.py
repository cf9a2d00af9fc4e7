"""Pools."""

from __future__ import annotations

import math

import numpy as np

from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.rules import rule
from npuc.importers.onnx.ops.windows import Axis, padding_of, window_axes
from npuc.ir import Array, DType, Value, attrs
from npuc.ir.shapes import require


@rule("GlobalAveragePool", "GlobalMaxPool")
def _global(graph: Graph, node: Node) -> Value:
    x = node.input(0)
    require(len(x.shape) >= 3, f"needs an image, not {list(x.shape)}")
    kind = "MEAN" if node.type == "GlobalAveragePool" else "REDUCE_MAX"
    if len(x.shape) > 4:
        return graph.reduce(kind, x, range(2, len(x.shape)))
    return graph.to_channels_first(
        graph.reduce(kind, graph.to_channels_last(x), (1, 2)), len(x.shape)
    )


def _rounded_up(axis: Axis) -> Axis:
    """With room for a last, partial window, unless that would start in the padding."""
    missing = (axis.reach - axis.before - axis.size - axis.after) % axis.stride
    longer = axis._replace(after=axis.after + missing)
    return longer if (longer.outputs - 1) * axis.stride < axis.before + axis.size else axis


def _covered(axis: Axis, first: int, end: int) -> Array:
    """How many positions from `first` to `end` each window has."""
    starts = np.arange(axis.outputs) * axis.stride - axis.before
    return np.asarray(np.minimum(starts + axis.kernel, end) - np.maximum(starts, first))


@rule("MaxPool", "AveragePool")
def _pool(graph: Graph, node: Node) -> Value:
    shape, x = node.input(0).shape, graph.to_channels_last(node.input(0), most_rank=5)
    axes = window_axes(node, shape, node.ints("kernel_shape"))
    if len(axes) == 2:
        return graph.to_channels_first(_pooled(graph, node, x, axes), len(shape))
    # A volume is pooled frame by frame, and then across the frames.
    batch, depth, count = shape[:3]
    y = _pooled(graph, node, graph.reshape(x, (batch * count, *x.shape[2:])), axes[1:])
    height, width = y.shape[1:3]
    y = graph.reshape(y, (batch, count, height * width, depth))
    y = _pooled(graph, node, y, [axes[0], Axis(height * width, 1, 1, 1, 0, 0)])
    return graph.to_channels_first(graph.reshape(y, (*y.shape[:2], height, width, depth)), 5)


def _pooled(graph: Graph, node: Node, x: Value, declared: list[Axis]) -> Value:
    if all(axis == (axis.size, 1, 1, 1, 0, 0) for axis in declared):
        return x
    importable(all(axis.reach == axis.kernel for axis in declared), "with dilations")
    require(all(max(a.before, a.after) < a.kernel for a in declared), "pads more than its window")
    rows, columns = axes = (
        list(map(_rounded_up, declared)) if node.int("ceil_mode", 0) else declared
    )
    padding, margins = padding_of(axes)
    options = attrs.Pool2DOptions(padding, rows.stride, columns.stride, rows.kernel, columns.kernel)
    if node.type == "MaxPool":
        return graph.add("MAX_POOL_2D", (graph.padded(x, margins, -math.inf),), options)
    importable(x.dtype is DType.FLOAT32, f"on {x.dtype}")
    counts_padding = node.int("count_include_pad", 0)
    if padding == "SAME" and not counts_padding:
        return graph.add("AVERAGE_POOL_2D", (x,), options)
    x = graph.padded(x, [(0, 0), rows.margins, columns.margins, (0, 0)])
    y = graph.add("AVERAGE_POOL_2D", (x,), options._replace(padding="VALID"))
    # That divides by the whole window, where ONNX may count fewer at the borders.
    counted = [
        _covered(axis, -given.before, given.size + given.after)
        if counts_padding
        else _covered(axis, 0, given.size)
        for axis, given in zip(axes, declared, strict=True)
    ]
    gains = rows.kernel * columns.kernel / np.outer(*counted)
    if (gains != 1).any():
        y = graph.add("MUL", (y, graph.floats(gains[None, :, :, None])))
    return y
