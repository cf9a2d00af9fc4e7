"""Max and average pools. TFLite pools stored values, so zero points play no part."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, Value, attrs
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import divisor_scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.weights import uniform_weights
from npuc_ethosu.lower.patterns.window_1d import Window1D, operator_windows
from npuc_ethosu.lower.patterns.windows import WINDOW_SIZE, Filter, read_through_padding, slide
from npuc_ethosu.lower.rules import BYTES, SHAPES, Lowering, Rule, require_one_type
from npuc_ethosu.lower.scaling import fused_clamp
from npuc_ethosu.lower.strided import Strided

AVERAGE_SIZE = Rule(
    "average-size",
    "the area of the window",
    "small enough to divide exactly: 32768 for int16, and with padding 4096, or 2048 for int16",
    "split the pool into two with smaller windows",
)


def _windows(op: Op) -> list[Window1D]:
    source, options = op.input(0), op.attrs_as(attrs.Pool2DOptions)
    require_one_type(source, op.output)
    SHAPES.require(source.shape[-1:] == op.output.shape[-1:], list(op.output.shape))
    return operator_windows(op, options.filter_height, options.filter_width)


def _max_pool(op: Op, b: Builder) -> None:
    maximum(b, op.input(0), b.write(op.output).raw, _windows(op), fused_clamp(op))


def maximum(
    b: Builder, value: Value, target: Strided, windows: list[Window1D], clamp: Activation
) -> None:
    source, windows = read_through_padding(b, value, windows, value.dtype.limits[0])
    action, source = Filter(Operation.MAX_POOL, clamp), source.raw
    down, across = windows
    in_two_passes = down.size * across.stride + across.size
    if not b.for_size and down.size * across.size > 2 * in_two_passes and target.shape[2] > 1:
        batches, _, width, depth = source.shape
        columns = b.temporary((batches, target.shape[1], width, depth), source.dtype)
        slide(b, Filter(Operation.MAX_POOL), source, columns, (down, Window1D()))
        source, windows = columns, [Window1D(), across]
    slide(b, action, source, target, windows)


def _average_pool(op: Op, b: Builder) -> None:
    average(b, op.input(0), b.write(op.output).raw, _windows(op), fused_clamp(op))


def average(
    b: Builder,
    value: Value,
    target: Strided,
    windows: list[Window1D],
    clamp: Activation,
    zero_point: int = 0,
) -> None:
    """Of the inputs less `zero_point`, with halves rounded away from zero."""
    area = windows[0].size * windows[1].size
    WINDOW_SIZE.require(area <= b.limits.max_pool_area, area)
    counts = [_real_inputs(windows[a - 1], value.shape[a], target.shape[a]) for a in (1, 2)]
    side, bits = b.limits.max_padded_average, b.limits.multiplier_bits
    is_inside = counts[0].min() * counts[1].min() == area
    if is_inside and value in b.padded and value.dtype in BYTES and area <= side**2:
        _average_through_padding(b, value, target, windows, clamp, zero_point)
        return
    source = b.read(value).centered(zero_point)
    mean = Filter(Operation.AVERAGE_POOL, clamp, rounding=Rounding.NATURAL)
    if is_inside:
        if source.dtype is DType.INT16:
            AVERAGE_SIZE.require(area << 17 <= 2**bits, area)
            bits = min(bits, (area << 17).bit_length())  # so that MUL can take the multiplier too
        slide(b, mean._replace(scale=divisor_scale(area, bits)), source, target, windows)
    elif all(s.size <= side and s.stride <= b.limits.max_stride for s in windows):
        slide(b, mean, source, target, windows)
    else:
        AVERAGE_SIZE.require(area * source.dtype.size_bytes <= 4096, area)
        _sum_and_divide(b, source, target, windows, np.outer(*counts), clamp)


def _average_through_padding(
    b: Builder,
    value: Value,
    target: Strided,
    windows: list[Window1D],
    clamp: Activation,
    zero_point: int,
) -> None:
    """The border of a PAD counts towards an average, as only a convolution's padding can."""
    fill, ones = (
        b.padded[value].fill,
        np.ones((value.shape[3], windows[0].size, windows[1].size, 1)),
    )
    source, windows = read_through_padding(b, value, windows, fill)
    scale = divisor_scale(ones[0].size, b.limits.multiplier_bits)
    weights = uniform_weights(ones, scale, bias=(fill - zero_point) * ones[0].size)
    action = Filter(Operation.DEPTHWISE, clamp, weights, rounding=Rounding.NATURAL)
    slide(b, action, source, target, windows)


def _real_inputs(window: Window1D, inputs: int, outputs: int) -> Array:
    """For each output along an axis, how many of its inputs are not padding."""
    starts = np.arange(outputs) * window.stride - window.pad
    counts: Array = np.minimum(starts + window.size, inputs) - np.maximum(starts, 0)
    return counts


def _sum_and_divide(
    b: Builder,
    source: Strided,
    target: Strided,
    windows: list[Window1D],
    counts: Array,
    clamp: Activation,
) -> None:
    """Multiplies each pixel's sum by a reciprocal that is a shade too large, to round outwards."""
    shift = 29 + int(counts.min()).bit_length()
    largest_sum = int(counts.max()) * max(
        abs(end - source.zero_point) for end in source.dtype.limits
    )
    if largest_sum * int(counts.max()) < 2**30:
        shift = min(shift, 31)  # up to which natural rounding is no setting of its own
    AVERAGE_SIZE.require(largest_sum * int(counts.max()) < 2 ** (shift - 1), counts.max())
    ones = uniform_weights(np.ones((source.shape[3], windows[0].size, windows[1].size, 1)))
    sums = b.temporary(target.shape, DType.INT32)
    slide(b, Filter(Operation.DEPTHWISE, weights=ones), source, sums, windows)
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
