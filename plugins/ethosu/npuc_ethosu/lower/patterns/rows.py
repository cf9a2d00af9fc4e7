"""Multiplies rows by a constant matrix."""

from __future__ import annotations

import numpy as np

from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.borders import pad
from npuc_ethosu.lower.patterns.weights import with_values
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.patterns.windows import Filter, slide
from npuc_ethosu.lower.rules import SHAPES
from npuc_ethosu.lower.strided import Strided, size_of

_WIDTHS_TRIED = 64  # for one that divides a long row


def multiply_rows(b: Builder, action: Filter, source: Strided, target: Strided) -> None:
    """Multiplies each row of `source` by a matrix, as the pixels of a 1x1 convolution."""
    assert action.weights
    channels, _, _, depth = action.weights.values.shape
    rows, leftover = divmod(source.elements, depth)
    SHAPES.require(not leftover and target.elements == rows * channels, list(target.shape))
    if depth > b.limits.max_extent:
        _multiply_long_rows(b, action, b.reshape_for_kernel(source, rows, depth), target)
        return
    height, width = (1, rows) if source.shape[-1:] != (depth,) else size_of(source.shape)[:2]
    micro_height = b.npu.micro_block.height
    if height == 1 and width % (micro_height * b.npu.micro_block.width) == 0:
        height, width = micro_height, width // micro_height
    source = b.reshape_for_kernel(source, 1, height, width, depth)
    slide(b, action, source, target.reshaped(1, height, width, channels), (Window1D(), Window1D()))


def _multiply_long_rows(b: Builder, action: Filter, source: Strided, target: Strided) -> None:
    """A row that is too deep for one pixel is several, under a window as wide as they are."""
    assert action.weights
    (rows, depth), values = source.shape, action.weights.values
    least = -(-depth // b.limits.max_extent)
    width = min(range(least, least + _WIDTHS_TRIED), key=lambda width: -depth % width)
    if spare := -depth % width:
        longer = b.temporary((rows, depth + spare), source.dtype, source.zero_point)
        pad(b, source, longer, (0, 0), source.zero_point)
        source, values = longer, np.pad(values, [(0, 0), (0, 0), (0, 0), (0, spare)])
    weights = with_values(action.weights, values.reshape(len(values), 1, width, -1))
    ifm = source.reshaped(1, rows, width, source.shape[1] // width)
    ofm = target.reshaped(1, rows, 1, len(values))
    slide(b, action._replace(weights=weights), ifm, ofm, (Window1D(), Window1D(width)))
