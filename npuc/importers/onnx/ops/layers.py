"""Convolutions and matrix products, and the scaling of channels that folds into them."""

from __future__ import annotations

import numpy as np

from npuc.importers.onnx.graph import FLOAT, Graph, Layer
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.movement import take
from npuc.importers.onnx.ops.rules import rule
from npuc.importers.onnx.ops.windows import Axis, listed, padding_of, window_axes
from npuc.ir import Array, DType, Rewriter, Value, attrs, windows
from npuc.ir.shapes import ranked, require


def _filter(graph: Graph, node: Node) -> Value:
    """The weights, with two axes for the window."""
    weights, rank = node.input(1), len(node.input(0).shape)
    importable(node.input(0).dtype is weights.dtype is DType.FLOAT32, f"on {weights.dtype}")
    require(weights.type.elements, "has an empty filter")
    return graph.reshape(weights, ranked(weights, rank) + (1,) * (4 - rank))


def _bias(graph: Graph, node: Node, channels: int) -> Value:
    return graph.reshape(node.optional(2) or graph.floats(np.zeros(channels)), [channels])


def _noted(graph: Graph, made: Value, result: Value, axis: int) -> Value:
    if made.producer and all(v.data is not None for v in made.producer.operands[1::2]):
        graph.layers[result] = Layer(made.producer, axis)
    return result


@rule("Conv")
def _convolution(graph: Graph, node: Node) -> Value:
    shape, x = node.input(0).shape, graph.to_channels_last(node.input(0), most_rank=5)
    weights, groups = _filter(graph, node), node.int("group", 1)
    require(groups * weights.shape[1] == shape[1], f"has {groups} groups of {weights.shape[1]}")
    *frames, rows, columns = window_axes(node, shape, weights.shape[2 : len(shape)])
    if frames:
        x = _stacked_frames(graph, x, frames[0], groups)
        stacked = weights.shape[0], weights.shape[1] * weights.shape[2], *weights.shape[3:]
        weights = graph.reshape(graph.move_axis(weights, 2, 1), stacked)
    padding, margins = padding_of([rows, columns])
    window = padding, rows.stride, columns.stride, rows.dilation, columns.dilation
    x, bias = graph.padded(x, margins), _bias(graph, node, weights.shape[0])
    if groups == x.shape[3] > 1:
        depthwise = attrs.DepthwiseConv2DOptions(*window, "NONE", weights.shape[0] // groups)
        operands = x, graph.transpose(weights, (1, 2, 3, 0)), bias
        y = graph.add("DEPTHWISE_CONV_2D", operands, depthwise)
    else:
        operands = x, graph.transpose(weights, (0, 2, 3, 1)), bias
        y = graph.add("CONV_2D", operands, attrs.Conv2DOptions(*window))
    whole = graph.reshape(y, (shape[0], frames[0].outputs, *y.shape[1:])) if frames else y
    return _noted(graph, y, graph.to_channels_first(whole, len(shape)), 1)


def _stacked_frames(graph: Graph, x: Value, axis: Axis, groups: int) -> Value:
    """A volume as a batch of images, whose channels hold all the frames that one window reads."""
    batch, count, height, width, depth = x.shape
    require(axis.outputs > 0, "has no room for its window")
    x = graph.reshape(x, (batch, count, height * width, depth))
    x = graph.padded(x, [(0, 0), axis.margins, (0, 0), (0, 0)])
    grouped = batch * axis.outputs, height * width, groups, depth // groups
    taps = [
        graph.reshape(
            take(graph, x, 1, range(at, x.shape[1], axis.stride)[: axis.outputs]), grouped
        )
        for at in range(0, axis.reach, axis.dilation)
    ]
    x = graph.concatenate(taps, 3) if len(taps) > 1 else taps[0]
    return graph.reshape(x, (grouped[0], height, width, depth * axis.kernel))


@rule("ConvTranspose")
def _transposed_convolution(graph: Graph, node: Node) -> Value:
    """The IR's has no groups and no dilation, so the filter gets zeros in their place."""
    shape, x = node.input(0).shape, graph.to_channels_last(node.input(0))
    node.array(1, "weights")
    weights, groups = _filter(graph, node), node.int("group", 1)
    depth, filters = weights.shape[:2]
    require(groups > 0 and depth % groups == 0, f"has {groups} groups for {depth} channels")
    axes = window_axes(node, shape, weights.shape[2 : len(shape)])
    rows, columns = axes
    dense_shape = groups * filters, rows.reach, columns.reach, depth
    graph.reserve(dense_shape, DType.FLOAT32)

    def dense(data: Array) -> Array:
        result = np.zeros(dense_shape, data.dtype)
        taps = result[:, :: rows.dilation, :: columns.dilation]
        for at, part in enumerate(np.split(data, groups)):
            block = taps[at * filters : (at + 1) * filters, :, :, at * len(part) :]
            block[..., : len(part)] = part.transpose(1, 2, 3, 0)
        return result

    crops = _crops(node, axes, len(shape) - 2)
    is_same = all(
        size == axis.size * axis.stride
        and start == windows.padding("SAME", size, axis.reach, axis.stride)[0]
        for axis, (start, size) in zip(axes, crops, strict=True)
    )
    crops = [(0, size) for _, size in crops] if is_same else crops
    sizes = [
        size if is_same else max(_spanned(axis), start + size)
        for axis, (start, size) in zip(axes, crops, strict=True)
    ]
    options = attrs.TransposeConvOptions(
        "SAME" if is_same else "VALID", rows.stride, columns.stride
    )
    operands = (
        graph.constant([shape[0], *sizes, dense_shape[0]]),
        graph.rearranged(weights, dense),
        x,
        _bias(graph, node, dense_shape[0]),
    )
    y = whole = graph.add("TRANSPOSE_CONV", operands, options, FLOAT)
    for at, (start, size) in enumerate(crops, start=1):
        y = y if size == y.shape[at] else graph.slice(y, at, start, size)
    return _noted(graph, whole, graph.to_channels_first(y, len(shape)), 1)


def _spanned(axis: Axis) -> int:
    return (axis.size - 1) * axis.stride + axis.reach


def _crops(node: Node, axes: list[Axis], rank: int) -> list[tuple[int, int]]:
    """Where the result starts within all that the filter reaches, and how long it is."""
    extras = [*listed(node, "output_padding", [0] * rank, 0), 0]
    given, mode = node.ints("output_shape", [])[-rank:], node.text("auto_pad", "NOTSET")
    crops = []
    for at, axis in enumerate(axes):
        whole = _spanned(axis) + extras[at]
        start, size = axis.before, whole - axis.before - axis.after
        if at < len(given) or mode.startswith("SAME"):
            size = given[at] if at < len(given) else min(axis.size * axis.stride, whole)
            spare = max(whole - size, 0)
            start = spare // 2 if mode == "SAME_UPPER" else spare - spare // 2
        require(size > 0 and start + size < _spanned(axis) + axis.stride, f"gives the size {size}")
        crops.append((start, size))
    return crops


def matrix_product(graph: Graph, a: Value, b: Value) -> Value:
    """As numpy's `@`."""
    importable(a.dtype is b.dtype is DType.FLOAT32, f"on {a.dtype} and {b.dtype}")
    require(a.shape and b.shape and a.type.elements and b.type.elements, "has an empty operand")
    if b.data is not None and len(b.shape) == 2:
        operands = a, graph.transpose(b, (1, 0)), graph.floats(np.zeros(b.shape[1]))
        options = attrs.FullyConnectedOptions(keep_num_dims=len(a.shape) != 2)
        require(a.shape[-1] == b.shape[0], f"cannot multiply {list(a.shape)} by {list(b.shape)}")
        y = graph.add("FULLY_CONNECTED", operands, options)
        return _noted(graph, y, y, len(y.shape) - 1)
    if a.data is not None and len(a.shape) == 2 <= len(b.shape) and b.data is None:
        swapped = matrix_product(graph, graph.move_axis(b, -2, -1), graph.transpose(a, (1, 0)))
        return graph.move_axis(swapped, -2, -1)
    if len(b.shape) == 1:
        y = matrix_product(graph, a, graph.reshape(b, (*b.shape, 1)))
        return graph.reshape(y, y.shape[:-1])
    if len(a.shape) == 1:
        y = matrix_product(graph, graph.reshape(a, (1, *a.shape)), b)
        return graph.reshape(y, y.shape[:-2] + y.shape[-1:])
    importable(max(len(a.shape), len(b.shape)) <= 5, "of more than 5 dimensions")
    return graph.add("BATCH_MATMUL", (a, b))


@rule("MatMul")
def _matmul(graph: Graph, node: Node) -> Value:
    return matrix_product(graph, node.input(0), node.input(1))


@rule("Gemm")
def _gemm(graph: Graph, node: Node) -> Value:
    a, b = (
        graph.transpose(node.input(index), (1, 0) if node.int(name, 0) else (0, 1))
        for index, name in enumerate(("transA", "transB"))
    )
    y, addend = matrix_product(graph, a, b), node.optional(2)
    if (alpha := node.float("alpha", 1)) != 1:
        y = arithmetic(graph, "MUL", y, graph.floats(alpha))
    if addend and (beta := node.float("beta", 1)) != 1:
        addend = graph.add("MUL", (addend, graph.floats(beta)))
    return arithmetic(graph, "ADD", y, addend) if addend else y


def arithmetic(graph: Graph, kind: str, a: Value, b: Value) -> Value:
    """ADD, SUB, MUL or DIV. Straight after a layer, one by a constant goes into its weights."""
    x, other = (b, a) if a.data is not None and kind in ("ADD", "MUL") else (a, b)
    if x in graph.layers and x not in graph.shared and other.dtype is DType.FLOAT32:
        operand = _by_channel(graph, other, x, graph.layers[x].axis)
        if operand and (kind != "DIV" or np.all(operand.data)) and _absorb(graph, x, kind, operand):
            return x
    return graph.add(kind, (a, b))


def _by_channel(graph: Graph, value: Value, x: Value, axis: int) -> Value | None:
    """One number for each channel of `x`, if that is all that a constant holds."""
    data, rank = value.data, len(x.shape)
    if data is None or data.ndim > rank or not data.size or not np.isfinite(data).all():
        return None
    if any(a not in (1, b) for a, b in zip(data.shape[::-1], x.shape[::-1], strict=False)):
        return None

    def rows(array: Array) -> Array:
        moved = np.moveaxis(array[(None,) * (rank - array.ndim)], axis, -1)
        return moved.reshape(-1, moved.shape[-1])

    if (rows(data) != rows(data)[0]).any():
        return None
    return graph.rearranged(value, lambda array: np.broadcast_to(rows(array)[0], x.shape[axis]))


def _absorb(graph: Graph, x: Value, kind: str, operand: Value) -> bool:
    op = graph.layers[x].op
    weights, bias = op.input(1), op.operands[-1]
    if weights.data is None or bias.data is None or operand.data is None:
        return False
    taps, offsets = weights.data, bias.data
    if kind == "ADD" and not offsets.any():
        bias = operand
    elif kind in ("ADD", "SUB"):
        bias = graph.add(kind, (bias, operand))
    else:
        gains = operand.data if kind == "MUL" else 1 / operand.data
        bias = graph.floats(offsets * gains)
        if op.kind != "DEPTHWISE_CONV_2D":
            gains = gains.reshape(-1, *(1,) * (len(weights.shape) - 1))
        if exact := graph.exact.get(weights):
            signs = np.sign(gains).astype(np.int32)
            weights = graph.dequantized(exact.counts * signs, exact.steps * np.abs(gains))
        else:
            weights = graph.floats(taps * gains)
    Rewriter(graph.function).set_inputs(op, (op.inputs[0], weights, *op.inputs[2:-1], bias))
    return True


def scale_channels(graph: Graph, x: Value, gains: Array, offsets: Array) -> Value:
    """x * gains + offsets along axis 1. A depthwise filter of one tap holds any gain exactly."""
    column = (-1, *(1,) * (len(x.shape) - 2))
    if x in graph.layers and x not in graph.shared and graph.layers[x].axis == 1:
        x = arithmetic(graph, "MUL", x, graph.floats(gains.reshape(column)))
        return arithmetic(graph, "ADD", x, graph.floats(offsets.reshape(column)))
    shape = x.shape
    image = (
        x
        if len(shape) in (3, 4)
        else graph.reshape(x, (*shape[:2], x.type.elements // (shape[0] * shape[1])))
    )
    taps = gains.reshape(1, 1, 1, -1)
    weights = graph.dequantized(127 * np.sign(taps).astype(np.int32), np.abs(taps) / 127)
    operands = graph.to_channels_last(image), weights, graph.floats(offsets)
    y = graph.add("DEPTHWISE_CONV_2D", operands, attrs.DepthwiseConv2DOptions("VALID"))
    return _noted(graph, y, graph.reshape(graph.to_channels_first(y, len(image.shape)), shape), 1)
