"""Gives the inputs and outputs the source's types and names, and on request another layout."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from npuc.importers.onnx.graph import Graph, quantized
from npuc.ir import DType, Function, Op, Rewriter, TensorType, Value, attrs, constant
from npuc.tflite.faults import UnsupportedError

# After these, an axis may no longer mean what it did.
_MIXING = ("TRANSPOSE", "RESHAPE", "FULLY_CONNECTED", "BATCH_MATMUL")


def channels_first(graph: Graph) -> set[Value]:
    """The inputs and outputs that are joined to an image by operators that keep the axes.

    The input of a model that was converted from TensorFlow is not: a Transpose lies between.
    """
    neighbours: defaultdict[Value, list[Value]] = defaultdict(list)
    for op in graph.function.ops:
        for value in op.operands:
            same_rank = len(value.shape) == len(op.output.shape)
            is_copy = op.kind == "RESHAPE" and value.shape == op.output.shape
            if value.data is None and same_rank and (is_copy or op.kind not in _MIXING):
                neighbours[value].append(op.output)
                neighbours[op.output].append(value)
    reached, pending = set(graph.images), list(graph.images)
    while pending:
        found = [value for value in neighbours[pending.pop()] if value not in reached]
        reached.update(found)
        pending += found
    return reached.intersection([*graph.function.params, *graph.function.results])


def adapt(function: Function, graph: Graph, moved: Collection[Value]) -> None:
    """`function` is the integer form of `graph`. The edges in `moved` get their channels last."""
    source = graph.function
    with Rewriter(function) as rw:
        first = function.ops[0] if function.ops else None
        for at, original in enumerate(source.params):
            value = function.params[at]
            if original in graph.unsigned:
                outer = _beside(value, _unsigned(value))
                value = rw.insert(Op("QUANTIZE", (outer,), (value,)), before=first).input(0)
                first = function.params[at].producer
            if original in moved:
                outer = _beside(value, _permuted(value, _to_last(value)))
                first = rw.insert(_transpose(outer, _to_first(value), value), before=first)
                value = outer
            function.params[at] = value
        taken, results = set(function.params), []
        for original, value in zip(source.results, function.results, strict=True):
            if original in moved:
                outer = _beside(value, _permuted(value, _to_last(value)))
                value = rw.insert(_transpose(value, _to_last(value), outer)).output
            if original in graph.unsigned:
                outer = _beside(value, _unsigned(value))
                value = rw.insert(Op("QUANTIZE", (value,), (outer,))).output
            if value in taken or value.data is not None:
                shape = constant(f"{original.name}/shape", value.shape, DType.INT32)
                copy = Op(
                    "RESHAPE", (value, shape), (Value("", value.type),), attrs.ReshapeOptions()
                )
                value = rw.insert(copy).output
            value.name = original.name
            taken.add(value)
            results.append(value)
        rw.set_results(results)


def _beside(value: Value, type: TensorType) -> Value:
    """A tensor that takes over the name of `value`."""
    outer = Value(value.name, type)
    value.name += "/q/inner"
    return outer


def _unsigned(value: Value) -> TensorType:
    if value.dtype is not DType.INT8:
        raise UnsupportedError(f"its input or output {value.name!r} is of uint16")
    return replace(quantized(DType.UINT8, value.scale, value.zero_point + 128), shape=value.shape)


def _to_last(value: Value) -> list[int]:
    return [0, *range(2, len(value.shape)), 1]


def _to_first(value: Value) -> list[int]:
    last = len(value.shape) - 1
    return [0, last, *range(1, last)]


def _permuted(value: Value, order: list[int]) -> TensorType:
    return replace(value.type, shape=tuple(value.shape[axis] for axis in order))


def _transpose(source: Value, order: list[int], result: Value) -> Op:
    return Op(
        "TRANSPOSE", (source, constant(f"{result.name}/order", order, DType.INT32)), (result,)
    )
