"""TOSA's convolutions, pools, matrix products and sums, each with its RESCALE."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, tosa
from npuc_ethosu.ir.program import Operation, Rounding, Scale, Weights
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import convolution, matmul, pooling
from npuc_ethosu.lower.ops.reduction import as_rows, is_global_pool, pool_globally, reduced_axes
from npuc_ethosu.lower.ops.tosa import stages
from npuc_ethosu.lower.ops.tosa.stages import STORED, Stage, lowering
from npuc_ethosu.lower.patterns import products, sums
from npuc_ethosu.lower.patterns.rows import multiply_rows
from npuc_ethosu.lower.patterns.weights import BIAS, WEIGHT_SUM
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import EXTENT, WINDOW_SIZE, Filter, reduce_rows
from npuc_ethosu.lower.rules import constant
from npuc_ethosu.lower.strided import Strided


def weighted(
    op: Op, b: Builder, values: Array, bias: Array | int, operation: Operation = Operation.CONV
) -> Filter:
    """Weights of [output, y, x, input], with the operator's output stage."""
    largest = np.abs(values).sum(axis=(1, 2, 3), dtype=np.int64).max()
    WEIGHT_SUM.require(largest <= b.limits.max_weight_sum, largest)
    extreme = np.abs(np.asarray(bias, np.int64)).max()
    BIAS.require(extreme < b.limits.max_bias, extreme)
    rest = (
        np.resize(each, len(values)).astype(np.int64) for each in (bias, *tosa.output_scales(op))
    )
    weights = Weights(np.ascontiguousarray(values, np.int16), *rest)
    rounding = Rounding.DOUBLE if tosa.options(op).output.rounds_twice else Rounding.NATURAL
    return Filter(operation, stages.output_clamp(op), weights, rounding=rounding)


def _windows(op: Op) -> list[Window1D]:
    options = tosa.options(op)
    return [Window1D(*slide[1:]) for slide in (options.rows, options.columns)]


def _right_operand(op: Op) -> Array:
    return constant(op.input(1)).astype(np.int16) - np.int16(tosa.options(op).b.zero_point)


def _convolution(op: Op, b: Builder) -> None:
    value, zero_point, windows = op.input(0), tosa.options(op).a.zero_point, _windows(op)
    action = weighted(op, b, _right_operand(op), constant(op.input(2)))
    if tosa.name_of(op) == "CONV":
        convolution.convolve(b, action, value, zero_point, stages.output_of(op, b), windows)
    else:
        source, (down, across) = b.read(value).centered(zero_point), windows
        pads, strides = [down.pad, across.pad], (down.stride, across.stride)
        convolution.spread(b, action, source, stages.output_of(op, b), pads, strides)


def _pool(op: Op, b: Builder) -> None:
    """TOSA's reciprocals round halves away from zero, as TFLite's division does."""
    target, clamp = stages.output_of(op, b), stages.output_clamp(op)
    assert clamp
    if tosa.name_of(op) == "MAX_POOL":
        pooling.maximum(b, op.input(0), target, _windows(op), clamp)
    else:
        pooling.average(b, op.input(0), target, _windows(op), clamp, tosa.options(op).a.zero_point)


def _matmul(op: Op, b: Builder) -> None:
    options, target = tosa.options(op), stages.output_of(op, b)
    left, (batches, _, depth) = (
        b.place(op.input(0)).centered(options.a.zero_point),
        op.input(0).shape,
    )
    if op.input(1).data is not None and left.dtype is DType.INT8:
        for batch, matrix in enumerate(_right_operand(op)):
            action = weighted(op, b, matrix.T[:, None, None], 0)
            multiply_rows(b, action, left.pick(0, batch), target.pick(0, batch))
        return
    right = b.place(op.input(1)).centered(options.b.zero_point).transposed((0, 2, 1))
    left, right = (each if each.has_dense_depth else b.packed(each) for each in (left, right))

    def multiply(result: Strided, stage: Stage) -> None:
        for batch in range(batches):
            lhs, rhs, ofm = (each.pick(0, batch) for each in (left, right, result))
            if left.dtype is DType.INT8:
                products.multiply_computed(b, lhs, rhs, ofm, stage.scale, stage.clamp, batches)
            else:
                products.multiply_int16(b, lhs, rhs, ofm, stage.scale, batches)

    if left.dtype is DType.INT8:
        largest = min(depth * stages.magnitude(left) * stages.magnitude(right), 2**31)
        stages.finishing(b, target, stages.output_stage(op), multiply, largest)
        return
    is_taken = target.dtype is not DType.INT32 and depth <= products.MOST_INT16_TERMS
    matmul.COMPUTED_WEIGHTS.require(is_taken, f"of int16 into {target.dtype}, {depth} terms long")
    halfwords = b.temporary(target.shape, DType.INT16)
    multiply(halfwords, Stage(Scale(options.output.multiplier, options.output.shift)))
    b.unary(halfwords, target, clamp=stages.output_clamp(op))


def _sum(op: Op, b: Builder) -> None:
    axes, stage, target = reduced_axes(op), stages.output_stage(op), stages.output_of(op, b)
    source = b.place(op.input(0)).centered(tosa.options(op).a.zero_point)
    average = Filter(Operation.AVERAGE_POOL, stage.clamp, None, stage.scale, stage.rounding)
    pools = source.dtype is target.dtype is not DType.INT32  # a window cannot change the type
    if pools and is_global_pool(b, source, axes):
        pool_globally(b, average, source, target)
        return
    rows = as_rows(b, source, axes)
    outer, count, inner = rows.shape
    target, largest = target.reshaped(outer, inner), min(count * stages.magnitude(source), 2**31)
    is_along_depth = inner == 1 and rows.strides[1] == 1 and count <= b.limits.max_extent
    if pools and not is_along_depth and count <= b.limits.max_extent:
        reduce_rows(b, average, rows, target)
        return
    if rows.dtype is not DType.INT32 and not is_along_depth:
        rows = sums.partial_sums(b, rows)
    EXTENT.require(rows.shape[1] <= b.limits.max_extent, rows.shape[1])
    terms = b.reshape_for_kernel(rows.transposed((0, 2, 1)), outer, inner, rows.shape[1])

    def add_up(result: Strided, each: Stage) -> None:
        sums.sum_depth(b, terms, result, each.scale, each.clamp)

    stages.finishing(b, target, stage, add_up, largest)


_NARROW = stages.SIGNED[:2]
_WEIGHTED = (WEIGHT_SUM, BIAS, WINDOW_SIZE, STORED)

LOWERINGS = (
    *(
        each._replace(types=_NARROW)
        for each in (
            lowering(
                "CONV TRANSPOSE_CONV", _convolution, "As TFLite's, with its RESCALE.", *_WEIGHTED
            ),
            lowering(
                "AVERAGE_POOL MAX_POOL", _pool, "As TFLite's.", WINDOW_SIZE, pooling.AVERAGE_SIZE
            ),
            lowering("MATMUL", _matmul, "As BATCH_MATMUL.", *_WEIGHTED, matmul.COMPUTED_WEIGHTS),
        )
    ),
    lowering("SUM", _sum, "With its RESCALEs, one or two operations.", EXTENT),
)
