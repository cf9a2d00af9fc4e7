"""Operators that rearrange one tensor. Most become views, which cost nothing."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

import numpy as np

from npuc.ir import Op, attrs
from npuc.ir.windows import strided_positions
from npuc_ethosu.lower.builder import Builder, Index
from npuc_ethosu.lower.ops.padding import carry_padding, margins
from npuc_ethosu.lower.patterns.borders import pad
from npuc_ethosu.lower.patterns.gather import gather
from npuc_ethosu.lower.rules import (
    INTEGERS,
    SHAPES,
    Lowering,
    Rule,
    axis_of,
    integers,
    require_one_type,
    require_rank,
)
from npuc_ethosu.lower.strided import Strided

FIXED_INDICES = Rule(
    "computed-indices",
    "the choice of elements",
    "one constant list: the NPU's addresses are fixed, and to select by multiplying would be slower"
    " than the CPU's copy",
    "gather at the start or the end of the model, where it does not split the NPU's work",
)


def _view(arrange: Callable[[Op, Builder, Strided], Strided]) -> Callable[[Op, Builder], None]:
    """The lowering of an operator whose result is its first input's elements, as arranged."""

    def run(op: Op, b: Builder) -> None:
        require_one_type(op.input(0), op.output)
        b.bind(op.output, arrange(op, b, b.place(op.input(0))))
        index = b.indices.get(op.input(0))
        if index and op.output not in b.indices:
            ends = np.array([min(index.entries.min(), 0), max(index.entries.max(), 0)])  # 0 may pad
            b.indices[op.output] = Index(None, ends, b.place(op.output).raw)

    return run


def _reshape(op: Op, b: Builder, source: Strided) -> Strided:
    shape = op.output.shape
    if index := b.indices.get(op.input(0)):
        b.indices[op.output] = index._replace(place=b.reshape(index.place, *shape))
    long_axes = [axis for axis, length in enumerate(source.shape) if length > 1]
    if [source.shape[axis] for axis in long_axes] == [length for length in shape if length > 1]:
        origins = iter(long_axes)
        carry_padding(b, op, [next(origins) if length > 1 else None for length in shape])
    return source


def _transpose(op: Op, b: Builder, source: Strided) -> Strided:
    rank = len(source.shape)
    order = [axis_of(axis, rank) for axis in integers(op.input(1), rank)]
    SHAPES.require(len(set(order)) == rank, f"permuted by {order}")
    carry_padding(b, op, order)
    return source.transposed(order)


def _slice(op: Op, b: Builder, source: Strided) -> Strided:
    require_rank(len(source.shape), op.output)
    starts = integers(op.input(1), len(source.shape))
    for axis, (start, count) in enumerate(zip(starts, op.output.shape, strict=True)):
        source = source.cut(axis, start, count)
    return source


def _strided_slice(op: Op, b: Builder, source: Strided) -> Strided:
    options, count = op.attrs_as(attrs.StridedSliceOptions), op.input(1).type.elements
    begin, end, strides = (integers(op.input(index), count) for index in (1, 2, 3))
    skipped = options.ellipsis_mask | options.new_axis_mask
    steps = [step for at, step in enumerate(strides) if not skipped >> at & 1]
    SHAPES.require(len(steps) <= len(source.shape) and all(steps), list(source.shape))
    for axis, positions in enumerate(strided_positions(op, begin, end, strides)):
        if positions.step > 0 or len(positions) < 2:
            source = source.cut(axis, positions.start, len(positions), abs(positions.step))
        else:
            source = gather(b, source, axis, positions)
    return source


def _split(op: Op, b: Builder) -> None:
    """SPLIT, SPLIT_V and UNPACK. The outputs' own sizes say where the cuts are."""
    value = op.input(op.kind == "SPLIT")
    require_one_type(value, *op.outputs)
    if op.kind == "UNPACK":
        axis = op.attrs_as(attrs.UnpackOptions).axis
    else:
        (axis,) = integers(op.input(0 if op.kind == "SPLIT" else 2), 1)
    source, axis, start = b.place(value), axis_of(axis, len(value.shape)), 0
    for output in op.outputs:
        count = output.type.elements * source.shape[axis] // source.elements
        b.bind(output, source.cut(axis, start, count))
        start += count


def _reverse(op: Op, b: Builder, source: Strided) -> Strided:
    for axis in {axis_of(axis, len(source.shape)) for axis in integers(op.input(1))}:
        source = gather(b, source, axis, range(source.shape[axis])[::-1])
    return source


def _indices(op: Op) -> list[int]:
    FIXED_INDICES.require(op.input(1).data is not None, "computed at run time")
    batched = op.kind == "GATHER" and op.attrs_as(attrs.GatherOptions).batch_dims
    FIXED_INDICES.require(not batched, "made for each batch")
    return integers(op.input(1))


def _gather(op: Op, b: Builder, source: Strided) -> Strided:
    axis = axis_of(op.attrs_as(attrs.GatherOptions).axis, len(source.shape))
    return gather(b, source, axis, _indices(op))


def _gather_nd(op: Op, b: Builder, source: Strided) -> Strided:
    flat, shape = _indices(op), op.input(1).shape
    SHAPES.require(shape and shape[-1] <= len(source.shape), list(shape))
    indices = np.array(flat).reshape(-1, shape[-1])
    indexed, rest = source.shape[: shape[-1]], source.shape[shape[-1] :]
    SHAPES.require(((indices >= 0) & (indices < indexed)).all(), "too small for the indices")
    rows = b.reshape(source, math.prod(indexed), *rest)
    return gather(b, rows, 0, np.ravel_multi_index(tuple(indices.T), indexed).tolist())


def _mirror_pad(op: Op, b: Builder, source: Strided) -> Strided:
    skip = op.attrs_as(attrs.MirrorPadOptions).mode == "REFLECT"
    for axis, (before, after) in enumerate(margins(op)):
        length = source.shape[axis]
        SHAPES.require(max(before, after) <= length - skip, list(source.shape))
        if before or after:
            positions = np.pad(range(length), (before, after), "reflect" if skip else "symmetric")
            source = gather(b, source, axis, positions.tolist())
    return source


def _tile(op: Op, b: Builder, source: Strided) -> Strided:
    repeats = integers(op.input(1), len(source.shape))
    SHAPES.require(min(repeats, default=1) > 0, f"repeated {repeats} times")
    shape = itertools.chain(*zip(repeats, source.shape, strict=True))
    strides = itertools.chain(*((0, stride) for stride in source.strides))
    return source._replace(shape=tuple(shape), strides=tuple(strides))


def _broadcast(op: Op, b: Builder, source: Strided) -> Strided:
    return source.broadcast(op.output.shape)


def _space_and_depth(op: Op, b: Builder, source: Strided) -> Strided:
    require_rank(4, op.input(0))
    (batches, height, width, depth), block = (
        source.shape,
        op.attrs_as(attrs.BlockOptions).block_size,
    )
    SHAPES.require(block > 0, f"cut into blocks of {block}")
    if op.kind == "SPACE_TO_DEPTH":
        shape = (batches, height // block, block, width // block, block, depth)
    else:
        shape = (batches, height, width, block, block, depth // block**2)
    return b.reshape(source, *shape).transposed((0, 1, 3, 2, 4, 5))


def _blocks(op: Op) -> tuple[list[int], list[int]]:
    """Down and across: the block's sides, then the margins before and after each axis."""
    rank = len(op.output.shape)
    SHAPES.require(rank in (3, 4) and len(op.input(0).shape) == rank, list(op.output.shape))
    sides, edges = integers(op.input(1), rank - 2), integers(op.input(2), 2 * rank - 4)
    SHAPES.require(min(sides) > 0 and min(edges) >= 0, f"cut into blocks of {sides}")
    return [*sides, 1][:2], [*edges, 0, 0][:4]


def _as_map(b: Builder, place: Strided) -> Strided:
    return place if len(place.shape) == 4 else b.reshape(place, *place.shape[:2], 1, place.shape[2])


def _space_to_batch(op: Op, b: Builder, source: Strided) -> Strided:
    (down, across), (top, bottom, left, right) = _blocks(op)
    source = _as_map(b, source)
    batches, height, width, depth = source.shape
    height, width = height + top + bottom, width + left + right
    if top or bottom or left or right:
        padded = b.temporary((batches, height, width, depth), source.dtype)
        pad(b, source, padded, (0, top, left, 0), op.output.zero_point)
        source = padded
    source = b.reshape(source, batches, height // down, down, width // across, across, depth)
    return source.transposed((2, 4, 0, 1, 3, 5))


def _batch_to_space(op: Op, b: Builder, source: Strided) -> Strided:
    (down, across), (top, bottom, left, right) = _blocks(op)
    source = _as_map(b, source)
    _, height, width, depth = source.shape
    batches = op.output.shape[0]
    source = b.reshape(source, down, across, batches, height, width, depth)
    height, width = height * down, width * across
    whole = b.reshape(source.transposed((2, 3, 0, 4, 1, 5)), batches, height, width, depth)
    return whole.cut(1, top, height - top - bottom).cut(2, left, width - left - right)


def _moves(
    kinds: str, run: Callable[[Op, Builder], None], method: str, *rules: Rule, operand: int = 0
) -> Lowering:
    return Lowering(tuple(kinds.split()), run, method, rules, INTEGERS, operand, quantized=False)


gather_constants, gather_nd_constants = _view(_gather), _view(_gather_nd)

_A_VIEW = "A view, which is copied only for a reader that cannot follow its strides."
_RUNS = "One copy for each run of evenly spaced, rising positions."
_REVERSAL = "To reverse n positions takes n copies, or for a long axis about 2 * sqrt(n)."

LOWERINGS = (
    _moves("RESHAPE SQUEEZE EXPAND_DIMS", _view(_reshape), "A view."),
    _moves("TRANSPOSE", _view(_transpose), _A_VIEW),
    _moves("SLICE", _view(_slice), _A_VIEW),
    _moves("STRIDED_SLICE", _view(_strided_slice), _A_VIEW),
    _moves("SPLIT", _split, _A_VIEW, operand=1),
    _moves("SPLIT_V UNPACK", _split, _A_VIEW),
    _moves("BROADCAST_TO", _view(_broadcast), _A_VIEW),
    _moves("TILE", _view(_tile), "Strided copies."),
    _moves("SPACE_TO_DEPTH DEPTH_TO_SPACE", _view(_space_and_depth), "Strided copies."),
    _moves("SPACE_TO_BATCH_ND", _view(_space_to_batch), "Strided copies."),
    _moves("BATCH_TO_SPACE_ND", _view(_batch_to_space), "Strided copies."),
    _moves("REVERSE_V2", _view(_reverse), _REVERSAL),
    _moves("MIRROR_PAD", _view(_mirror_pad), f"A copy of the inside. {_REVERSAL}"),
    _moves("GATHER", gather_constants, _RUNS, FIXED_INDICES),
    _moves("GATHER_ND", gather_nd_constants, _RUNS, FIXED_INDICES),
)
