"""The geometry of sliding windows."""

from __future__ import annotations

from typing import NamedTuple

from npuc.ir import Op, tosa
from npuc.ir.attrs import Pool2DOptions
from npuc.ir.windows import padding, sliding, sliding_3d
from npuc_reference_cpu.checks import require


class Axis(NamedTuple):
    """Tap t of window w reads element w * stride + t * dilation - padding, if there is one."""

    elements: int
    windows: int
    taps: int
    stride: int
    dilation: int
    padding: int


def window_axes(op: Op) -> tuple[Axis, Axis]:
    """The rows and columns of a convolution or a pool.

    A transposed convolution slides over its output, so its windows are its input's elements.
    """
    if tosa.name_of(op):
        return _tosa_axis(op, 1), _tosa_axis(op, 2)
    motion = sliding(op)
    source, result = op.input(0).shape, op.output.shape
    if op.kind == "TRANSPOSE_CONV":
        source, result = result, op.input(2).shape
    pool = op.attrs_as(Pool2DOptions) if op.kind.endswith("POOL_2D") else None
    taps = (pool.filter_height, pool.filter_width) if pool else op.input(1).shape[1:3]
    require(op, len(source) == len(result) == 4, "tensors that are not of rank 4")
    strides, dilations = motion.strides, motion.dilations
    require(op, min(*taps, *strides, *dilations) > 0, "a window, stride or dilation below 1")

    def axis(index: int) -> Axis:
        size, window = source[1 + index], (taps[index], strides[index], dilations[index])
        return Axis(size, result[1 + index], *window, padding(motion.padding, size, *window)[0])

    return axis(0), axis(1)


def _tosa_axis(op: Op, axis: int) -> Axis:
    slide = tosa.options(op).rows if axis == 1 else tosa.options(op).columns
    lengths = op.input(0).shape[axis], slide.outputs
    elements, windows = lengths[::-1] if tosa.name_of(op) == "TRANSPOSE_CONV" else lengths
    return Axis(elements, windows, slide.size, slide.stride, slide.dilation, slide.before)


def volume_axes(op: Op) -> list[Axis]:
    """The depth, rows and columns of a 3-D convolution, in the manner of `window_axes`."""
    motion = sliding_3d(op)
    source, result = op.input(0).shape, op.output.shape
    if op.kind == "CONV_3D_TRANSPOSE":
        source, result = result, op.input(2).shape
    require(op, len(source) == len(result) == 5, "tensors that are not of rank 5")
    require(op, min(*motion.strides, *motion.dilations) > 0, "a stride or dilation below 1")
    windows = zip(op.input(1).shape[:3], motion.strides, motion.dilations, strict=True)
    return [
        Axis(size, count, *window, padding(motion.padding, size, *window)[0])
        for size, count, window in zip(source[1:4], result[1:4], windows, strict=True)
    ]
