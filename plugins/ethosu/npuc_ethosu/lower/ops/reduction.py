"""MEAN and SUM, and how any reduction sees its axes."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import DType, Op
from npuc.ir.fixedpoint import quantize_multiplier
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.lower.builder import Builder, Index
from npuc_ethosu.lower.patterns.sums import (
    fits_32_bits,
    partial_sums,
    sum_depth,
    sum_words,
    wrapping_sum,
)
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import Filter, reduce_rows, slide
from npuc_ethosu.lower.rules import (
    Lowering,
    Rule,
    axis_of,
    integers,
    require_one_type,
)
from npuc_ethosu.lower.scaling import magnitude, require_headroom
from npuc_ethosu.lower.strided import Strided

_DEEP = 8  # channels
_MOST_TERMS, _MOST_WORDS = 2**28, 2**23

SUM_LENGTH = Rule(
    "sum-length",
    "the number of elements in each sum",
    f"at most {_MOST_TERMS}, or {_MOST_WORDS} for int32",
    "reduce in two steps",
)


def reduced_axes(op: Op) -> list[int]:
    return sorted({axis_of(axis, len(op.input(0).shape)) for axis in integers(op.input(1))})


def as_rows(b: Builder, source: Strided, axes: list[int]) -> Strided:
    """[outer, reduced, inner], with the reduced axes brought together."""
    kept = [axis for axis in range(len(source.shape)) if axis not in axes]
    outer = [axis for axis in kept if axes and axis < axes[-1]]
    if axes and math.prod(source.shape[axis] for axis in outer) == 1 and source.shape[-1] >= _DEEP:
        outer = kept[: max(len(outer), len(kept) - 1)]  # a pool is quickest on several pixels
    groups = outer, axes, kept[len(outer) :]
    shape = [math.prod(source.shape[axis] for axis in group) for group in groups]
    return b.reshape_for_kernel(source.transposed(a for group in groups for a in group), *shape)


def is_global_pool(b: Builder, source: Strided, axes: list[int]) -> bool:
    """Whether one window can cover each feature map, which keeps the input's rows as they are."""
    if len(source.shape) != 4 or axes != [1, 2] or not source.has_dense_depth:
        return False
    _, height, width, _ = source.shape
    return height <= b.limits.max_pool_height and height * width <= b.limits.max_pool_area


def pool_globally(b: Builder, action: Filter, source: Strided, target: Strided) -> None:
    batches, height, width, depth = source.shape
    slide(
        b,
        action,
        source,
        target.reshaped(batches, 1, 1, depth),
        (Window1D(height), Window1D(width)),
    )


def _mean_scale(real: float, count: int, largest: int) -> Scale:
    """TFLite divides the quantized multiplier by the count, keeping what bits it can."""
    require_headroom(real / 2 ** (count.bit_length() - 1), largest)
    multiplier, exponent = quantize_multiplier(real)
    extra = min(count.bit_length() - 1, 32, 31 + exponent)
    return Scale((multiplier << extra) // count, 31 - exponent + extra)


def _mean_or_sum(op: Op, b: Builder) -> None:
    value, axes = op.input(0), reduced_axes(op)
    require_one_type(value, op.output)
    count = math.prod(value.shape[axis] for axis in axes)
    SUM_LENGTH.require(count <= _MOST_TERMS, count)
    fits = fits_32_bits(*(count * (end - value.zero_point) for end in value.dtype.limits))
    divisor = count if op.kind == "MEAN" else 1
    largest = min(count * magnitude(value), 2**31)
    scale = _mean_scale(value.scale / op.output.scale, divisor, largest)
    source, target = b.place(value), b.write(op.output)
    average = Filter(Operation.AVERAGE_POOL, scale=scale)
    if fits and is_global_pool(b, source, axes):
        pool_globally(b, average, source, target)
        return
    rows = as_rows(b, source, axes)
    outer, _, inner = rows.shape
    target = target.reshaped(outer, inner)
    if not fits:
        sums = b.temporary(target.shape, DType.INT32)
        wrapping_sum(b, partial_sums(b, rows), sums)
        b.rescale(sums, target, scale)
    elif count > b.limits.max_extent:
        sum_words(b, partial_sums(b, rows), target, scale)
    elif inner == 1 and rows.strides[1] == 1:
        sum_depth(b, rows.transposed((0, 2, 1)), target, scale)
    else:
        reduce_rows(b, average, rows, target)


def _sum_int32(op: Op, b: Builder) -> None:
    """TFLite adds the stored values, and lets the sum wrap round."""
    value, axes = op.input(0), reduced_axes(op)
    require_one_type(value, op.output)
    rows = as_rows(b, b.place(value).raw, axes)
    outer, count, inner = rows.shape
    SUM_LENGTH.require(count <= _MOST_WORDS, count)
    target, index = b.write(op.output).raw, b.indices.get(value)
    ends = index and count * np.array([index.entries.min(), index.entries.max()])
    if ends is not None and fits_32_bits(*ends) and count <= b.limits.max_extent:
        sum_words(b, rows, target.reshaped(outer, inner))
        b.indices[op.output] = Index(None, ends, target)
    else:
        wrapping_sum(b, rows, target.reshaped(outer, inner))


LOWERINGS = (
    Lowering(
        ("MEAN", "SUM"),
        _mean_or_sum,
        "Any axes and batch: one operation, or partial sums above 65536 elements.",
        (SUM_LENGTH,),
    ),
    Lowering(
        ("SUM",),
        _sum_int32,
        "One operation where the range is known; otherwise byte by byte, to wrap as the CPU does.",
        (SUM_LENGTH,),
        (DType.INT32,),
        quantized=False,
    ),
)
