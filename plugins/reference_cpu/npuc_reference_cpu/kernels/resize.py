"""Image resizing. Stored values are blended or copied, whatever the output's scale."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.fixedpoint import shift_right
from npuc.ir.windows import nearest_positions
from npuc_reference_cpu.checks import FLOAT, QUANTIZED, require_shape, require_type
from npuc_reference_cpu.kernels.common import Kernels
from npuc_reference_cpu.parameters import resize as parameters


def _require_image(op: Op, x: Array) -> None:
    require_shape(op, (x.shape[0], *op.output.shape[1:3], x.shape[3]))


def nearest_neighbor(op: Op, x: Array, _size: Array) -> Array:
    _require_image(op, x)
    return np.asarray(x[:, nearest_positions(op, 1)[:, None], nearest_positions(op, 2)])


def _blend(
    x: Array, rows: parameters.Neighbours, columns: parameters.Neighbours, one: int
) -> Array:
    down, across = rows.weight[:, None, None], columns.weight[:, None]
    above, below = rows.before[:, None], rows.after[:, None]
    return np.asarray(
        x[:, above, columns.before] * (one - down) * (one - across)
        + x[:, below, columns.before] * down * (one - across)
        + x[:, above, columns.after] * (one - down) * across
        + x[:, below, columns.after] * down * across
    )


def bilinear(op: Op, x: Array, _size: Array) -> Array:
    _require_image(op, x)
    dtype = require_type(op, FLOAT | QUANTIZED, op.input(0), op.output)
    if dtype in (DType.INT8, DType.INT16):
        rows, columns = (parameters.integer_neighbours(op, axis) for axis in (1, 2))
        return shift_right(_blend(x, rows, columns, 1024), 20).astype(x.dtype)
    rows, columns = (parameters.float_neighbours(op, axis) for axis in (1, 2))
    blended = _blend(x, rows, columns, 1)
    return blended if dtype in FLOAT else (blended + 0.5).astype(np.uint8)


KERNELS: Kernels = {"RESIZE_BILINEAR": bilinear, "RESIZE_NEAREST_NEIGHBOR": nearest_neighbor}
