"""Alternatives to a convolution over few channels, such as the first layer of an image model.

The MAC unit takes several input channels at a time, so three leave most of it idle. Neighbouring
pixels of a dense row are neighbouring bytes, and can be read as further channels of one pixel.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Activation, Kernel, Operation, Size, Tensor, Upscale, View
from npuc_ethosu.ir.views import whole_view
from npuc_ethosu.transforms.cache_copies import copy_rows

_MOST_EDGE_COLUMNS = 4
_LONGEST_COPIED_ROW = 256  # elements


def thin_convolution_alternatives(kernel: Kernel, limits: Limits) -> Iterator[list[Kernel]]:
    window, ifm = kernel.window, kernel.ifm
    is_thin = window.width * ifm.shape.depth <= 2 * limits.input_lanes
    if kernel.operation is Operation.DEPTHWISE and is_thin:
        kernel = _as_dense(kernel)
    if (
        kernel.operation is not Operation.CONV
        or not ifm.stride_x == ifm.shape.depth < limits.input_lanes
        or window.width == 1
        or (window.dilation_x, window.upscale) != (1, Upscale.NONE)
    ):
        return
    if window.stride_x > 1 and ifm.shape.width % window.stride_x == 0:
        yield [_strides_as_channels(kernel)]
    # The output columns whose windows lie wholly inside the input.
    first = -(-window.pad_left // window.stride_x)
    last = (ifm.shape.width + window.pad_left - window.width) // window.stride_x + 1
    inner = range(first, min(last, kernel.ofm.shape.width))
    edges = [range(x, x + 1) for x in range(kernel.ofm.shape.width) if x not in inner]
    if edges and ifm.shape.width * ifm.shape.depth <= _LONGEST_COPIED_ROW:
        yield _padded_first(kernel)
    if inner and len(edges) <= _MOST_EDGE_COLUMNS:
        parts = [_window_as_channels(kernel, columns) for columns in (*edges, inner)]
        if all(part.ifm.shape.depth > 0 for part in parts):
            yield parts


def _as_dense(kernel: Kernel) -> Kernel:
    """A depthwise convolution as an ordinary one, whose weights between channels are zero."""
    assert kernel.weights is not None
    values, depth = kernel.weights.values, kernel.ifm.shape.depth
    values = values * np.eye(depth, dtype=values.dtype)[:, None, None, :]
    return kernel._replace(operation=Operation.CONV, weights=replace(kernel.weights, values=values))


def _strides_as_channels(kernel: Kernel) -> Kernel:
    """Each stride's worth of pixels becomes one, and the window is padded with zeros to suit."""
    assert kernel.weights is not None
    window, ifm, fold = kernel.window, kernel.ifm, kernel.window.stride_x
    before = -window.pad_left % fold
    after = -(before + window.width) % fold
    values = np.pad(kernel.weights.values, [(0, 0), (0, 0), (before, after), (0, 0)])
    height, width, depth = ifm.shape
    values = values.reshape(len(values), window.height, -1, fold * depth)
    shape = Size(height, width // fold, fold * depth)
    return kernel._replace(
        ifm=ifm._replace(shape=shape, stride_x=fold * depth),
        window=window._replace(
            width=values.shape[2], stride_x=1, pad_left=(window.pad_left + before) // fold
        ),
        weights=replace(kernel.weights, values=values),
    )


def _padded_first(kernel: Kernel) -> list[Kernel]:
    """Copies a small input between columns of padding, so that no column is at the edge."""
    window, ifm = kernel.window, kernel.ifm
    height, width, depth = ifm.shape
    reach = (kernel.ofm.shape.width - 1) * window.stride_x + window.width
    shape = Size(height, max(reach, window.pad_left + width), depth)
    tensor = Tensor(f"{ifm.tensor.name} (padded)", shape, ifm.dtype)
    padded = whole_view(tensor)._replace(zero_point=ifm.zero_point)

    def copy(source: View, x: int, columns: int, clamp: Activation | None) -> Kernel:
        target = padded._replace(shape=Size(height, columns, depth), offset=x * depth)
        return copy_rows(source, target, kernel, clamp)

    fill, inner_end = Activation(ifm.zero_point, ifm.zero_point), window.pad_left + width
    steps = [copy(ifm, window.pad_left, width, None)]
    for x, columns in (0, window.pad_left), (inner_end, shape.width - inner_end):
        steps += [copy(ifm, x + n, min(width, columns - n), fill) for n in range(0, columns, width)]
    unpadded = kernel._replace(ifm=padded, window=window._replace(pad_left=0))
    return [*steps, _window_as_channels(unpadded, range(kernel.ofm.shape.width))]


def _window_as_channels(kernel: Kernel, columns: range) -> Kernel:
    """Some output columns, from a view whose pixels are the overlapping rows of their windows.

    Such a view cannot be padded, so a column at the edge drops the weights that fall outside.
    """
    assert kernel.weights is not None
    window, ifm, ofm = kernel.window, kernel.ifm, kernel.ofm
    start = columns.start * window.stride_x - window.pad_left
    inside = slice(max(-start, 0), max(min(window.width, ifm.shape.width - start), 0))
    values = kernel.weights.values[:, :, inside]
    depth = values.shape[2] * ifm.shape.depth
    return kernel._replace(
        ifm=ifm._replace(
            shape=ifm.shape._replace(width=len(columns), depth=depth),
            offset=ifm.offset + max(start, 0) * ifm.stride_x,
            stride_x=window.stride_x * ifm.stride_x,
        ),
        ofm=ofm._replace(
            shape=ofm.shape._replace(width=len(columns)),
            offset=ofm.offset + columns.start * ofm.stride_x,
        ),
        window=window._replace(width=1, stride_x=1, pad_left=0),
        weights=replace(kernel.weights, values=values.reshape(*values.shape[:2], 1, depth)),
    )
