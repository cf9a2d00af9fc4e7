"""Gives each tensor the shape in which kernels walk it, so that the scheduler sees plain boxes."""

from __future__ import annotations

import math
from collections.abc import Callable

from npuc_ethosu.arch import BRICK_DEPTH, Limits
from npuc_ethosu.ir.program import Kernel, Operation, Size, Tensor, View, Window
from npuc_ethosu.ir.views import make_view


def settle_shapes(kernels: list[Kernel], limits: Limits) -> list[Kernel]:
    """A tensor takes the shape of the first kernel that walks all of it in order."""
    settled: set[Tensor] = set()
    result = []
    for kernel in kernels:
        if shape := _inherited_shape(kernel, settled, limits.max_extent):
            kernel = _with_views(kernel, lambda view, shape=shape: _reshaped(view, shape))  # type: ignore[misc]
        for view in *kernel.reads, kernel.ofm:
            if view.tensor not in settled and _is_whole(view):
                view.tensor.shape = view.shape
            settled.add(view.tensor)
        result.append(_with_views(kernel, _normalised))
    return result


def _inherited_shape(kernel: Kernel, settled: set[Tensor], max_extent: int) -> Size | None:
    """An elementwise kernel over contiguous elements may as well walk them as their writer did."""
    is_pool = kernel.operation is Operation.AVERAGE_POOL and kernel.window == Window()
    if not (kernel.operation.is_elementwise or is_pool):
        return None
    shape = kernel.ofm.shape
    views = (*kernel.reads, kernel.ofm)
    if not all(view.shape == shape and _is_contiguous(view) for view in views):
        return None
    for view in kernel.reads:
        if view.tensor in settled and view.tensor.shape != shape and _is_whole(view):
            fits = max(view.tensor.shape) <= max_extent
            if fits and view.tensor.shape.depth >= min(shape.depth, BRICK_DEPTH):
                return view.tensor.shape
    return None


def _is_contiguous(view: View) -> bool:
    height, width, depth = view.shape
    return (width == 1 or view.stride_x == depth) and (
        height == 1 or view.stride_y == width * depth
    )


def _is_whole(view: View) -> bool:
    tensor = view.tensor
    same_width = view.dtype.size_bytes == tensor.dtype.size_bytes
    return same_width and math.prod(view.shape) == math.prod(tensor.shape) and _is_contiguous(view)


def _reshaped(view: View, shape: Size) -> View:
    return view._replace(shape=shape, stride_y=shape.width * shape.depth, stride_x=shape.depth)


def _normalised(view: View) -> View:
    return make_view(view, view.shape, view.offset, view.stride_y, view.stride_x)


def _with_views(kernel: Kernel, change: Callable[[View], View]) -> Kernel:
    ifm2 = change(kernel.ifm2) if isinstance(kernel.ifm2, View) else kernel.ifm2
    return kernel._replace(ifm=change(kernel.ifm), ifm2=ifm2, ofm=change(kernel.ofm))
