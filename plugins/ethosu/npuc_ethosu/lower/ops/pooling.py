"""Max and average pools. TFLite pools stored values, so zero points play no part."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import divisor_scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.sweeps import Sweep, model_sweeps
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.windows import WINDOW_SIZE, Filter, read_through_padding, slide
from npuc_ethosu.lower.rules import BYTES, SHAPES, Lowering, Rule, require_one_type
from npuc_ethosu.lower.scaling import fused_clamp
from npuc_ethosu.lower.strided import Strided

_MAX_DIVIDED_TAPS = 8  # along each axis of a padded window that the hardware divides by itself

AVERAGE_SIZE = Rule(
    "average-size",
    "the number of taps",
    "few enough to divide exactly: 32768 for int16, and with padding 4096, or 2048 for int16",
    "split the pool into two with smaller windows",
)


def _sweeps(op: Op) -> list[Sweep]:
    source, attrs = op.input(0), op.attrs
    require_one_type(source, op.output)
    SHAPES.require(source.shape[-1:] == op.output.shape[-1:], list(op.output.shape))
    down, across = (attrs.filter_height, attrs.stride_h, 1), (attrs.filter_width, attrs.stride_w, 1)
    return model_sweeps(source, op.output, attrs.padding, down, across)


def _max_pool(op: Op, b: Builder) -> None:
    source, sweeps = read_through_padding(b, op.input(0), _sweeps(op), op.output.dtype.limits[0])
    action = Filter(Operation.MAX_POOL, fused_clamp(op))
    source, target = source.raw, b.write(op.output).raw
    down, across = sweeps
    in_two_passes = down.taps * across.stride + across.taps
    if not b.for_size and down.taps * across.taps > 2 * in_two_passes and target.shape[2] > 1:
        batches, _, width, depth = source.shape
        columns = b.temporary((batches, target.shape[1], width, depth), source.dtype)
        slide(b, Filter(Operation.MAX_POOL), source, columns, (down, Sweep()))
        source, sweeps = columns, [Sweep(), across]
    slide(b, action, source, target, sweeps)


def _average_pool(op: Op, b: Builder) -> None:
    sweeps, clamp = _sweeps(op), fused_clamp(op)
    value, target = op.input(0), b.write(op.output).raw
    taps = sweeps[0].taps * sweeps[1].taps
    WINDOW_SIZE.require(taps <= b.npu.max_extent, taps)
    counts = [_real_taps(sweeps[a - 1], value.shape[a], target.shape[a]) for a in (1, 2)]
    is_inside = counts[0].min() * counts[1].min() == taps
    if is_inside and value in b.padded and value.dtype in BYTES and taps <= _MAX_DIVIDED_TAPS**2:
        _average_through_padding(b, value, target, sweeps, clamp)
        return
    source = b.read(value).raw
    average = Filter(Operation.AVERAGE_POOL, clamp, rounding=Rounding.NATURAL)
    if is_inside:
        AVERAGE_SIZE.require(source.dtype is not DType.INT16 or taps <= 2**15, taps)
        slide(b, average._replace(scale=divisor_scale(taps)), source, target, sweeps)
    elif all(s.taps <= _MAX_DIVIDED_TAPS and s.stride <= b.npu.max_stride for s in sweeps):
        slide(b, average, source, target, sweeps)
    else:
        AVERAGE_SIZE.require(taps * source.dtype.size_bytes <= 4096, taps)
        _sum_and_divide(b, source, target, sweeps, np.outer(*counts), clamp)


def _average_through_padding(
    b: Builder, value: Value, target: Strided, sweeps: list[Sweep], clamp: Activation
) -> None:
    """The border of a PAD counts towards an average, as only a convolution's padding can."""
    fill, ones = b.padded[value].fill, np.ones((value.shape[3], sweeps[0].taps, sweeps[1].taps, 1))
    source, sweeps = read_through_padding(b, value, sweeps, fill)
    weights = uniform_weights(ones, divisor_scale(ones[0].size), bias=fill * ones[0].size)
    action = Filter(Operation.DEPTHWISE, clamp, weights, rounding=Rounding.NATURAL)
    slide(b, action, source, target, sweeps)


def _real_taps(sweep: Sweep, inputs: int, outputs: int) -> Array:
    """For each output along an axis, how many of its taps are not padding."""
    starts = np.arange(outputs) * sweep.stride - sweep.pad
    counts: Array = np.minimum(starts + sweep.taps, inputs) - np.maximum(starts, 0)
    return counts


def _sum_and_divide(
    b: Builder,
    source: Strided,
    target: Strided,
    sweeps: list[Sweep],
    counts: Array,
    clamp: Activation,
) -> None:
    """Multiplies each pixel's sum by a reciprocal that is a shade too large, to round outwards."""
    shift = 29 + int(counts.min()).bit_length()
    largest_sum = int(counts.max()) * max(map(abs, source.dtype.limits))
    AVERAGE_SIZE.require(largest_sum * int(counts.max()) < 2 ** (shift - 1), counts.max())
    ones = uniform_weights(np.ones((source.shape[3], sweeps[0].taps, sweeps[1].taps, 1)))
    sums = b.temporary(target.shape, DType.INT32)
    slide(b, Filter(Operation.DEPTHWISE, weights=ones), source, sums, sweeps)
    reciprocals = b.constant(2**shift // counts[..., None] + 1, DType.INT32)
    b.binary(Operation.MUL, sums, reciprocals, target, Scale(1, shift), clamp, Rounding.NATURAL)


LOWERINGS = (
    Lowering(
        ("MAX_POOL_2D",),
        _max_pool,
        "One operation for each batch. A large window or stride takes one for each axis.",
        (WINDOW_SIZE,),
    ),
    Lowering(
        ("AVERAGE_POOL_2D",),
        _average_pool,
        "As MAX_POOL_2D. A padded window above 8x8 is a sum, then a product with reciprocals.",
        (WINDOW_SIZE, AVERAGE_SIZE),
    ),
)
