"""Constants, shapes and casts: most of what an exporter leaves behind. Shapes are all known."""

from __future__ import annotations

import math

import numpy as np

from npuc.importers.onnx import protos
from npuc.importers.onnx.graph import FLOAT, Graph, quantized
from npuc.importers.onnx.nodes import Node, NotImportableError, importable
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import DType, TensorType, Value
from npuc.ir.shapes import require

_NARROW = (DType.INT8, DType.INT16)


def _tensor(graph: Graph, node: Node) -> Value:
    value = graph.from_file(node.tensor("value"))
    if value is None:
        raise NotImportableError(f"of {protos.type_name(node.tensor('value').data_type)}")
    return value


@rule("Constant")
def _constant(graph: Graph, node: Node) -> Value:
    match list(node.attributes):
        case ["value"]:
            return _tensor(graph, node)
        case ["value_float" | "value_floats" as name]:
            return graph.floats(node.floats(name) if name[-1] == "s" else node.float(name))
        case ["value_int" | "value_ints" as name]:
            values = node.ints(name) if name[-1] == "s" else node.int(name)
            return graph.constant(values, DType.INT64)
    raise NotImportableError("that is sparse or text")


@rule("ConstantOfShape")
def _filled(graph: Graph, node: Node) -> Value:
    fill = _tensor(graph, node) if "value" in node.attributes else graph.floats(0)
    require(fill.type.elements == 1, f"has {fill.type.elements} values to fill with")
    shape = node.needed(0, "shape")
    graph.reserve(shape, fill.dtype)
    return graph.rearranged(fill, lambda data: np.full(shape, data.item(), data.dtype))


@rule("Range")
def _range(graph: Graph, node: Node) -> Value:
    start, limit, delta = (node.scalar(index, "bounds") for index in range(3))
    require(delta and math.isfinite(limit - start + delta), f"has the step {delta} to {limit}")
    count = max(math.ceil((limit - start) / delta), 0)
    graph.reserve([count], DType.INT64)
    return graph.constant(start + np.arange(count) * delta, node.input(0).dtype)


@rule("Shape")
def _shape(graph: Graph, node: Node) -> Value:
    shape = node.input(0).shape
    return graph.constant(shape[node.int("start", 0) : node.int("end", len(shape))], DType.INT64)


@rule("Size")
def _size(graph: Graph, node: Node) -> Value:
    return graph.constant(node.input(0).type.elements, DType.INT64)


@rule("Identity", "Dropout")
def _identity(graph: Graph, node: Node) -> Value:
    return node.input(0)


@rule("Cast", "CastLike")
def _cast(graph: Graph, node: Node) -> Value:
    """Floats of every width are computed in single precision."""
    value = node.input(0)
    if node.type == "Cast":
        dtype = protos.dtype_of(node.int("to"))
        if dtype is None:
            raise NotImportableError(f"to {protos.type_name(node.int('to'))}")
    else:
        dtype = source_dtype(graph, node.input(1))
    dtype = DType.FLOAT32 if dtype.numpy.kind == "f" else dtype
    if dtype is source_dtype(graph, value):
        return value
    if value.data is not None:
        return graph.array(value.data.astype(dtype.numpy))
    if value.dtype in _NARROW:
        shift = value.dtype.limits[0] if value in graph.unsigned else 0
        value = dequantized(graph, value, quantized(value.dtype, 1, shift))
    if dtype in (DType.INT8, DType.UINT8):
        # The cast drops the fraction, and ONNX leaves open what happens out of range.
        whole = graph.add("CAST", (value,), like=TensorType((), DType.INT32))
        stored = quantized(DType.INT8, 1, -128 if dtype is DType.UINT8 else 0)
        value = graph.add("QUANTIZE", (graph.add("CAST", (whole,), like=FLOAT),), like=stored)
        graph.unsigned.update([value] if dtype is DType.UINT8 else [])
        return value
    importable(dtype in (DType.FLOAT32, DType.INT32, DType.INT64, DType.BOOL), f"to {dtype}")
    return (
        value if value.dtype is dtype else graph.add("CAST", (value,), like=TensorType((), dtype))
    )


def source_dtype(graph: Graph, value: Value) -> DType:
    """The type that the file gives a tensor."""
    return DType(f"u{value.dtype}") if value in graph.unsigned else value.dtype


def dequantized(graph: Graph, value: Value, type: TensorType) -> Value:
    """An ONNX tensor has no scale of its own: each reader says what its integers mean."""
    if value.type.quantization != type.quantization:
        shaped = TensorType(value.shape, type.dtype, type.quantization)
        value = graph.add("RESHAPE", (value, graph.constant(value.shape)), like=shaped)
    return graph.add("DEQUANTIZE", (value,), like=FLOAT)
