"""Convolutions with a stride above the hardware's, over blocks of pixels that are read as one.

The blocks take no more room than the input, and each kernel that makes them writes all their rows,
so a cascade needs only a stripe of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Operation, Weights, Window
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.weights import uniform_weights, with_values
from npuc_ethosu.lower.patterns.window_1d import Window1D
from npuc_ethosu.lower.strided import Strided

_THIN_BLOCK = 32  # elements side by side, below which a wider block is copied more quickly


class _Fold(NamedTuple):
    """Along one axis, `blocks` blocks lie `step` inputs apart, and hold the first `kept`."""

    step: int
    kept: int
    blocks: int
    window: Window1D
    zeros_before: int  # weights, which bring the start of the window to that of a block


def excess(limits: Limits, window: Window1D, outputs: int) -> int:
    """The least factor of the stride that leaves one which the hardware has."""
    stride = window.stride if outputs > 1 else 1
    least = -(-stride // limits.max_stride)
    return next(factor for factor in range(least, stride + 1) if stride % factor == 0)


def over_blocks(
    b: Builder, weights: Weights, source: Strided, target: Strided, windows: Sequence[Window1D]
) -> tuple[Weights, Strided, list[Window1D]] | None:
    """The weights, input and windows of an equal convolution, if a stride is too large."""
    steps = [excess(b.limits, w, target.shape[axis]) for axis, w in enumerate(windows, 1)]
    is_plain = (
        w.dilation == 1 and w.pad >= 0 for w, s in zip(windows, steps, strict=True) if s > 1
    )
    if max(steps) == 1 or not all(is_plain):
        return None
    depth = source.shape[3]
    if steps[1] > 1 and windows[1].stride * depth <= _THIN_BLOCK:
        steps[1] = windows[1].stride
    y, x = (
        _fold(windows[axis - 1], steps[axis - 1], source.shape[axis], target.shape[axis])
        for axis in (1, 2)
    )
    if y.kept * x.kept * depth > b.limits.max_extent or min(y.blocks, x.blocks) < 1:
        return None
    values = _folded_weights(weights.values, y, x)
    return with_values(weights, values), _blocks(b, source, y, x), [y.window, x.window]


def _fold(window: Window1D, step: int, inputs: int, outputs: int) -> _Fold:
    if step == 1:
        return _Fold(1, 1, inputs, window._replace(stride=window.stride if outputs > 1 else 1), 0)
    if window.size <= window.stride and not window.pad:
        blocks = min(outputs, -(-inputs // window.stride))
        return _Fold(window.stride, window.size, blocks, Window1D(), 0)
    zeros = -window.pad % step
    size, pad = -(-(zeros + window.size) // step), (window.pad + zeros) // step
    blocks = -(-min(inputs, window.reach(outputs) - window.pad) // step)
    return _Fold(step, step, blocks, Window1D(size, window.stride // step, pad=pad), zeros)


def _folded_weights(values: Array, y: _Fold, x: _Fold) -> Array:
    margins = [
        (fold.zeros_before, fold.window.size * fold.kept - fold.zeros_before - size)
        for fold, size in zip((y, x), values.shape[1:3], strict=True)
    ]
    shape = len(values), y.window.size, y.kept, x.window.size, x.kept, -1
    spread = np.pad(values, [(0, 0), *margins, (0, 0)]).reshape(shape).swapaxes(2, 3)
    return spread.reshape(*spread.shape[:3], -1)


def _blocks(b: Builder, source: Strided, y: _Fold, x: _Fold) -> Strided:
    """A feature map whose depth holds the rows of a block, one after another."""
    batches, height, width, depth = source.shape
    source = b.reshape_for_kernel(source, batches, height, width * depth)
    run = x.kept * depth
    whole = min(x.blocks, (width - x.kept) // x.step + 1)  # the blocks that end inside a row
    parts = []  # of each row, as [batch, height, blocks, elements], and the first block's number
    if whole:
        strides = (*source.strides[:2], x.step * depth, 1)
        parts.append((source._replace(shape=(batches, height, whole, run), strides=strides), 0))
    if y.kept == 1 and whole == x.blocks:
        return parts[0][0].cut(1, 0, y.blocks, y.step)
    result = b.temporary(
        (batches, y.blocks, x.blocks, y.kept, run), source.dtype, source.zero_point
    )
    if whole < x.blocks:
        rest = (width - whole * x.step) * depth
        last = source.cut(2, whole * x.step * depth, rest).reshaped(batches, height, 1, rest)
        parts.append((last, whole))
        b.fill([result.pick(2, whole).cut(3, rest, run - rest)], source.zero_point)
    for row in range(y.kept):
        count = min(y.blocks, len(range(row, height, y.step)))
        for part, first in parts:
            target = result.pick(3, row).cut(2, first, part.shape[2]).cut(3, 0, part.shape[3])
            if count:
                _copy_rows(b, part.cut(1, row, count, y.step), target)
            else:
                b.fill([target], source.zero_point)
    return result.reshaped(batches, y.blocks, x.blocks, y.kept * run)


def _copy_rows(b: Builder, source: Strided, target: Strided) -> None:
    """A last row that `source` lacks comes from a convolution's padding, in the same kernel."""
    for batch in range(target.shape[0]):
        ifm, ofm = source.pick(0, batch), target.pick(0, batch)
        if ifm.shape == ofm.shape:
            b.unary(ifm.raw, ofm.raw)
            continue
        lower_row = np.broadcast_to(np.array([0, 1])[:, None, None], (ofm.shape[2], 2, 1, 1))
        fields = {"window": Window(height=2, pad_top=1), "weights": uniform_weights(lower_row)}
        b.emit(Operation.DEPTHWISE, ifm.view(), ofm.view(), None, **fields)
