"""QuantizeLinear and DequantizeLinear, and the QOperator forms as the QDQ that they stand for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npuc.importers.onnx import protos
from npuc.importers.onnx.graph import Graph, quantized
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.constants import dequantized, source_dtype
from npuc.importers.onnx.ops.rules import RULES, rule
from npuc.ir import Array, DType, TensorType, Value
from npuc.ir.shapes import axis_of, require

_STORED = {
    DType.INT8: DType.INT8,
    DType.UINT8: DType.INT8,
    DType.INT16: DType.INT16,
    DType.UINT16: DType.INT16,
}


def _parameters(node: Node, index: int) -> tuple[Array, Array]:
    """The scales at this input, and the zero points that follow them."""
    scales = node.array(index, "scales")
    points = node.array(index + 1, "zero points") if node.optional(index + 1) else np.zeros(1, int)
    require(scales.dtype.kind == "f" and points.dtype.kind in "iu", "has scales of the wrong type")
    importable(
        not np.isinf(scales).any(),
        "with an infinite scale, which a mask of -inf gives: mask with a number such as -30",
    )
    is_sound = scales.size and np.isfinite(scales).all() and points.size in (1, scales.size)
    require(is_sound, "has scales that are missing or not finite")
    return scales, points.astype(np.int64)


def _spread(node: Node, values: Array, shape: Sequence[int], axis: int) -> Array:
    """Scales or zero points, shaped to broadcast against their tensor."""
    if values.size == 1:
        return values.reshape(())
    axis = axis_of(axis, len(shape))
    if (block := node.int("block_size", 0)) > 0:
        blocks = (*shape[:axis], -(-shape[axis] // block), *shape[axis + 1 :])
        require(values.shape == blocks, f"has scales of {list(values.shape)} for {list(shape)}")
        return values.take(np.arange(shape[axis]) // block, axis)
    require(values.size == shape[axis], f"has {values.size} scales on axis {axis} of {list(shape)}")
    return values.reshape(-1, *(1,) * (len(shape) - axis - 1))


def _activation_type(dtype: DType, scales: Array, points: Array) -> TensorType:
    importable(dtype in _STORED, f"of activations in {dtype}")
    is_whole = (scales == scales.flat[0]).all() and (points == points.flat[0]).all()
    importable(is_whole, "with a scale for each channel of an activation")
    scale, point, stored = float(scales.flat[0]), int(points.flat[0]), _STORED[dtype]
    require(scale > 0, f"has the scale {scale}")
    require(dtype.limits[0] <= point <= dtype.limits[1], f"has the zero point {point} in {dtype}")
    return quantized(stored, scale, point + stored.limits[0] - dtype.limits[0])


def _real(graph: Graph, node: Node, value: Value, index: int, axis: int = 1) -> Value:
    """`value` as floats, by the scales at input `index`."""
    scales, points = _parameters(node, index)
    if value.data is None:
        type = _activation_type(source_dtype(graph, value), scales, points)
        return dequantized(graph, value, type)
    require(value.data.dtype.kind in "iu", f"dequantizes {value.dtype}")
    scales, points = (_spread(node, each, value.shape, axis) for each in (scales, points))
    counts = (value.data - points).astype(np.int32)
    return graph.dequantized(np.where(scales < 0, -counts, counts), np.abs(scales))


def _stored(graph: Graph, node: Node, value: Value, index: int, default: DType) -> Value:
    scales, points = _parameters(node, index)
    dtype = node.input(index + 1).dtype if node.optional(index + 1) else default
    require(dtype.numpy.kind in "iu", f"quantizes to {dtype}")
    is_nibble = node.optional(index + 1) in graph.nibbles
    if value.data is not None:
        low, high = (end >> 4 * is_nibble for end in dtype.limits)
        axis = node.int("axis", 1)
        scales, points = (_spread(node, each, value.shape, axis) for each in (scales, points))
        steps = np.nan_to_num(np.rint(value.data / scales).astype(np.float64))
        return graph.constant(np.clip(steps + points, low, high), dtype)
    importable(not is_nibble, "of activations in 4 bits")
    importable(value.dtype is DType.FLOAT32, f"of {value.dtype}")
    result = graph.add("QUANTIZE", (value,), like=_activation_type(dtype, scales, points))
    if result.dtype is not dtype:
        graph.unsigned.add(result)
    return result


@rule("QuantizeLinear")
def _quantize(graph: Graph, node: Node) -> Value:
    code = node.int("output_dtype", 0)
    dtype = protos.dtype_of(code) if code else DType.UINT8
    importable(dtype in _STORED or node.optional(2), f"to {protos.type_name(code)}")
    return _stored(graph, node, node.input(0), 1, dtype or DType.UINT8)


@rule("DequantizeLinear")
def _dequantize(graph: Graph, node: Node) -> Value:
    return _real(graph, node, node.input(0), 1, node.int("axis", 1))


def _triple(graph: Graph, node: Node, index: int, axis: int = 1) -> Value:
    return _real(graph, node, node.input(index), index + 1, axis)


def _as_float(graph: Graph, node: Node, type: str, inputs: Sequence[Value | None]) -> Value:
    result = RULES[type](graph, replace(node, type=type, inputs=inputs))
    assert isinstance(result, Value)
    return result


def _bias(graph: Graph, node: Node, index: int, scale: float) -> Value | None:
    """Its scales are those of the sums, which are the input's times the weights' at input 4."""
    if node.optional(index) is None:
        return None
    counts, steps = node.array(index, "bias"), np.float32(scale) * _parameters(node, 4)[0].ravel()
    fits = counts.dtype == np.int32 and counts.ndim and steps.size in (1, counts.shape[-1])
    require(fits, "has a bias that does not suit its weights")
    return graph.dequantized(counts, steps)


@rule("QLinearConv")
def _convolution(graph: Graph, node: Node) -> Value:
    importable(not node.int("channels_last", 0), "that ONNX Runtime has optimized for one CPU")
    x, weights = _triple(graph, node, 0), _triple(graph, node, 3, axis=0)
    bias = _bias(graph, node, 8, node.scalar(1, "scale"))
    y = _as_float(graph, node, "Conv", (x, weights, bias))
    return _stored(graph, node, y, 6, source_dtype(graph, node.input(0)))


@rule("QGemm")
def _gemm(graph: Graph, node: Node) -> Value:
    a, b = _triple(graph, node, 0), _triple(graph, node, 3, axis=0 if node.int("transB", 0) else 1)
    bias = _bias(graph, node, 6, node.scalar(1, "scale") * node.float("alpha", 1))
    y = _as_float(graph, node, "Gemm", (a, b, bias))
    return _stored(graph, node, y, 7, source_dtype(graph, node.input(0))) if node.optional(7) else y


@rule("QLinearAdd", "QLinearMul", "QLinearMatMul")
def _binary(graph: Graph, node: Node) -> Value:
    operands = _triple(graph, node, 0), _triple(graph, node, 3, axis=-1)
    y = _as_float(graph, node, node.type.removeprefix("QLinear"), operands)
    return _stored(graph, node, y, 6, source_dtype(graph, node.input(0)))


@rule(
    "QLinearAveragePool",
    "QLinearGlobalAveragePool",
    "QLinearLeakyRelu",
    "QLinearReduceMean",
    "QLinearSigmoid",
    "QLinearSoftmax",
)
def _unary(graph: Graph, node: Node) -> Value:
    x = _triple(graph, node, 0)
    is_last = node.int("channels_last", 0) and len(x.shape) > 2
    x = graph.move_axis(x, -1, 1) if is_last else x
    plain = replace(node, opset=node.int("opset", node.opset))
    y = _as_float(graph, plain, node.type.removeprefix("QLinear"), (x,))
    y = graph.move_axis(y, 1, -1) if is_last else y
    return _stored(graph, node, y, 3, source_dtype(graph, node.input(0)))


@rule("QLinearConcat")
def _concatenation(graph: Graph, node: Node) -> Value:
    parts = [_triple(graph, node, index) for index in range(2, len(node.inputs), 3)]
    y = _as_float(graph, node, "Concat", parts)
    return _stored(graph, node, y, 0, source_dtype(graph, node.input(2)))


@rule("QLinearWhere")
def _where(graph: Graph, node: Node) -> Value:
    operands = node.input(0), _triple(graph, node, 1), _triple(graph, node, 4)
    y = _as_float(graph, node, "Where", operands)
    return _stored(graph, node, y, 7, source_dtype(graph, node.input(1)))
