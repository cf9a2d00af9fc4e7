"""Rewrites kernels that work element by element as the hardware runs them quickest."""

from __future__ import annotations

import numpy as np

from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Kernel, Operation, Scalar, Size, Tensor, View, Window
from npuc_ethosu.ir.scales import UNIT
from npuc_ethosu.ir.views import make_view

_LONGEST_ROW = 4096  # of a constant that is repeated along it


def quickest_elementwise(kernel: Kernel, limits: Limits) -> Kernel:
    is_1x1 = kernel.operation is Operation.AVERAGE_POOL and kernel.window == Window()
    if is_1x1 and kernel.activation.builtin is None:
        kernel = _as_elementwise(kernel)
    is_thin = kernel.operation.is_elementwise and kernel.ofm.shape.depth < limits.output_lanes
    return _rows_as_channels(kernel) if is_thin else kernel


def _as_elementwise(pool: Kernel) -> Kernel:
    """A pool passes through the MAC unit, which spends four steps on even a 1x1 window."""
    ifm, ofm = pool.ifm, pool.ofm
    if pool.scale != UNIT or (ifm.dtype, ifm.zero_point) != (ofm.dtype, ofm.zero_point):
        return pool._replace(operation=Operation.MUL, ifm2=Scalar(1, ifm.dtype))
    return pool._replace(
        operation=Operation.MAX,
        ifm=ifm._replace(zero_point=0),
        ifm2=Scalar(ifm.dtype.limits[0], ifm.dtype),
        ofm=ofm._replace(zero_point=0),
        scale=None,
    )


def _rows_as_channels(kernel: Kernel) -> Kernel:
    """A few channels leave most lanes idle, so each whole row becomes one deep pixel."""
    shape, ifm2 = kernel.ofm.shape, kernel.ifm2
    if shape.width == 1 or shape.width * shape.depth > _LONGEST_ROW:
        return kernel
    ifm, ofm = _as_one_pixel(kernel.ifm, shape), _as_one_pixel(kernel.ofm, shape)
    if isinstance(ifm2, View) and ifm2.shape.width * ifm2.shape.depth > 1:
        ifm2 = _as_one_pixel(_repeated(ifm2, shape.width), shape)
        if ifm2 is None:
            return kernel
    return kernel._replace(ifm=ifm, ifm2=ifm2, ofm=ofm) if ifm and ofm else kernel


def _as_one_pixel(view: View, shape: Size) -> View | None:
    if view.shape._replace(height=shape.height) != shape or view.stride_x != shape.depth:
        return None
    row = Size(view.shape.height, 1, shape.width * shape.depth)
    return make_view(view, row, view.offset, view.stride_y, row.depth)


def _repeated(view: View, width: int) -> View:
    """A constant with a value for each channel, written out for a row. Others are unchanged."""
    data, depth = view.tensor.data, view.shape.depth
    if data is None or view.shape.height * view.shape.width > 1:
        return view
    shape = Size(1, width, depth)
    row = np.tile(data.reshape(-1)[view.offset : view.offset + depth], width)
    tensor = Tensor(view.tensor.name, shape, view.dtype, data=row)
    return View(tensor, shape, 0, width * depth, depth, view.dtype, view.zero_point)
