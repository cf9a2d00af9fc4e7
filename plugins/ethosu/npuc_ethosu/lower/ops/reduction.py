"""MEAN and SUM, and how any reduction sees its axes."""

from __future__ import annotations

import itertools
import math

import numpy as np

from npuc.ir import DType, Op
from npuc.ir.fixedpoint import quantize_multiplier
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.weights import uniform_weights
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
_PARTIAL_TERMS = 4096

SUM_LENGTH = Rule(
    "sum-length",
    "the number of elements in each sum",
    "at most 8388608, or 65536 for int16, so that it fits 32 bits",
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
    SUM_LENGTH.require(count <= (2**16 if value.dtype is DType.INT16 else 2**23), count)
    divisor = count if op.kind == "MEAN" else 1
    scale = _mean_scale(value.scale / op.output.scale, divisor, count * magnitude(value))
    source, target = b.place(value), b.write(op.output)
    average = Filter(Operation.AVERAGE_POOL, scale=scale)
    if is_global_pool(b, source, axes):
        pool_globally(b, average, source, target)
        return
    rows = as_rows(b, source, axes)
    outer, _, inner = rows.shape
    target = target.reshaped(outer, inner)
    if count > b.limits.max_extent:
        _sum_depth(b, _partial_sums(b, rows), target, scale)
    elif inner == 1 and rows.strides[1] == 1:
        _sum_depth(b, rows.transposed((0, 2, 1)), target, scale)
    else:
        reduce_rows(b, average, rows, target)


def _sum_depth(b: Builder, terms: Strided, target: Strided, scale: Scale) -> None:
    """Sums [outer, inner, terms] to [outer, inner].

    Arm's compiler never gives REDUCE_SUM an input zero point, so there a convolution stands in.
    """
    outer, inner, count = terms.shape
    target = target.reshaped(outer, inner, 1)
    if inner == 1:
        terms, target = terms.transposed((1, 0, 2)), target.transposed((1, 0, 2))
    if terms.zero_point:
        ones = uniform_weights(np.ones((1, 1, 1, count)), scale, bias=-count * terms.zero_point)
        ifm_map, ofm_map = (each.reshaped(1, *each.shape) for each in (terms.raw, target))
        slide(b, Filter(Operation.CONV, weights=ones), ifm_map, ofm_map, (Window1D(), Window1D()))
        return
    height, width, _ = target.shape
    limit = b.limits.max_extent
    for y, x in itertools.product(range(0, height, limit), range(0, width, limit)):
        ifm, ofm = (
            each.cut(0, y, min(height - y, limit)).cut(1, x, min(width - x, limit)).view()
            for each in (terms, target)
        )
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


LOWERINGS = (
    Lowering(
        ("MEAN", "SUM"),
        _mean_or_sum,
        "Any axes and batch: one operation, or partial sums above 65536 elements.",
        (SUM_LENGTH,),
    ),
)
