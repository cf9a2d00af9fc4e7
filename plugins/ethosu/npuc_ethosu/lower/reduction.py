"""Reductions over any axes: MEAN, SUM, the extremes, and their positions."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import DType, Op
from npuc.ir.fixedpoint import quantize_multiplier
from npuc_ethosu.hardware import BRICK_DEPTH
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.rules import (
    MATCHING_TYPES,
    Lowering,
    Rule,
    axis_of,
    integers,
    require_one_type,
)
from npuc_ethosu.lower.scaling import scale_of
from npuc_ethosu.lower.strided import Strided
from npuc_ethosu.lower.weights import uniform_weights
from npuc_ethosu.lower.windows import EXTENT, WINDOW_SIZE, Filter, Sweep, reduce_rows, slide
from npuc_ethosu.program import Activation, Operation, Scale

_MAX_POOL_HEIGHT = 256
_PARTIAL_TERMS = 4096
_MAX_POSITIONS = 32767

SUM_LENGTH = Rule(
    "sum-length",
    "the number of elements in each sum",
    "at most 8388608, or 65536 for int16, so that it fits 32 bits",
    "reduce in two steps",
)
POSITIONS = Rule(
    "arg-length",
    "the length of the axis",
    f"at most {_MAX_POSITIONS}",
    "search the rows and the columns separately",
)


def _axes(op: Op) -> list[int]:
    return sorted({axis_of(axis, len(op.input(0).shape)) for axis in integers(op.input(1))})


def _as_rows(b: Builder, source: Strided, axes: list[int]) -> Strided:
    """[outer, reduced, inner], with the reduced axes brought together where the last of them is."""
    kept = [axis for axis in range(len(source.shape)) if axis not in axes]
    outer = [axis for axis in kept if axes and axis < axes[-1]]
    groups = outer, axes, kept[len(outer) :]
    shape = [math.prod(source.shape[axis] for axis in group) for group in groups]
    return b.reshape_for_kernel(source.transposed(a for group in groups for a in group), *shape)


def _is_global_pool(b: Builder, source: Strided, axes: list[int]) -> bool:
    """Whether one window can cover each feature map, which keeps the input's rows as they are."""
    if len(source.shape) != 4 or axes != [1, 2] or not source.has_dense_depth:
        return False
    _, height, width, _ = source.shape
    return height <= _MAX_POOL_HEIGHT and height * width <= b.npu.max_extent


def _pool_globally(b: Builder, action: Filter, source: Strided, target: Strided) -> None:
    batches, height, width, depth = source.shape
    slide(b, action, source, target.reshaped(batches, 1, 1, depth), (Sweep(height), Sweep(width)))


def _mean_scale(real: float, count: int) -> Scale:
    """TFLite divides the quantized multiplier by the count, keeping what bits it can."""
    scale_of(real)
    multiplier, exponent = quantize_multiplier(real)
    extra = min(count.bit_length() - 1, 32, 31 + exponent)
    return Scale((multiplier << extra) // count, 31 - exponent + extra)


def _mean_or_sum(op: Op, b: Builder) -> None:
    value, axes = op.input(0), _axes(op)
    require_one_type(value, op.output)
    count = math.prod(value.shape[axis] for axis in axes)
    SUM_LENGTH.require(count <= (2**16 if value.dtype is DType.INT16 else 2**23), count)
    scale = _mean_scale(value.scale / op.output.scale, count if op.kind == "MEAN" else 1)
    source, target = b.place(value), b.write(op.output)
    average = Filter(Operation.AVERAGE_POOL, scale=scale)
    if _is_global_pool(b, source, axes):
        _pool_globally(b, average, source, target)
        return
    rows = _as_rows(b, source, axes)
    outer, _, inner = rows.shape
    target = target.reshaped(outer, inner)
    if count > b.npu.max_extent:
        _sum_depth(b, _partial_sums(b, rows), target, scale)
    elif inner == 1 and rows.strides[1] == 1:
        _sum_depth(b, rows.transposed((0, 2, 1)), target, scale)
    else:
        reduce_rows(b, average, rows, target)


def _sum_depth(b: Builder, terms: Strided, target: Strided, scale: Scale) -> None:
    """Sums [outer, inner, terms] to [outer, inner]."""
    outer, inner, _ = terms.shape
    target = target.reshaped(outer, inner, 1)
    if inner == 1:
        terms, target = terms.transposed((1, 0, 2)), target.transposed((1, 0, 2))
    width = target.shape[1]
    EXTENT.require(target.shape[0] <= b.npu.max_extent, target.shape[0])
    for start in range(0, width, b.npu.max_extent):
        count = min(width - start, b.npu.max_extent)
        ifm, ofm = (each.cut(1, start, count).view() for each in (terms, target))
        b.emit(Operation.REDUCE_SUM, ifm, ofm, None, scale=scale)


def _partial_sums(b: Builder, rows: Strided) -> Strided:
    """Sums of stretches of [outer, reduced, inner], as int32 [outer, inner, stretches]."""
    outer, count, inner = rows.shape
    whole, rest = divmod(count, _PARTIAL_TERMS)
    sums = b.temporary((outer, whole + bool(rest), inner), DType.INT32)
    for first, stretches, terms in (0, whole, _PARTIAL_TERMS), (whole, bool(rest), rest):
        ones = Filter(Operation.DEPTHWISE, weights=uniform_weights(np.ones((inner, 1, terms, 1))))
        for index in range(outer if stretches else 0):
            part = rows.pick(0, index).cut(0, first * _PARTIAL_TERMS, stretches * terms)
            target = sums.pick(0, index).cut(0, first, int(stretches))
            reduce_rows(b, ones, part.reshaped(int(stretches), terms, inner), target)
    return b.packed(sums.transposed((0, 2, 1)))


def reduce_max(b: Builder, rows: Strided, target: Strided) -> None:
    """The maxima of [outer, reduced, inner], as [outer, inner]."""
    outer, count, inner = rows.shape
    greatest = Filter(Operation.MAX_POOL)
    if inner == 1 and rows.strides[1] == 1 and count > 4 * BRICK_DEPTH:
        # A pool works on many channels at once, so first fold each row into a few. The folds
        # overlap to end exactly where the row does, which a maximum does not mind.
        folds = count // BRICK_DEPTH
        depth = count - (folds - 1) * BRICK_DEPTH
        folded = rows._replace(
            shape=(outer, folds, depth), strides=(rows.strides[0], BRICK_DEPTH, 1)
        )
        partial = b.temporary((outer, 1, depth), rows.dtype)
        reduce_rows(b, greatest, folded.raw, partial.reshaped(outer, depth))
        rows = partial.reshaped(outer, depth, 1)
    reduce_rows(b, greatest, rows.raw, target.raw)


def _mirror(b: Builder, source: Strided, target: Strided | None = None) -> Strided:
    """Reverses the order of a type's values, since the hardware pools only the maximum."""
    target = target or b.temporary(source.shape, source.dtype)
    return b.binary(Operation.SUB, sum(source.dtype.limits), source.raw, target.raw)


def _extreme(op: Op, b: Builder) -> None:
    require_one_type(op.input(0), op.output)
    source, target, axes = b.place(op.input(0)), b.write(op.output), _axes(op)
    maxima = target
    if op.kind == "REDUCE_MIN":
        source, maxima = _mirror(b, source), b.temporary(target.shape, target.dtype)
    if _is_global_pool(b, source, axes):
        _pool_globally(b, Filter(Operation.MAX_POOL), source.raw, maxima.raw)
    else:
        rows = _as_rows(b, source, axes)
        reduce_max(b, rows, maxima.reshaped(rows.shape[0], rows.shape[2]))
    if op.kind == "REDUCE_MIN":
        _mirror(b, maxima, target)


def _position(op: Op, b: Builder) -> None:
    """Marks each maximum with its distance from the end, so that the first has the highest mark."""
    wide = op.output.dtype in (DType.INT32, DType.INT64)
    MATCHING_TYPES.require(wide, f"{op.input(0).dtype}, {op.output.dtype}")
    integers(op.input(1), 1)
    source = b.place(op.input(0)).raw
    rows = _as_rows(b, _mirror(b, source) if op.kind == "ARG_MIN" else source, _axes(op))
    outer, count, inner = rows.shape
    POSITIONS.require(count <= _MAX_POSITIONS, count)
    maxima = b.temporary((outer, inner), rows.dtype)
    reduce_max(b, rows, maxima)

    distances = np.arange(count, 0, -1)[:, None]
    maxima = maxima.reshaped(outer, 1, inner)
    if inner == 1:
        rows, maxima, distances = rows.pick(2, 0), maxima.pick(2, 0), distances[:, 0]
    mark_type = DType.UINT8 if count < 256 else DType.INT16
    hits, marks = (b.temporary(rows.shape, mark_type) for _ in range(2))
    b.binary(Operation.SUB, rows, maxima, hits.centered(1), clamp=Activation(0, 1))
    b.binary(Operation.MUL, hits, b.constant(distances, mark_type), marks)
    best = b.temporary((outer, inner), mark_type)
    reduce_max(b, marks.reshaped(outer, count, inner), best)

    target = b.write(op.output).reshaped(outer * inner).raw
    if target.dtype is DType.INT64:
        words = Strided(target.tensor, (outer * inner, 2), (2, 1), 0, DType.INT32)
        b.fill(words.cut(1, 1, 1), 0)
        target = words.pick(1, 0)
    b.binary(Operation.SUB, count, best.reshaped(outer * inner), target)


LOWERINGS = (
    Lowering(
        ("MEAN", "SUM"),
        _mean_or_sum,
        "Any axes and batch: one operation, or partial sums above 65536 elements.",
        (SUM_LENGTH, EXTENT),
    ),
    Lowering(
        ("REDUCE_MAX", "REDUCE_MIN"), _extreme, "Any axes: a max pool.", (WINDOW_SIZE, EXTENT)
    ),
    Lowering(
        ("ARG_MAX", "ARG_MIN"),
        _position,
        "Any axis, to int32 or int64: two max pools and three elementwise operations.",
        (POSITIONS, EXTENT),
        quantized=False,
    ),
)
