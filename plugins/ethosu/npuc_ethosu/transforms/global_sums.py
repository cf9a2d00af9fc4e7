"""Alternatives to a sum over a whole feature map: a global average pool, or a mean.

With one output pixel the MAC unit works on one pixel at a time, and nothing can start until the
whole input exists. Summing along one axis first, into a wider type, loses nothing and mends either.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from npuc.ir import DType
from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import (
    Activation,
    Kernel,
    Operation,
    Scale,
    Size,
    Tensor,
    View,
    Weights,
    Window,
)
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.ir.views import make_view, whole_view
from npuc_ethosu.lower.patterns.weights import uniform_weights

_LONGEST_SUM = 128  # values of up to 255 that 16 bits can hold the sum of
# With this many pixels, the MAC unit takes as long for a step as the decoder does for its weights.
_ENOUGH_SUMS = 8
_UNCLAMPED = Activation(*DType.INT16.limits)


def is_global_sum(kernel: Kernel) -> bool:
    height, width, _ = kernel.ifm.shape
    return (
        kernel.operation is Operation.AVERAGE_POOL
        and kernel.scale is not None
        and kernel.ofm.shape.height == kernel.ofm.shape.width == 1
        and kernel.window._replace(stride_y=1, stride_x=1) == Window(height, width)
        and min(height, width) > 1
    )


def quicker_sums(kernel: Kernel, limits: Limits) -> Iterator[list[Kernel]]:
    """Each makes several partial sums side by side, four taps a step."""
    height, width, _ = kernel.ifm.shape
    is_bytes = kernel.ifm.dtype.size_bytes == 1
    if is_bytes:
        yield columns_first(kernel, limits)
    elif not _fits_words(kernel):
        return
    rows, columns = (min(max(n // _ENOUGH_SUMS, 1), limits.max_stride) for n in (height, width))
    for window in Window(height, columns, stride_x=columns), Window(rows, width, stride_y=rows):
        area = window.height * window.width
        if window.height > limits.max_window_height or area > limits.max_window_area:
            continue
        if not is_bytes or (window.stride_y * window.stride_x > 1 and area <= _LONGEST_SUM):
            yield _in_windows(kernel, window)


def columns_first(kernel: Kernel, limits: Limits) -> list[Kernel]:
    """Of bytes, in as many bands of rows as it takes."""
    height, width, depth = kernel.ifm.shape
    band_rows = min(limits.max_window_height, _LONGEST_SUM)
    starts = range(0, height, band_rows)
    sums = _partial_sums(kernel, Size(len(starts), width, depth))
    steps = []
    for band, start in enumerate(starts):
        rows = min(band_rows, height - start)
        ifm = kernel.ifm._replace(
            shape=Size(rows, width, depth), offset=kernel.ifm.offset + start * kernel.ifm.stride_y
        )
        ofm = sums._replace(shape=Size(1, width, depth), offset=band * sums.stride_y)
        steps.append(_sum(kernel, ifm, ofm, Window(height=rows)))
    return [*steps, *_total(kernel, sums)]


def rows_first(kernel: Kernel) -> list[Kernel]:
    """Smaller: each row of bytes is summed as it is made, so the input can be a rolling buffer."""
    width = kernel.ifm.shape.width
    return [kernel] if width > _LONGEST_SUM else _in_windows(kernel, Window(width=width))


def is_large_sum_of_bytes(kernel: Kernel) -> bool:
    """Whether `as_convolution` may be quicker: a pool takes one tap a step, and at least four."""
    height, width, _ = kernel.ofm.shape
    return (
        kernel.operation is Operation.AVERAGE_POOL
        and kernel.scale is not None
        and kernel.ifm.dtype.size_bytes == 1
        and height * width >= _ENOUGH_SUMS
    )


def as_convolution(kernel: Kernel, limits: Limits) -> list[Kernel] | None:
    """A sum over windows as a depthwise convolution with ones, unless the windows are too large."""
    window, depth = kernel.window, kernel.ifm.shape.depth
    if window.height > limits.max_window_height or math.prod(window[:2]) > limits.max_window_area:
        return None
    assert kernel.scale is not None
    weights = uniform_weights(np.ones((depth, window.height, window.width, 1)), kernel.scale)
    return [kernel._replace(operation=Operation.DEPTHWISE, weights=weights, scale=None)]


def _in_windows(kernel: Kernel, window: Window) -> list[Kernel]:
    """Windows that lie side by side cover the input, and the last may reach into padding."""
    height, width, depth = kernel.ifm.shape
    shape = Size(-(-height // window.height), -(-width // window.width), depth)
    sums = _partial_sums(kernel, shape)
    total = _total if sums.dtype is DType.INT16 else _total_of_words
    return [_sum(kernel, kernel.ifm, sums, window), *total(kernel, sums)]


def _partial_sums(kernel: Kernel, shape: Size) -> View:
    dtype = DType.INT16 if kernel.ifm.dtype.size_bytes == 1 else DType.INT32
    return whole_view(Tensor(f"{kernel.ofm.tensor.name} (partial sums)", shape, dtype))


def _sum(kernel: Kernel, ifm: View, ofm: View, window: Window) -> Kernel:
    """A depthwise convolution with ones, since a pool with a window cannot change the type."""
    depth = ifm.shape.depth
    ones, zeros = np.ones(depth, np.int64), np.zeros(depth, np.int64)
    values = np.ones((depth, window.height, window.width, 1), np.int16)
    weights = Weights(values, zeros, ones, zeros)
    return Kernel(
        Operation.DEPTHWISE,
        ifm,
        ofm,
        _UNCLAMPED,
        window=window,
        weights=weights,
        sources=kernel.sources,
    )


def _total(kernel: Kernel, sums: View) -> list[Kernel]:
    """The scaled sum, in 16 bits, then in the output's type."""
    height, width, _ = sums.shape
    total = _partial_sums(kernel, kernel.ofm.shape)
    return [
        kernel._replace(ifm=sums, ofm=total, window=Window(height, width), activation=_UNCLAMPED),
        kernel._replace(ifm=total, window=Window(), scale=Scale()),
    ]


def _fits_words(kernel: Kernel) -> bool:
    """Whether int32 holds the multiplier and any sum of the int16 input."""
    assert kernel.scale is not None
    area = kernel.window.height * kernel.window.width
    largest = area * (2**15 + abs(kernel.ifm.zero_point))
    return kernel.ifm.dtype is DType.INT16 and max(largest, kernel.scale.multiplier) < 2**31


def _total_of_words(kernel: Kernel, sums: View) -> list[Kernel]:
    """No pool takes int32, so one half is added to the other until one sum is left.

    Of an output scale, int32 inputs get only the shift, so the multiplier is an operand.
    """
    assert kernel.scale is not None
    depth, count, steps = sums.shape.depth, sums.shape.height * sums.shape.width, []

    def some(first: int, number: int) -> View:
        if sums.shape.height == 1:
            return make_view(sums, Size(1, number, depth), first * depth, 0, depth)
        return make_view(sums, Size(number, 1, depth), first * depth, depth, 0)

    while half := count // 2:
        count -= half
        low, high = some(0, half), some(count, half)
        steps.append(
            Kernel(Operation.ADD, low, low, _UNCLAMPED, high, scale=UNIT, sources=kernel.sources)
        )
    data = np.array([kernel.scale.multiplier], np.int32)
    factor = Tensor(f"{kernel.ofm.tensor.name} (multiplier)", Size(1, 1, 1), DType.INT32, data=data)
    product = kernel._replace(
        operation=Operation.MUL,
        ifm=some(0, 1),
        ifm2=whole_view(factor),
        window=Window(),
        scale=Scale(1, kernel.scale.shift),
    )
    return [*steps, product]
