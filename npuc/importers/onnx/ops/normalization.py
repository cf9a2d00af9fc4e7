"""Softmax, and the normalizations."""

from __future__ import annotations

import math

import numpy as np

from npuc import limits
from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.integers.normalization import NORMALIZE, Normalization
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.layers import scale_channels
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import Array, DType, Value, attrs
from npuc.ir.shapes import require


def _real(node: Node, least_rank: int = 1) -> Value:
    x = node.input(0)
    importable(x.dtype is DType.FLOAT32, f"on {x.dtype}")
    require(len(x.shape) >= least_rank and x.type.elements, f"has an input of {list(x.shape)}")
    return x


@rule("Softmax", "LogSoftmax")
def _softmax(graph: Graph, node: Node) -> Value:
    x, kind = _real(node), "SOFTMAX" if node.type == "Softmax" else "LOG_SOFTMAX"
    axis = node.axis(-1 if node.opset >= 13 else min(1, len(x.shape) - 1))
    # Before opset 13, all axes from this one on count as one.
    if node.opset < 13 and math.prod(x.shape[axis + 1 :]) > 1:
        rows = graph.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))
        return graph.reshape(graph.add(kind, (rows,)), x.shape)
    y = graph.move_axis(graph.add(kind, (graph.move_axis(x, axis, -1),)), -1, axis)
    if x in graph.images or (axis == 1 and len(x.shape) == 4):
        graph.images.update((x, y))
    return y


def _by_channel(node: Node, index: int, count: int) -> Array:
    data = node.array(index, "parameters")
    require(data.size == count, f"has {data.size} parameters for {count} channels")
    require(np.isfinite(data).all(), "has parameters that are not finite")
    return data.ravel().astype(np.float64)


def _scaled(graph: Graph, x: Value, gains: Array, offsets: Array) -> Value:
    is_finite = np.isfinite(gains.astype(np.float32)).all() and np.isfinite(offsets).all()
    require(is_finite, "divides by a variance that is not positive")
    return scale_channels(graph, x, gains, offsets)


@rule("BatchNormalization")
def _batch(graph: Graph, node: Node) -> Value:
    importable(not node.int("training_mode", 0), "in training mode")
    x = _real(node, 2)
    scale, offset, mean, variance = (_by_channel(node, index, x.shape[1]) for index in range(1, 5))
    gains = scale / np.sqrt(variance + node.float("epsilon", 1e-5))
    return _scaled(graph, x, gains, offset - mean * gains)


def normalized(graph: Graph, x: Value, options: Normalization) -> Value:
    require(0 <= options.epsilon < math.inf, f"has the epsilon {options.epsilon}")
    importable(x.data is None, "of a constant")
    return graph.add(NORMALIZE, (x,), options)


@rule("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization")
def _layer(graph: Graph, node: Node) -> Value:
    x = _real(node)
    axes, centred = tuple(range(node.axis(-1), len(x.shape))), node.type == "LayerNormalization"
    y = normalized(graph, x, Normalization(axes, node.float("epsilon", 1e-5), centred))
    for kind, operand, idle in ("MUL", node.input(1), 1), ("ADD", node.optional(2), 0):
        if operand and (operand.data is None or (operand.data != idle).any()):
            y = graph.add(kind, (y, operand))
    return y


@rule("InstanceNormalization", "GroupNormalization")
def _group(graph: Graph, node: Node) -> Value:
    x = _real(node, 3)
    batch, channels, *rest = x.shape
    groups = node.int("num_groups") if node.type == "GroupNormalization" else channels
    require(groups > 0 and channels % groups == 0, f"has {groups} groups of {channels} channels")
    count = groups if node.opset < 21 else channels
    gains, offsets = (_by_channel(node, index, count).repeat(channels // count) for index in (1, 2))
    split = (
        x if groups == channels else graph.reshape(x, (batch, groups, channels // groups, *rest))
    )
    options = Normalization(tuple(range(2, len(split.shape))), node.float("epsilon", 1e-5), True)
    return _scaled(graph, graph.reshape(normalized(graph, split, options), x.shape), gains, offsets)


@rule("LpNormalization")
def _length(graph: Graph, node: Node) -> Value:
    importable(node.int("p", 2) == 2, "with p other than 2")
    return unit_length(graph, _real(node), (node.axis(-1),))


def unit_length(graph: Graph, x: Value, axes: tuple[int, ...]) -> Value:
    y = normalized(graph, x, Normalization(axes, 1e-30, False))
    return graph.add("MUL", (y, graph.floats(math.prod(x.shape[axis] for axis in axes) ** -0.5)))


@rule("LRN")
def _local_response(graph: Graph, node: Node) -> Value:
    """TFLite Micro has neither this nor POW."""
    x, size = _real(node, 3), node.int("size")
    require(0 < size <= limits.WINDOW, f"has the size {size}")
    columns = graph.reshape(graph.add("MUL", (x, x)), (*x.shape[:2], math.prod(x.shape[2:]), 1))
    columns = graph.padded(columns, [(0, 0), ((size - 1) // 2, size // 2), (0, 0), (0, 0)])
    means = graph.add("AVERAGE_POOL_2D", (columns,), attrs.Pool2DOptions("VALID", 1, 1, size, 1))
    y = graph.add("MUL", (graph.reshape(means, x.shape), graph.floats(node.float("alpha", 1e-4))))
    y = graph.add("LOG", (graph.add("ADD", (y, graph.floats(node.float("bias", 1)))),))
    y = graph.add("EXP", (graph.add("MUL", (y, graph.floats(-node.float("beta", 0.75)))),))
    return graph.add("MUL", (x, y))
