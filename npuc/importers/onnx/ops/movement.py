"""Operators that only move elements about. They take floats and stored integers alike."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import accumulate

import numpy as np

from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import DType, Value, attrs
from npuc.ir.checks import check_size
from npuc.ir.shapes import axis_of, broadcast_shapes, ranked, require


def distinct_axes(axes: list[int], rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in axes]
    require(len(set(found)) == len(found), f"has the axes {axes}")
    return found


@rule("Reshape")
def _reshape(graph: Graph, node: Node) -> Value:
    x, sizes = node.input(0), node.needed(1, "shape")
    if not node.int("allowzero", 0):
        sizes = [n or (x.shape[at] if at < len(x.shape) else 0) for at, n in enumerate(sizes)]
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = x.type.elements // max(-math.prod(sizes), 1)
    fits = math.prod(sizes) == x.type.elements
    require(fits, f"cannot give the shape {sizes} to {list(x.shape)}")
    return graph.reshape(x, sizes)


@rule("Flatten")
def _flatten(graph: Graph, node: Node) -> Value:
    x, axis = node.input(0), node.int("axis", 1)
    return graph.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@rule("Squeeze")
def _squeeze(graph: Graph, node: Node) -> Value:
    x, axes = node.input(0), node.indices(1, "axes")
    ones = [at for at, size in enumerate(x.shape) if size == 1]
    dropped = distinct_axes(axes, len(x.shape)) if axes else ones
    return graph.reshape(x, [size for at, size in enumerate(x.shape) if at not in dropped])


@rule("Unsqueeze")
def _unsqueeze(graph: Graph, node: Node) -> Value:
    shape, axes = list(node.input(0).shape), node.needed(1, "axes")
    for axis in sorted(distinct_axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return graph.reshape(node.input(0), shape)


@rule("Transpose")
def _transpose(graph: Graph, node: Node) -> Value:
    x = node.input(0)
    return graph.transpose(x, node.ints("perm", range(len(x.shape))[::-1]))


@rule("Concat")
def _concatenate(graph: Graph, node: Node) -> Value:
    parts = [part for part in node.operands if part.type.elements] or node.operands[:1]
    axis = node.axis()
    if like := next((part for part in parts if part.type.quantization), None):
        # Stored integers are joined as they are, whatever their scales.
        parts = [graph.like(like, p.data) if p.data is not None else p for p in parts]
        parts = [
            part
            if part.type.quantization == like.type.quantization
            else graph.add(
                "RESHAPE",
                (part, graph.constant(part.shape)),
                like=replace(like.type, shape=part.shape),
            )
            for part in parts
        ]
    return graph.concatenate(parts, axis) if len(parts) > 1 else parts[0]


def take(graph: Graph, x: Value, axis: int, positions: range) -> Value:
    if positions == range(x.shape[axis]):
        return x
    if not positions:
        return graph.constant(np.zeros((*x.shape[:axis], 0, *x.shape[axis + 1 :])), x.dtype)
    step = abs(positions.step) if len(positions) > 1 else 1
    x = graph.slice(x, axis, min(positions[0], positions[-1]), len(positions), step)
    is_reversed = positions[0] > positions[-1]
    return graph.add("REVERSE_V2", (x, graph.constant([axis]))) if is_reversed else x


@rule("Slice")
def _slice(graph: Graph, node: Node) -> Value:
    x, starts, ends = node.input(0), node.needed(1, "starts"), node.needed(2, "ends")
    axes = distinct_axes(node.indices(3, "axes") or list(range(len(starts))), len(x.shape))
    steps = node.indices(4, "steps") or [1] * len(starts)
    fits = len(starts) == len(ends) == len(axes) == len(steps) and all(steps)
    require(fits, f"has the starts {starts}, the ends {ends} and the steps {steps}")
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        x = take(graph, x, axis, range(x.shape[axis])[max(start, -x.shape[axis]) : end : step])
    return x


@rule("Split")
def _split(graph: Graph, node: Node) -> list[Value]:
    x, axis, count = node.input(0), node.axis(0), len(node.outputs)
    length = x.shape[axis]
    each = -(-length // count)
    sizes = node.indices(1, "split") or [each] * (count - 1) + [length - each * (count - 1)]
    fits = len(sizes) == count and sum(sizes) == length and min(sizes) >= 0
    require(fits, f"cannot split {length} into {sizes}")
    bounds = zip(sizes, accumulate(sizes), strict=True)
    return [take(graph, x, axis, range(end - size, end)) for size, end in bounds]


@rule("Gather")
def _gather(graph: Graph, node: Node) -> Value:
    x, indices, axis = node.input(0), node.input(1), node.axis(0)
    require(indices.dtype in (DType.INT32, DType.INT64), f"has {indices.dtype} indices")
    if indices.data is None:
        if x.data is not None and x.dtype in (DType.INT8, DType.UINT8):
            x = graph.stored_constant(x)
        y = graph.add("GATHER", (x, indices), attrs.GatherOptions(axis))
        graph.unsigned.update([y] if x in graph.unsigned else [])
        return y
    length, positions = x.shape[axis], indices.data.ravel()
    require(((-length <= positions) & (positions < length)).all(), f"has an index outside {length}")
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    return graph.reshape(gather(graph, x, axis, (positions % max(length, 1)).tolist()), shape)


def gather(graph: Graph, x: Value, axis: int, positions: list[int]) -> Value:
    """A slice, if the positions are evenly spaced."""
    step = positions[1] - positions[0] if len(positions) > 1 else 1
    first = positions[0] if positions else 0
    run = range(first, first + len(positions) * (step or 1), step or 1)
    if positions == list(run):
        return take(graph, x, axis, run)
    return graph.add("GATHER", (x, graph.constant(positions)), attrs.GatherOptions(axis))


@rule("Pad")
def _pad(graph: Graph, node: Node) -> Value:
    x, pads, mode = node.input(0), node.needed(1, "pads"), node.text("mode", "constant")
    rank = len(x.shape)
    axes = distinct_axes(node.indices(3, "axes") or list(range(rank)), rank)
    require(len(pads) == 2 * len(axes), f"has the pads {pads} for {len(axes)} axes")
    margins = [(0, 0)] * rank
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        x = take(graph, x, axis, range(max(-before, 0), x.shape[axis] + min(after, 0)))
        margins[axis] = max(before, 0), max(after, 0)
    check_size(tuple(n + sum(pair) for n, pair in zip(x.shape, margins, strict=True)), x.dtype)
    if mode == "constant":
        has_fill = node.optional(2) and node.input(2).type.elements
        return graph.padded(
            x, margins, node.scalar(2, "fill") if has_fill else node.float("value", 0)
        )
    if mode == "reflect":
        return graph.add("MIRROR_PAD", (x, graph.constant(margins)))
    importable(mode in ("edge", "wrap"), f"in the mode {mode!r}")
    require(x.type.elements, "pads an empty tensor")
    for axis, (before, after) in enumerate(margins):
        length = x.shape[axis]
        spots = np.arange(-before, length + after)
        spots = spots.clip(0, length - 1) if mode == "edge" else spots % length
        ends = spots[:before], spots[before + length :]
        head, tail = ([gather(graph, x, axis, end.tolist())] if end.size else [] for end in ends)
        x = graph.concatenate([*head, x, *tail], axis) if head or tail else x
    return x


@rule("Expand")
def _expand(graph: Graph, node: Node) -> Value:
    x = node.input(0)
    shape = broadcast_shapes(x.shape, node.needed(1, "shape"))
    check_size(shape, x.dtype)
    x = graph.reshape(x, (1,) * (len(shape) - len(x.shape)) + x.shape)
    return x if x.shape == shape else graph.add("BROADCAST_TO", (x, graph.constant(shape)))


@rule("Tile")
def _tile(graph: Graph, node: Node) -> Value:
    repeats = node.needed(1, "repeats")
    check_size(tuple(repeats), DType.INT8)
    return graph.add("TILE", (node.input(0), graph.constant(repeats)))


@rule("DepthToSpace", "SpaceToDepth")
def _blocks(graph: Graph, node: Node) -> Value:
    _, depth, _, _ = ranked(node.input(0), 4)
    x, block = graph.to_channels_last(node.input(0)), node.int("blocksize")
    if node.type == "SpaceToDepth":
        importable(node.text("mode", "DCR") == "DCR", "in the mode CRD")
        y = graph.add("SPACE_TO_DEPTH", (x,), attrs.BlockOptions(block))
        return graph.to_channels_first(y, 4)
    require(block > 0 and depth % block**2 == 0, f"has blocks of {block} for {depth} channels")
    if node.text("mode", "DCR") == "CRD" and depth > block**2:
        batch, height, width, _ = x.shape
        split = graph.reshape(x, (batch, height, width, depth // block**2, block, block))
        shape = batch, height * block, width * block, depth // block**2
        y = graph.reshape(graph.transpose(split, (0, 1, 4, 2, 5, 3)), shape)
    else:
        y = graph.add("DEPTH_TO_SPACE", (x,), attrs.BlockOptions(block))
    return graph.to_channels_first(y, 4)
