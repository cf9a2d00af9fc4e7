"""An alternative to a convolution over a narrow input with few channels, such as a spectrogram.

One row of its window may be too short to fill the MAC unit's lanes. If what each output column
reads is first copied into a strip, rows are neighbours too, and a stride's worth is one pixel.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import (
    Activation,
    Kernel,
    Operation,
    Size,
    Tensor,
    Upscale,
    View,
    Window,
)
from npuc_ethosu.ir.views import make_view, whole_view
from npuc_ethosu.transforms.cache_copies import copy_pixels

_MOST_STRIPS = 8  # each takes a command to copy


def strips_first(kernel: Kernel, limits: Limits) -> list[Kernel] | None:
    """None where that fills no more lanes."""
    window, ifm, columns = kernel.window, kernel.ifm, kernel.ofm.shape.width
    (height, width, depth), fold = ifm.shape, window.stride_y
    if not (
        kernel.operation is Operation.CONV
        and kernel.weights
        and (window.dilation_y, window.dilation_x, window.upscale) == (1, 1, Upscale.NONE)
        and 1 < fold <= limits.input_lanes // (window.width * depth)
        and window.pad_top % fold == 0
        and ifm.stride_x == depth
        and columns <= min(_MOST_STRIPS, height)
        and window.pad_left < window.width <= width
        and (columns - 1) * window.stride_x - window.pad_left < width
    ):
        return None
    pixels, lanes = -(-height // fold), fold * window.width * depth
    strips = whole_view(
        Tensor(f"{ifm.tensor.name} (strips)", Size(columns, pixels, lanes), ifm.dtype)
    )
    values = np.pad(kernel.weights.values, [(0, 0), (0, -window.height % fold), (0, 0), (0, 0)])
    values = values.reshape(len(values), -1, 1, lanes)
    upright = make_view(strips, Size(pixels, columns, lanes), 0, lanes, strips.stride_y)
    folded = kernel._replace(
        ifm=upright._replace(zero_point=ifm.zero_point),
        window=Window(height=values.shape[1], pad_top=window.pad_top // fold),
        weights=replace(kernel.weights, values=values),
    )
    return [*_copies(kernel, strips), folded]


def _copies(kernel: Kernel, strips: View) -> Iterator[Kernel]:
    """Padding is the zero point, to which a copy of any part of the input is clamped."""
    window, ifm = kernel.window, kernel.ifm
    (height, width, depth), columns = ifm.shape, strips.shape.height
    row, fill = window.width * depth, Activation(ifm.zero_point, ifm.zero_point)

    def copy(shape: Size, x: int, offset: int, step: int, clamp: Activation | None) -> Kernel:
        source = make_view(ifm, shape, ifm.offset + x * depth, 0, ifm.stride_y)
        return copy_pixels(source, make_view(strips, shape, offset, 0, step), kernel, clamp)

    for column in range(columns):
        start = column * window.stride_x - window.pad_left
        cuts = 0, max(-start, 0), min(width - start, window.width), window.width
        for (first, end), clamp in zip(pairwise(cuts), (fill, None, fill), strict=True):
            if first < end:
                shape = Size(1, height, (end - first) * depth)
                offset = column * strips.stride_y + first * depth
                yield copy(shape, 0 if clamp else start + first, offset, row, clamp)
    for y in range(height, strips.stride_y // row):
        yield copy(Size(1, columns, row), 0, y * row, strips.stride_y, fill)
