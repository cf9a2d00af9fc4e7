"""FULLY_CONNECTED and BATCH_MATMUL."""

from __future__ import annotations

import itertools
import math

import numpy as np

from npuc.ir import DType, Op, Value, attrs
from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale, Weights
from npuc_ethosu.ir.scales import UNIT, apply_scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns import long_scales
from npuc_ethosu.lower.patterns import weights as parameters
from npuc_ethosu.lower.patterns.products import MOST_INT16_TERMS, multiply_computed, multiply_int16
from npuc_ethosu.lower.patterns.rows import multiply_rows
from npuc_ethosu.lower.patterns.windows import WINDOW_SIZE, Filter
from npuc_ethosu.lower.rules import (
    SHAPES,
    Lowering,
    Rule,
    UnsupportedError,
    require_one_type,
    require_rank,
)
from npuc_ethosu.lower.scaling import SCALE_RANGE, channel_scales, fused_clamp, magnitude, scale_of
from npuc_ethosu.lower.strided import Strided

WEIGHTS_FORMAT = Rule(
    "weights-format", "the weights' format", "DEFAULT", "convert without shuffling the weights"
)
ROUNDED_ONCE = Rule(
    "uint8-rounding",
    "the multiplier of a uint8 product",
    "one that 32 bits can stand for, for every sum; nearly all are",
    "quantize the model to int8",
)
FOUR_BIT_SUMS = Rule(
    "int4-sums",
    "a sum with int4 weights that meet int16, or have a scale for each channel",
    "below 2^30, with a multiplier that the NPU can apply exactly; nearly all are",
    "quantize the weights of this layer to 8 bits",
)
COMPUTED_WEIGHTS = Rule(
    "computed-weights",
    "a product of two computed tensors",
    f"of int8 tensors, or in BATCH_MATMUL of int16 with zero points of 0 and at most"
    f" {MOST_INT16_TERMS} terms in each sum",
    "use int8 activations for this operator",
)


def matrix_filter(
    limits: Limits,
    source: Value,
    matrix: Value,
    bias: Value | None,
    output_scale: float,
    declared_bias: str = "",
) -> Filter:
    """The arithmetic of TFLite's fully connected kernel, whose `matrix` is [output, input]."""
    require_rank(2, matrix)
    per_channel = len(parameters.weight_scales(matrix, matrix.shape[0])) > 1
    values = parameters.centered_weights(matrix, source, symmetric=per_channel)
    reals = parameters.product_scales(source, matrix, len(values))
    wide = parameters.sums_in_64_bits(source, bias, declared_bias)
    weights, rounding = parameters.build_weights(
        limits, values[:, None, None], bias, reals / output_scale, wide=wide
    )
    if source.dtype is DType.UINT8:
        return _rounded_once(weights, float(reals[0]) / output_scale, limits.multiplier_bits)
    return Filter(Operation.CONV, weights=weights, rounding=rounding)


def _rounded_once(weights: Weights, real: float, bits: int) -> Filter:
    """TFLite's uint8 kernel rounds the sum times `real`. Finds a scale that always agrees.

    Both results rise with the sum, so they need comparing only around each step.
    """
    ROUNDED_ONCE.require(real > 2**-30, f"{real:.3g}")
    steps = np.floor(np.arange(-256.5, 257) / real).astype(np.int64)
    sums = (steps[:, None] + np.arange(-1, 3)).clip(-(2**30), 2**30)
    expected = np.trunc(sums * real + np.copysign(0.5, sums))
    fraction, exponent = math.frexp(real)
    nearest = round(fraction * 2**bits)
    for multiplier in nearest, nearest + 1, nearest - 1:
        scale = Scale(min(multiplier, 2**bits - 1), bits - exponent)
        if np.array_equal(apply_scale(sums, scale, Rounding.NATURAL), expected):
            scaled = parameters.uniform_weights(weights.values, scale, weights.biases)
            return Filter(Operation.CONV, weights=scaled, rounding=Rounding.NATURAL)
    raise UnsupportedError(ROUNDED_ONCE, repr(real))


def _multiply_by_four_bits(op: Op, b: Builder, action: Filter, clamp: Activation) -> None:
    """TFLite Micro lacks these types. LiteRT scales the sum in double, and rounds once."""
    assert action.weights
    source, values, biases = op.input(0), action.weights.values, action.weights.biases
    reals = parameters.product_scales(source, op.input(1), len(values)) / op.output.scale
    bounds = np.abs(values).sum(axis=(1, 2, 3), dtype=np.int64) * magnitude(source) + np.abs(biases)
    FOUR_BIT_SUMS.require(bounds.max() < long_scales.LARGEST_SUM, f"up to {bounds.max()}")
    low, high = op.output.dtype.limits
    # Larger sums saturate, whatever the zero point.
    channels = [(real, int(bounds.max()), high - low + 1) for real in reals.tolist()]
    rows, target = b.place(source), b.write(op.output)
    shortened = (long_scales.short_scale(*each, b.limits.multiplier_bits) for each in channels)
    scales = list(itertools.takewhile(bool, shortened))
    if len(scales) == len(channels):
        weights = Weights(values, biases, *np.array(scales, np.int64).T)
        multiply_rows(
            b, Filter(Operation.CONV, clamp, weights, None, Rounding.NATURAL), rows, target
        )
        return
    multipliers = [long_scales.long_multiplier(*each) for each in channels]
    FOUR_BIT_SUMS.require(None not in multipliers, f"scaled by up to {reals.max():.3g}")
    sums = b.temporary((target.elements // len(values), len(values)), DType.INT32)
    weights = parameters.uniform_weights(values, UNIT, biases)
    multiply_rows(b, Filter(Operation.CONV, weights=weights), rows, sums)
    long_scales.multiply(
        b, sums, [m or 0 for m in multipliers], target.reshaped(*sums.shape), clamp
    )


def _fully_connected(op: Op, b: Builder) -> None:
    source, matrix, bias = op.input(0), op.input(1), op.optional(2)
    require_one_type(source, op.output)
    options = op.attrs_as(attrs.FullyConnectedOptions)
    WEIGHTS_FORMAT.require(options.weights_format == "DEFAULT", options.weights_format)
    clamp = fused_clamp(op)
    if matrix.data is not None:
        action = matrix_filter(
            b.limits, source, matrix, bias, op.output.scale, options.quantized_bias_type
        )
        by_channel = len(parameters.weight_scales(matrix, matrix.shape[0])) > 1
        if matrix.dtype is DType.INT4 and (source.dtype is DType.INT16 or by_channel):
            _multiply_by_four_bits(op, b, action, clamp)
        else:
            multiply_rows(b, action._replace(clamp=clamp), b.place(source), b.write(op.output))
        return
    require_rank(2, matrix)
    channels, depth = matrix.shape
    scale = _computed_scale(op, depth)
    rows = b.reshape(b.place(source), source.type.elements // depth, depth)
    target = b.reshape(b.write(op.output), rows.shape[0], channels)
    if bias is None:
        multiply_computed(b, rows, b.place(matrix), target, scale, clamp)
        return
    parameters.BIAS.require(bias.dtype is DType.INT32, bias.dtype)
    sums, biases = b.temporary(target.shape, DType.INT32), b.reshape(b.place(bias), channels).raw
    multiply_computed(b, rows, b.place(matrix), sums, UNIT)
    b.rescale(b.calculator(sums.shape)(Operation.ADD, sums, biases), target, scale, clamp)


def _computed_scale(op: Op, terms: int) -> Scale:
    left, right = op.input(0), op.input(1)
    require_one_type(left, right, op.output)
    (product,) = parameters.product_scales(left, right, 1)
    real, largest = product / op.output.scale, terms * magnitude(left) * magnitude(right)
    if left.dtype is DType.INT8:
        return scale_of(real, min(largest, 2**31))
    is_taken = (op.kind, left.dtype) == ("BATCH_MATMUL", DType.INT16)
    COMPUTED_WEIGHTS.require(is_taken, f"of {left.dtype} tensors")
    zero_points = left.zero_point, right.zero_point
    COMPUTED_WEIGHTS.require(not any(zero_points), f"of int16 with zero points {zero_points}")
    COMPUTED_WEIGHTS.require(terms <= MOST_INT16_TERMS, f"{terms} terms long")
    SCALE_RANGE.require(real * largest < 2**31 - 2**17, f"{real:.3g}")
    multipliers, shifts = channel_scales(np.array([real]), wide=True)
    return Scale(int(multipliers[0]), int(shifts[0]))


def _batch_matmul(op: Op, b: Builder) -> None:
    options = op.attrs_as(attrs.BatchMatMulOptions)
    left, right = (
        _matrices(b.place(op.input(index)), transposed)
        for index, transposed in enumerate((options.adj_x, not options.adj_y))
    )
    target = b.write(op.output)
    matches = left.shape[-1] == right.shape[-1]
    SHAPES.require(
        matches and target.shape[-2:] == (left.shape[-2], right.shape[-2]), list(target.shape)
    )
    if op.input(1).data is not None and op.input(1).dtype is not DType.INT16:
        _multiply_by_constants(op, b, left, target)
        return
    scale, batches = _computed_scale(op, left.shape[-1]), target.shape[:-2]
    left, right = (each if each.has_dense_depth else b.packed(each) for each in (left, right))
    for index in itertools.product(*map(range, batches)):
        lhs, rhs, ofm = (_batch(each, batches, index) for each in (left, right, target))
        multiply = multiply_int16 if ofm.dtype is DType.INT16 else multiply_computed
        multiply(b, lhs, rhs, ofm, scale, batches=math.prod(batches))


def _matrices(place: Strided, transposed: bool) -> Strided:
    rank = len(place.shape)
    SHAPES.require(rank >= 2, list(place.shape))
    return place.transposed((*range(rank - 2), rank - 1, rank - 2)) if transposed else place


def _batch(place: Strided, batches: tuple[int, ...], index: tuple[int, ...]) -> Strided:
    place = place.broadcast((*batches, *place.shape[-2:]))
    for position in index:
        place = place.pick(0, position)
    return place


def _multiply_by_constants(op: Op, b: Builder, left: Strided, target: Strided) -> None:
    source, right = op.input(0), op.input(1)
    require_one_type(source, op.output)
    is_transposed, quantization = (
        op.attrs_as(attrs.BatchMatMulOptions).adj_y,
        right.type.quantization,
    )
    per_channel = quantization is not None and quantization.per_channel
    if quantization and per_channel:
        is_output_axis = quantization.axis == len(right.shape) - 1 - is_transposed
        parameters.WEIGHT_SCALES.require(is_output_axis, f"along axis {quantization.axis}")
    values = parameters.centered_weights(right, source, symmetric=per_channel)
    values = values if is_transposed else values.swapaxes(-1, -2)
    channels, depth = values.shape[-2:]
    reals = parameters.product_scales(source, right, channels) / op.output.scale
    actions = []
    for matrix in values.reshape(-1, channels, 1, 1, depth):
        weights, rounding = parameters.build_weights(
            b.limits, matrix, None, reals, wide=source.dtype is DType.INT16
        )
        actions.append(Filter(Operation.CONV, weights=weights, rounding=rounding))
    if len(actions) == 1:
        multiply_rows(b, actions[0], left, target)
        return
    batches = target.shape[:-2]
    numbers = b.constant(np.arange(len(actions)).reshape(*values.shape[:-2], 1, 1), DType.INT32)
    for index in itertools.product(*map(range, batches)):
        action = actions[_batch(numbers, batches, index).offset]
        multiply_rows(b, action, _batch(left, batches, index), _batch(target, batches, index))


_RULES = (*parameters.RULES, COMPUTED_WEIGHTS, WINDOW_SIZE)

LOWERINGS = (
    Lowering(
        ("FULLY_CONNECTED",),
        _fully_connected,
        "A 1x1 convolution over all rows. Computed weights are taken as by BATCH_MATMUL.",
        (*_RULES, WEIGHTS_FORMAT, ROUNDED_ONCE, FOUR_BIT_SUMS),
    ),
    Lowering(
        ("BATCH_MATMUL",),
        _batch_matmul,
        "A 1x1 convolution if the right side is constant; otherwise products and their sums, for"
        " int16 of its digits. On the U85, one operation for each pair of matrices.",
        _RULES,
    ),
)
