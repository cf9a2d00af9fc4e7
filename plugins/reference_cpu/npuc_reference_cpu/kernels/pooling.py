"""Pools. Padding counts for nothing: a window at the border has fewer elements."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, Op
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import FLOAT, QUANTIZED, require, require_type
from npuc_reference_cpu.kernels.common import Kernels, clamped_result, unquantized_result
from npuc_reference_cpu.kernels.windows import taps
from npuc_reference_cpu.parameters.windows import Axis, window_axes


def _pool(op: Op, x: Array, combine: np.ufunc, initial: float) -> Array:
    pooled = np.full(op.output.shape, initial, x.dtype)
    for row, column in taps(*window_axes(op)):
        part = pooled[:, row.windows, column.windows]
        combine(part, x[:, row.elements, column.elements], out=part)
    return pooled


def _covered(axis: Axis) -> Array:
    starts = np.arange(axis.windows) * axis.stride - axis.padding
    return np.asarray(np.minimum(starts + axis.taps, axis.elements) - np.maximum(starts, 0))


def _counts(op: Op) -> Array:
    rows, columns = map(_covered, window_axes(op))
    require(op, (rows > 0).all() and (columns > 0).all(), "a window that lies outside the input")
    return np.outer(rows, columns)[:, :, None]


def _float_mean(op: Op, x: Array) -> Array:
    return np.asarray(_pool(op, x, np.add, 0) / _counts(op).astype(np.float32))


def average_pool(op: Op, x: Array) -> Array:
    if require_type(op, FLOAT | QUANTIZED, op.input(0), op.output) in FLOAT:
        return unquantized_result(op, _float_mean(op, x))
    sums = fixed.wrap(_pool(op, x.astype(np.int64), np.add, 0))
    return clamped_result(op, fixed.divide_away(sums, _counts(op)))


def max_pool(op: Op, x: Array) -> Array:
    dtype = require_type(op, FLOAT | QUANTIZED, op.input(0), op.output)
    if dtype in FLOAT:
        return unquantized_result(op, _pool(op, x, np.fmax, -np.inf))
    return clamped_result(op, _pool(op, x, np.maximum, dtype.limits[0]))


def l2_pool(op: Op, x: Array) -> Array:
    require_type(op, FLOAT, op.input(0), op.output)
    return unquantized_result(op, np.sqrt(_float_mean(op, x * x)))


KERNELS: Kernels = {"AVERAGE_POOL_2D": average_pool, "L2_POOL_2D": l2_pool, "MAX_POOL_2D": max_pool}
