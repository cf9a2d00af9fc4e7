"""Alternatives to a sum over a whole feature map: a global average pool, or a mean.

With one output pixel the MAC unit works on one pixel at a time, and nothing can start until the
whole input exists. Summing along one axis first, into 16 bits, loses nothing and mends either.
"""

from __future__ import annotations

import math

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
from npuc_ethosu.ir.views import whole_view
from npuc_ethosu.lower.patterns.weights import uniform_weights

_LONGEST_SUM = 128  # values of up to 255 that 16 bits can hold the sum of
_UNCLAMPED = Activation(*DType.INT16.limits)


def is_global_sum(kernel: Kernel) -> bool:
    height, width, _ = kernel.ifm.shape
    return (
        kernel.operation is Operation.AVERAGE_POOL
        and kernel.scale is not None
        and kernel.ofm.shape.height == kernel.ofm.shape.width == 1
        and kernel.ifm.dtype.size_bytes == 1
        and kernel.window._replace(stride_y=1, stride_x=1) == Window(height, width)
        and min(height, width) > 1
    )


def columns_first(kernel: Kernel, limits: Limits) -> list[Kernel]:
    """Quicker: all columns are summed side by side, four rows a step."""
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
    """Smaller: each row is summed as it is made, so the input can be a rolling buffer."""
    height, width, depth = kernel.ifm.shape
    if width > _LONGEST_SUM:
        return [kernel]
    sums = _partial_sums(kernel, Size(height, 1, depth))
    return [_sum(kernel, kernel.ifm, sums, Window(width=width)), *_total(kernel, sums)]


def as_convolution(kernel: Kernel, limits: Limits) -> list[Kernel] | None:
    """A sum over windows as a depthwise convolution with ones, unless the windows are too large."""
    window, depth = kernel.window, kernel.ifm.shape.depth
    if window.height > limits.max_window_height or math.prod(window[:2]) > limits.max_window_area:
        return None
    assert kernel.scale is not None
    weights = uniform_weights(np.ones((depth, window.height, window.width, 1)), kernel.scale)
    return [kernel._replace(operation=Operation.DEPTHWISE, weights=weights, scale=None)]


def _partial_sums(kernel: Kernel, shape: Size) -> View:
    return whole_view(Tensor(f"{kernel.ofm.tensor.name} (partial sums)", shape, DType.INT16))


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
