"""The geometry of sliding windows."""

from __future__ import annotations

from typing import NamedTuple

from npuc.ir import Op
from npuc.ir.windows import padding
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
    attrs = op.attrs
    source, result = op.input(0).shape, op.output.shape
    if op.kind == "TRANSPOSE_CONV":
        source, result = result, op.input(2).shape
    if op.kind.endswith("POOL_2D"):
        taps = (attrs.filter_height, attrs.filter_width)
    else:
        taps = op.input(1).shape[1:3]
    require(op, len(source) == len(result) == 4, "tensors that are not of rank 4")
    strides = attrs.stride_h, attrs.stride_w
    dilations = getattr(attrs, "dilation_h_factor", 1), getattr(attrs, "dilation_w_factor", 1)
    require(op, min(*taps, *strides, *dilations) > 0, "a window, stride or dilation below 1")
    rows, columns = (
        Axis(size, windows, *window, padding(attrs.padding, size, *window)[0])
        for size, windows, *window in zip(
            source[1:3], result[1:3], taps, strides, dilations, strict=True
        )
    )
    return rows, columns
