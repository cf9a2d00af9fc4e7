"""What PyTorch writes for indexing, for assigning to a slice, and for triangular masks."""

from __future__ import annotations

import math

import numpy as np

from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.movement import gather
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import Array, DType, Shape, Value
from npuc.ir.shapes import require


def _positions(indices: Array, shape: Shape) -> Array:
    """For each row of `indices`, the element's place in the first axes of `shape`, flattened."""
    fits = indices.dtype.kind == "i" and indices.ndim and 0 < indices.shape[-1] <= len(shape)
    require(fits, f"has indices of {indices.dtype}{list(indices.shape)} into {list(shape)}")
    sizes = np.array(shape[: indices.shape[-1]])
    is_inside = sizes.all() and ((-sizes <= indices) & (indices < sizes)).all()
    require(is_inside, f"has an index outside {list(shape)}")
    return np.asarray(indices % sizes @ (sizes.prod() // sizes.cumprod()))


def _rows(graph: Graph, value: Value, count: int) -> Value:
    return graph.reshape(value, (count, value.type.elements // max(count, 1)))


@rule("GatherND")
def _gather(graph: Graph, node: Node) -> Value:
    x, indices = node.input(0), node.input(1)
    importable(not node.int("batch_dims", 0), "with batch_dims")
    if indices.data is None:
        return graph.add("GATHER_ND", (x, indices))
    positions, depth = _positions(indices.data, x.shape), indices.shape[-1]
    rows = _rows(graph, x, math.prod(x.shape[:depth]))
    picked = gather(graph, rows, 0, positions.ravel().tolist())
    return graph.reshape(picked, positions.shape + x.shape[depth:])


@rule("GatherElements")
def _gather_elements(graph: Graph, node: Node) -> Value:
    x, indices, axis = node.input(0), node.array(1, "indices"), node.axis(0)
    require(indices.ndim == len(x.shape), f"has indices of {list(indices.shape)}")
    graph.reserve([indices.size, indices.ndim], DType.INT64)
    places: list[Array] = [*np.indices(indices.shape)]
    places[axis] = indices
    positions = _positions(np.stack(places, -1), x.shape).ravel().tolist()
    return graph.reshape(
        gather(graph, _rows(graph, x, x.type.elements), 0, positions), indices.shape
    )


@rule("ScatterND")
def _scatter(graph: Graph, node: Node) -> Value:
    """Each element is picked from the tensor or from the updates."""
    importable(node.text("reduction", "none") == "none", "with a reduction")
    x, indices, updates = node.input(0), node.array(1, "indices"), node.input(2)
    importable(not (x.type.quantization or updates.type.quantization), "on stored integers")
    positions = _positions(indices, x.shape)
    outer, inner = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    require(updates.shape == positions.shape + inner, f"has updates of {list(updates.shape)}")
    positions = positions.ravel()
    if not updates.type.elements:
        return x
    graph.reserve(outer, DType.INT64)
    places = np.arange(math.prod(outer)).reshape(outer)
    # Assigning to a slice replaces whole planes of one axis, which takes only a few copies.
    for axis, along in enumerate(np.unravel_index(positions, outer)):
        planes = list(dict.fromkeys(along.tolist()))
        if np.array_equal(places.take(planes, axis).ravel(), positions):
            shape = (*x.shape[:axis], len(planes), *x.shape[axis + 1 :])
            return _replaced(graph, x, axis, planes, graph.reshape(updates, shape))
    rows, new = _rows(graph, x, places.size), _rows(graph, updates, positions.size)
    return graph.reshape(_replaced(graph, rows, 0, positions.tolist(), new), x.shape)


def _replaced(graph: Graph, x: Value, axis: int, planes: list[int], updates: Value) -> Value:
    sources = np.arange(x.shape[axis])
    sources[planes] = x.shape[axis] + np.arange(len(planes))
    return gather(graph, graph.concatenate([x, updates], axis), axis, sources.tolist())


@rule("Trilu")
def _triangle(graph: Graph, node: Node) -> Value:
    x, offset = node.input(0), node.scalar(1, "k") if node.optional(1) else 0
    require(len(x.shape) >= 2, f"needs matrices, not {list(x.shape)}")
    graph.reserve(x.shape[-2:], DType.INT64)
    above = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
    kept = above >= offset if node.int("upper", 1) else above <= offset
    if x.data is not None:
        return graph.array(np.where(kept, x.data, np.zeros((), x.data.dtype)))
    importable(not x.type.quantization, "on stored integers")
    return graph.add("SELECT_V2", (graph.array(kept), x, graph.like(x, 0)), like=x.type)
