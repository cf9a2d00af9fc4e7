"""Shape rules of the operators that rank elements, or place them by index."""

from __future__ import annotations

import math

from npuc.ir import attrs
from npuc.ir.graph import Op
from npuc.ir.shapes import Shapes, axis_of, integers, ranked, require, sized
from npuc.ir.types import Shape


def top_k(op: Op) -> Shapes:
    shape, k = op.input(0).shape, integers(op.input(1), 1)
    require(shape, "needs at least one dimension")
    if k is None:
        return None
    require(0 <= k[0] <= shape[-1], f"cannot take {k[0]} of {shape[-1]} elements")
    return [(*shape[:-1], k[0])] * 2


def suppression(op: Op) -> Shapes:
    boxes, _ = ranked(op.input(0), 2)
    sized(op.input(0), boxes * 4)
    sized(op.input(1), boxes)
    for threshold in op.inputs[3:]:
        sized(threshold, 1)
    most = integers(op.input(2), 1)
    if most is None:
        return None
    lists: list[Shape] = [tuple(most)] * (len(op.outputs) - 1)
    return [*lists, ()]


def one_hot(op: Op) -> Shapes:
    shape, depth = op.input(0).shape, integers(op.input(1), 1)
    axis = axis_of(op.attrs_as(attrs.OneHotOptions).axis, len(shape) + 1)
    sized(op.input(2), 1)
    sized(op.input(3), 1)
    return None if depth is None else [(*shape[:axis], *depth, *shape[axis:])]


def range_(op: Op) -> Shapes:
    for value in op.operands:
        sized(value, 1)
    start, limit, delta = (value.data for value in op.operands)
    if start is None or limit is None or delta is None:
        return None
    require(delta.item(), "has a step of 0")
    if delta.dtype.kind == "f":
        steps = ((limit - start) / delta).item()
        require(math.isfinite(steps), "has no end")
        return [(math.ceil(steps),)]
    return [(-((start.item() - limit.item()) // delta.item()),)]


def scatter(op: Op) -> Shapes:
    indices, shape = op.input(0).shape, integers(op.input(2))
    require(indices, "needs at least one dimension in its indices")
    if shape is None:
        return None
    require(indices[-1] <= len(shape), f"has indices of length {indices[-1]} for {shape}")
    sized(op.input(1), math.prod((*indices[:-1], *shape[indices[-1] :])))
    return [tuple(shape)]


def sparse_to_dense(op: Op) -> Shapes:
    count, length = (*ranked(op.input(0), 0, 1, 2), 1, 1)[:2]
    shape = integers(op.input(1), length)
    sized(op.input(2), count if op.input(2).shape else 1)
    sized(op.input(3), 1)
    return None if shape is None else [tuple(shape)]


def segments(op: Op) -> Shapes:
    shape, ids = op.input(0).shape, op.input(1).shape
    require(shape[: len(ids)] == ids, f"has segment numbers of shape {list(ids)} for {list(shape)}")
    if op.kind == "SEGMENT_SUM":
        numbers = integers(op.input(1))
        count = None if numbers is None else [max(numbers, default=-1) + 1]
    else:
        count = integers(op.input(2), 1)
    return None if count is None else [(*count, *shape[len(ids) :])]


def reverse_sequence(op: Op) -> Shapes:
    shape = op.input(0).shape
    time, batch = (axis_of(axis, len(shape)) for axis in op.attrs_as(attrs.ReverseSequenceOptions))
    require(time != batch, "has one axis for both batches and sequences")
    sized(op.input(1), shape[batch])
    return [shape]


def diagonal(op: Op) -> Shapes:
    shape = op.input(0).shape
    require(shape, "needs at least one dimension")
    return [(*shape, shape[-1])]


def set_diagonal(op: Op) -> Shapes:
    shape = op.input(0).shape
    require(len(shape) >= 2, "needs at least two dimensions")
    sized(op.input(1), math.prod(shape[:-2]) * min(shape[-2:]))
    return [shape]


def bitcast(op: Op) -> Shapes:
    shape, source, result = op.input(0).shape, op.input(0).dtype, op.output.dtype
    if source.size_bytes > result.size_bytes:
        return [(*shape, source.size_bytes // result.size_bytes)]
    if source.size_bytes == result.size_bytes:
        return [shape]
    fits = shape[-1:] == (result.size_bytes // source.size_bytes,)
    require(fits, f"cannot make {result} from {source}{list(shape)}")
    return [shape[:-1]]
