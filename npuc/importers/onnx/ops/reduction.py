"""Reductions, and operators that rank elements."""

from __future__ import annotations

from npuc.importers.onnx.graph import Graph, top_k
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.movement import distinct_axes
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import DType, TensorType, Value, attrs
from npuc.ir.shapes import axis_of, require

# What is applied to each element, the reduction itself, and what is applied to its result.
_REDUCTIONS = {
    "ReduceL1": ("ABS", "SUM", None),
    "ReduceL2": ("MUL", "SUM", "SQRT"),
    "ReduceLogSum": (None, "SUM", "LOG"),
    "ReduceMax": (None, "REDUCE_MAX", None),
    "ReduceMean": (None, "MEAN", None),
    "ReduceMin": (None, "REDUCE_MIN", None),
    "ReduceProd": (None, "REDUCE_PROD", None),
    "ReduceSum": (None, "SUM", None),
    "ReduceSumSquare": ("MUL", "SUM", None),
}


@rule(*_REDUCTIONS)
def _reduction(graph: Graph, node: Node) -> Value:
    x, axes = node.input(0), node.indices(1, "axes")
    before, kind, after = _REDUCTIONS[node.type]
    is_picking = kind in ("REDUCE_MAX", "REDUCE_MIN")
    importable(is_picking or x.dtype.size_bytes >= 4, f"on {x.dtype}")
    if not axes and node.int("noop_with_empty_axes", 0):
        return x
    axes = distinct_axes(axes or list(range(len(x.shape))), len(x.shape))
    y = graph.add(before, (x, x) if before == "MUL" else (x,)) if before else x
    y = graph.reduce(kind, y, axes)
    y = graph.add(after, (y,)) if after else y
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    return y if node.int("keepdims", 1) else graph.reshape(y, kept)


@rule("ArgMax", "ArgMin")
def _position(graph: Graph, node: Node) -> Value:
    importable(not node.int("select_last_index", 0), "with select_last_index")
    x, axis = node.input(0), node.axis(0)
    # With its axis last, the operator needs no transpose after a convolution.
    kept = (*x.shape[:axis], *(1,) * bool(node.int("keepdims", 1)), *x.shape[axis + 1 :])
    rows = graph.reshape(graph.move_axis(x, axis, -1), (*kept, x.shape[axis]))
    kind, options = "ARG_MAX" if node.type == "ArgMax" else "ARG_MIN", attrs.ArgMaxOptions("INT64")
    return graph.add(
        kind, (rows, graph.constant([len(kept)])), options, TensorType((), DType.INT64)
    )


@rule("TopK")
def _top(graph: Graph, node: Node) -> list[Value]:
    importable(node.int("largest", 1), "of the smallest elements")
    axis = node.axis(-1)
    x = graph.move_axis(node.input(0), axis, -1)
    count = int(node.scalar(1, "k") if node.optional(1) else node.int("k"))
    require(0 < count <= x.shape[-1], f"takes {count} of {x.shape[-1]} elements")
    importable(x.data is None, "of a constant")
    values, positions = top_k(graph, x, count)
    positions = graph.add("CAST", (positions,), like=TensorType((), DType.INT64))
    return [graph.move_axis(each, -1, axis) for each in (values, positions)]


@rule("CumSum")
def _running_sum(graph: Graph, node: Node) -> Value:
    x = node.input(0)
    importable(x.dtype.size_bytes >= 4, f"on {x.dtype}")
    axis = axis_of(int(node.scalar(1, "axis")), len(x.shape))
    options = attrs.CumsumOptions(bool(node.int("exclusive", 0)), bool(node.int("reverse", 0)))
    return graph.add("CUMSUM", (x, graph.constant(axis)), options)
