"""Slides any window over a feature map, with kernels within the architecture's limits."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import DType, Value
from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale, Weights, Window
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.borders import pad
from npuc_ethosu.lower.patterns.large_strides import excess, over_blocks
from npuc_ethosu.lower.patterns.weights import uniform_weights, with_values
from npuc_ethosu.lower.patterns.window_1d import Window1D, every, hardware_parts, window_of
from npuc_ethosu.lower.rules import Rule
from npuc_ethosu.lower.strided import Strided, batch_and_depth, height_and_width

_LONG_COLUMN = 8
_DEEP = 8  # channels, enough to be read quickly at any stride
_LONGEST_16_BIT_SUM = 128
_MOST_SURPLUS = 4  # outputs computed for each that is kept

WINDOW_SIZE = Rule(
    "window-size",
    "the number of inputs to each output",
    "at most 65536, or 4096 for a depthwise convolution",
    "split the operator into two with smaller windows",
)
EXTENT = Rule(
    "extent",
    "the longest axis",
    "at most 65536",
    "split the tensor, or reshape it so that no axis is that long",
)


class Filter(NamedTuple):
    """What is computed from the inputs under each window."""

    operation: Operation
    clamp: Activation | None = None
    weights: Weights | None = None
    scale: Scale | None = None
    rounding: Rounding = Rounding.DOUBLE


def read_through_padding(
    b: Builder, value: Value, windows: list[Window1D], neutral: int
) -> tuple[Strided, list[Window1D]]:
    """A window's input, centered on `neutral`. If it was padded with that, the window pads."""
    padded = b.padded.get(value)
    if (
        padded
        and padded.fill == neutral
        and batch_and_depth(padded.inner.shape) == batch_and_depth(value.shape)
    ):
        wider = [
            window._replace(pad=window.pad + more)
            for window, more in zip(windows, height_and_width(padded.before), strict=True)
        ]
        return b.reshape_for_kernel(padded.inner, *padded.inner.shape).centered(neutral), wider
    return b.read(value).centered(neutral), windows


def slide(
    b: Builder, action: Filter, source: Strided, target: Strided, windows: Sequence[Window1D]
) -> None:
    """Computes `target` from `source`; both are [batch, height, width, depth]."""
    if max(*source.shape[1:], *target.shape[1:]) > b.limits.max_extent:
        for piece in _pieces(b.limits.max_extent, action, source, target, windows):
            slide(b, *piece)
        return
    if (
        not b.for_size
        and _is_quicker_across(source, target)
        and _fits(b.limits, action, *windows[::-1])
    ):
        source, target = (each.transposed((0, 2, 1, 3)) for each in (source, target))
        weights = action.weights and with_values(
            action.weights, action.weights.values.swapaxes(1, 2)
        )
        action, windows = action._replace(weights=weights), windows[::-1]
    down, across = (
        hardware_parts(b.limits, window, source.shape[axis], target.shape[axis])
        for axis, window in enumerate(windows, 1)
    )
    if not (down and across and _fits(b.limits, action, down[0].window, across[0].window)):
        if not _slide_far(b, action, source, target, windows):
            _slide_in_steps(b, action, source, target, windows)
        return
    if windows[0] == Window1D() and source.shape[1] == target.shape[1]:
        source, target = _stack_batches(b, source, target)
    for batch, y, x in itertools.product(range(target.shape[0]), down, across):
        ifm, ofm = source.pick(0, batch), target.pick(0, batch)
        for axis, part in enumerate((y, x)):
            ifm = every(ifm, axis, part.first_input, part.input_step)
            ofm = every(ofm, axis, part.first_output, part.output_step)
            if part.window == Window1D() and ifm.shape[axis] > ofm.shape[axis]:
                ifm = ifm.cut(axis, 0, ofm.shape[axis])  # a 1x1 kernel reads all its view
        apply_filter(b, action, ifm, ofm, window_of(y.window, x.window))


def _is_quicker_across(source: Strided, target: Strided) -> bool:
    """The MAC unit takes pixels two abreast, so one column of outputs leaves half of it idle."""
    _, height, width, _ = target.shape
    return width == 1 and height >= _LONG_COLUMN and source.shape[3] >= _DEEP


def apply_filter(
    b: Builder, action: Filter, source: Strided, target: Strided, window: Window
) -> None:
    """One kernel, between views of rank 3."""
    b.emit(
        action.operation,
        source.view(),
        target.view(),
        action.clamp,
        window=window,
        weights=action.weights,
        scale=action.scale,
        rounding=action.rounding,
    )


def reduce_rows(b: Builder, action: Filter, source: Strided, target: Strided) -> None:
    """Reduces [rows, reduced, depth] to [rows, depth], with one window for each row."""
    rows, count, _ = source.shape
    WINDOW_SIZE.require(_fits(b.limits, action, Window1D(), Window1D(count)), count)
    source, target = source.reshaped(1, *source.shape), target.reshaped(1, rows, 1, target.shape[1])
    slide(b, action, source, target, (Window1D(), Window1D(count)))


def _pieces(
    limit: int, action: Filter, source: Strided, target: Strided, windows: Sequence[Window1D]
) -> Iterator[tuple[Filter, Strided, Strided, Sequence[Window1D]]]:
    """Cuts the work along one axis that is too long for one kernel."""
    for axis, window in enumerate(windows, 1):
        inputs, outputs = source.shape[axis], target.shape[axis]
        if max(inputs, outputs) <= limit:
            continue
        WINDOW_SIZE.require(window.span <= limit, window.span)
        step = (limit - window.span) // window.stride + 1
        for first in range(0, outputs, step):
            count, start = min(step, outputs - first), first * window.stride - window.pad
            low, high = max(start, 0), min(start + window.reach(count), inputs)
            part = [*windows[: axis - 1], window._replace(pad=low - start), *windows[axis:]]
            yield action, source.cut(axis, low, high - low), target.cut(axis, first, count), part
        return
    mixes = action.operation is Operation.CONV
    WINDOW_SIZE.require(not mixes or source.shape[3] <= limit, source.shape[3])
    for first in range(0, target.shape[3], limit):
        count = min(limit, target.shape[3] - first)
        channels, weights = slice(first, first + count), action.weights
        weights = weights and with_values(weights, weights.values[channels], channels)
        ifm = source if mixes else source.cut(3, first, count)
        yield action._replace(weights=weights), ifm, target.cut(3, first, count), windows


def _fits(limits: Limits, action: Filter, y: Window1D, x: Window1D) -> bool:
    height, area = limits.max_pool_height, limits.max_pool_area
    if action.weights:
        height, area = limits.max_window_height, limits.max_window_area
    return y.span <= height and y.span * x.span <= area


def _stack_batches(b: Builder, source: Strided, target: Strided) -> tuple[Strided, Strided]:
    """Where windows do not span rows, all batches can be one tall map."""
    rows = source.shape[0] * source.shape[1]
    tall_source = source.try_reshape((1, rows, *source.shape[2:]))
    tall_target = target.try_reshape((1, rows, *target.shape[2:]))
    if rows <= b.limits.max_extent and tall_source and tall_target:
        return tall_source, tall_target
    return source, target


def _slide_far(
    b: Builder, action: Filter, source: Strided, target: Strided, windows: Sequence[Window1D]
) -> bool:
    """Takes a stride above the hardware's in a form that can run in stripes, if there is one."""
    if action.weights and action.operation is Operation.CONV:
        if folded := over_blocks(b, action.weights, source, target, windows):
            weights, blocks, over = folded
            slide(b, action._replace(weights=weights), blocks, target, over)
        return bool(folded)
    # Each channel on its own is little work: compute more outputs, and keep every few.
    batches, height, width, depth = target.shape
    down, across = excess(b.limits, windows[0], height), excess(b.limits, windows[1], width)
    if not (b.for_size and 1 < down * across <= _MOST_SURPLUS):
        return False
    shape = batches, (height - 1) * down + 1, (width - 1) * across + 1, depth
    surplus = b.temporary(shape, target.dtype, target.zero_point)
    shorter = [
        w._replace(stride=w.stride // n) for w, n in zip(windows, (down, across), strict=True)
    ]
    slide(b, action, source, surplus, shorter)
    b.copy(surplus.cut(1, 0, height, down).cut(2, 0, width, across), target)
    return True


def _slide_in_steps(
    b: Builder, action: Filter, source: Strided, target: Strided, windows: Sequence[Window1D]
) -> None:
    """Makes the padding real. If that is not enough, lays the windows out one after another."""
    before = [max(0, window.pad) for window in windows]
    sizes = [
        max(window.reach(outputs) - window.pad, inputs) + more
        for window, more, inputs, outputs in zip(
            windows,
            before,
            height_and_width(source.shape),
            height_and_width(target.shape),
            strict=True,
        )
    ]
    if sizes != list(height_and_width(source.shape)):
        batches, _, _, depth = source.shape
        wider = b.temporary((batches, *sizes, depth), source.dtype, source.zero_point)
        is_max = action.operation is Operation.MAX_POOL
        neutral = source.dtype.limits[0] if is_max else source.zero_point
        pad(b, source, wider, (0, *before, 0), neutral)
        slide(b, action, wider, target, [s._replace(pad=min(0, s.pad)) for s in windows])
    elif not _is_separable(action, source, windows):
        _slide_gathered(b, action, source, target, windows)
    elif action.operation in (Operation.MAX_POOL, Operation.MIN_POOL):
        columns = _pool_down(b, Filter(action.operation), source, target.shape[1], windows[0])
        slide(b, action, columns, target, (Window1D(), windows[1]))
    else:
        _average_across_then_down(b, action, source, target, windows)


def _is_separable(action: Filter, source: Strided, windows: Sequence[Window1D]) -> bool:
    """A maximum always is, and an average if 16 bits hold the sum of a row."""
    if action.weights or min(window.size for window in windows) == 1:
        return False
    fits = source.dtype.size_bytes == 1 and windows[1].size <= _LONGEST_16_BIT_SUM
    return fits or action.operation in (Operation.MAX_POOL, Operation.MIN_POOL)


def _pool_down(b: Builder, action: Filter, source: Strided, rows: int, window: Window1D) -> Strided:
    """Along this axis alone, the windows of any stride are a view and need no gathering."""
    batches, height, width, depth = source.shape
    result = b.temporary((batches, rows, width, depth), source.dtype)
    source = b.reshape_for_kernel(source, batches, height, 1, width * depth)
    slide(b, action, source, result.reshaped(batches, rows, 1, width * depth), (window, Window1D()))
    return result


def _average_across_then_down(
    b: Builder, action: Filter, source: Strided, target: Strided, windows: Sequence[Window1D]
) -> None:
    """A pool with a window cannot change the type, so a depthwise convolution widens to 16 bits."""
    down, across = windows
    ones = uniform_weights(np.ones((source.shape[3], 1, across.size, 1)))
    sums = b.temporary((*source.shape[:2], *target.shape[2:]), DType.INT16)
    slide(b, Filter(Operation.DEPTHWISE, weights=ones), source, sums, (Window1D(), across))
    averages = _pool_down(b, action._replace(clamp=None), sums, target.shape[1], down)
    b.unary(averages, target, clamp=action.clamp)


def _slide_gathered(
    b: Builder, action: Filter, source: Strided, target: Strided, windows: Sequence[Window1D]
) -> None:
    y, x = windows
    batches, height, width, _ = target.shape
    batch_stride, stride_y, stride_x, stride_c = source.strides
    depth, count = source.shape[3], y.size * x.size
    unfolded = source._replace(
        shape=(batches, height, width, y.size, x.size, depth),
        strides=(
            *(batch_stride, stride_y * y.stride, stride_x * x.stride),
            *(stride_y * y.dilation, stride_x * x.dilation, stride_c),
        ),
        offset=source.offset - y.pad * stride_y - x.pad * stride_x,
    )
    if action.weights and action.operation is Operation.CONV:
        WINDOW_SIZE.require(count * depth <= b.limits.max_extent, count * depth)
        flat = action._replace(weights=_rearranged(action.weights, 1, count * depth))
        patches = b.reshape_for_kernel(unfolded, batches, height, width, count * depth)
        slide(b, flat, patches, target, (Window1D(), Window1D()))
        return
    if action.weights:
        action = action._replace(weights=_rearranged(action.weights, count, 1))
    rows = (batches * height * width, target.shape[3])
    in_place = target.try_reshape(rows)
    result = in_place or b.temporary(rows, target.dtype, target.zero_point)
    reduce_rows(b, action, b.reshape_for_kernel(unfolded, rows[0], count, depth), result)
    if not in_place:
        b.copy(result.reshaped(*target.shape), target)


def _rearranged(weights: Weights, width: int, depth: int) -> Weights:
    return with_values(weights, weights.values.reshape(-1, 1, width, depth))
