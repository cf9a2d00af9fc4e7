"""Which elements of its input an operator reads: sliding windows, resizes and strided slices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import attrs
from npuc.ir.graph import Op
from npuc.ir.types import Array

__all__ = [
    "Sliding",
    "bilinear_positions",
    "dilated",
    "nearest_positions",
    "output_size",
    "padding",
    "resize_spans",
    "sliding",
    "strided_positions",
]


class Sliding(NamedTuple):
    """The attributes that convolutions and pools share. Pairs are for rows, then columns."""

    padding: str
    strides: tuple[int, int]
    dilations: tuple[int, int] = (1, 1)


def sliding(op: Op) -> Sliding:
    """How the window of a convolution, a transposed convolution or a pool moves."""
    match op.attrs:
        case attrs.Conv2DOptions() | attrs.DepthwiseConv2DOptions() as options:
            dilations = options.dilation_h_factor, options.dilation_w_factor
            return Sliding(options.padding, (options.stride_h, options.stride_w), dilations)
        case attrs.TransposeConvOptions() | attrs.Pool2DOptions() as undilated:
            return Sliding(undilated.padding, (undilated.stride_h, undilated.stride_w))
    raise TypeError(f"{op.kind} has no sliding window")


def dilated(kernel: int, dilation: int) -> int:
    """The extent of the input that a kernel spans."""
    return (kernel - 1) * dilation + 1


class Sliding3D(NamedTuple):
    """How a window moves through depth, height and width."""

    padding: str
    strides: tuple[int, int, int]
    dilations: tuple[int, int, int]


def sliding_3d(op: Op) -> Sliding3D:
    options = op.attrs_as(attrs.Conv3DOptions)
    return Sliding3D(
        options.padding,
        (options.stride_d, options.stride_h, options.stride_w),
        (options.dilation_d_factor, options.dilation_h_factor, options.dilation_w_factor),
    )


def output_size(padding: str, size: int, kernel: int, stride: int, dilation: int = 1) -> int:
    """How many windows an axis has under "SAME" or "VALID" padding."""
    reach = 1 if padding == "SAME" else dilated(kernel, dilation)
    return max(0, (size - reach) // stride + 1)


def padding(mode: str, size: int, kernel: int, stride: int, dilation: int = 1) -> tuple[int, int]:
    """The elements added before and after an axis: none if "VALID", and an odd one goes after."""
    if mode != "SAME":
        return 0, 0
    windows = output_size(mode, size, kernel, stride)
    total = max(0, (windows - 1) * stride + dilated(kernel, dilation) - size)
    return total // 2, total - total // 2


def resize_spans(op: Op, axis: int) -> tuple[int, int]:
    """The lengths of input and output that a resize maps onto each other, along axis 1 or 2."""
    inputs, outputs = op.input(0).shape[axis], op.output.shape[axis]
    corners = op.attrs_as(attrs.ResizeOptions).align_corners and outputs > 1
    return (inputs - 1, outputs - 1) if corners else (inputs, outputs)


def nearest_positions(op: Op, axis: int) -> Array:
    """The row or column of the input that each one of a nearest-neighbour resize copies."""
    options = op.attrs_as(attrs.ResizeOptions)
    inputs, outputs = np.array(resize_spans(op, axis), np.float32)
    centres = np.arange(op.output.shape[axis], dtype=np.float32) + options.half_pixel_centers / 2
    reals = (centres * (inputs / outputs)).astype(np.float64)
    positions = np.floor(reals + options.align_corners / 2)
    return np.asarray(positions.clip(0, op.input(0).shape[axis] - 1), np.int64)


def bilinear_positions(op: Op, axis: int) -> Array:
    """Where an integer bilinear resize samples its input, in 1024ths. Some may lie outside it."""
    inputs, outputs = resize_spans(op, axis)
    step = (1024 * inputs + outputs // 2) // max(outputs, 1)
    first = step // 2 - 512 if op.attrs_as(attrs.ResizeOptions).half_pixel_centers else 0
    return np.asarray(first + np.arange(op.output.shape[axis]) * step)


def strided_positions(
    op: Op, begin: Sequence[int], end: Sequence[int], strides: Sequence[int]
) -> list[range]:
    """The positions that a STRIDED_SLICE with these bounds selects on each axis of its input.

    New axes move no element, and the axes under an ellipsis or past the bounds stay whole. No
    stride may be 0, and the bounds may not name more axes than there are.
    """
    options = op.attrs_as(attrs.StridedSliceOptions)
    positions = [range(length) for length in op.input(0).shape]
    skipped = options.ellipsis_mask | options.new_axis_mask
    named = [at for at in range(len(begin)) if not skipped >> at & 1]
    for order, at in enumerate(named):
        axis = order + (len(positions) - len(named) if options.ellipsis_mask % 2**at else 0)
        start = None if options.begin_mask >> at & 1 else begin[at]
        onwards = positions[axis][start :: strides[at]]
        if options.shrink_axis_mask >> at & 1:
            positions[axis] = onwards[:1]
        elif options.end_mask >> at & 1:
            positions[axis] = onwards
        else:
            stop = end[at] + (onwards.start if options.offset else 0)
            positions[axis] = positions[axis][start : stop : strides[at]]
    return positions
