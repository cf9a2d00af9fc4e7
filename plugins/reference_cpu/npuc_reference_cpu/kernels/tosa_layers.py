"""TOSA's convolutions, pools, products, sums, bilinear resize, table, gather and scatter.

Products are summed in float64, which is quick, and exact for the 48 bits that TOSA allows.
"""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, tosa
from npuc_reference_cpu.kernels.common import Kernels, checked_indices, integers
from npuc_reference_cpu.kernels.windows import taps
from npuc_reference_cpu.parameters.windows import window_axes


def _factors(op: Op, a: Array, b: Array) -> tuple[Array, Array]:
    options = tosa.options(op)
    return a.astype(np.float64) - options.a.zero_point, b.astype(np.float64) - options.b.zero_point


def _centred(op: Op, x: Array) -> Array:
    return np.asarray(x.astype(np.int64) - tosa.options(op).a.zero_point)


def convolution(op: Op, x: Array, weights: Array, bias: Array, *_scales: Array) -> Array:
    x, weights = _factors(op, x, weights)
    _, height, width, depth = weights.shape
    groups = x.shape[3] // depth
    x = x.reshape(*x.shape[:3], groups, depth)
    weights = weights.reshape(groups, -1, height, width, depth)
    sums = np.zeros((*op.output.shape[:3], *weights.shape[:2]))
    for row, column in taps(*window_axes(op)):
        reads, writes = (row.elements, column.elements), (row.windows, column.windows)
        if tosa.name_of(op) == "TRANSPOSE_CONV":
            reads, writes = writes, reads
        patch, tap = x[:, *reads], weights[:, :, row.tap, column.tap]
        if groups == 1:
            products = (patch.reshape(-1, depth) @ tap[0].T).reshape(*patch.shape[:4], -1)
        else:
            products = np.einsum("nyxgi,goi->nyxgo", patch, tap)
        sums[:, *writes] += products
    return tosa.finished(op, sums.reshape(op.output.shape).astype(np.int64) + bias)


def average_pool(op: Op, x: Array) -> Array:
    """Multiplies by a reciprocal that is a shade too large, as TOSA's `reciprocal_scale` is."""
    x, sums = _centred(op, x), np.zeros(op.output.shape, np.int64)
    counts = np.zeros((*op.output.shape[1:3], 1), np.int64)
    for row, column in taps(*window_axes(op)):
        sums[:, row.windows, column.windows] += x[:, row.elements, column.elements]
        counts[row.windows, column.windows] += 1
    bits = np.frexp(counts - 1)[1].astype(np.int64)
    return tosa.finished(op, tosa.scaled(sums, (2**30 + 1 << bits) // counts, 30 + bits))


def max_pool(op: Op, x: Array) -> Array:
    maxima = np.full(op.output.shape, DType.INT32.limits[0], np.int64)
    for row, column in taps(*window_axes(op)):
        so_far = maxima[:, row.windows, column.windows]
        np.maximum(so_far, x[:, row.elements, column.elements], out=so_far)
    return tosa.finished(op, _centred(op, maxima))


def matmul(op: Op, a: Array, b: Array) -> Array:
    return tosa.finished(op, np.matmul(*_factors(op, a, b)).astype(np.int64))


def total(op: Op, x: Array, axes: Array) -> Array:
    sums = _centred(op, x).sum(tuple(integers(op, axes)), keepdims=True)
    return tosa.finished(op, sums.clip(*DType.INT32.limits))


def resize(op: Op, x: Array) -> Array:
    values = _centred(op, x)
    for axis, slide in enumerate((tosa.options(op).rows, tosa.options(op).columns), 1):
        near, far, parts = slide.neighbours(x.shape[axis])
        parts = parts.reshape(-1, *[1] * (3 - axis))
        values = values.take(near, axis) * (slide.size - parts) + values.take(far, axis) * parts
    return tosa.finished(op, values)


def table(op: Op, x: Array, entries: Array) -> Array:
    positions, entries = x.astype(np.int64) - np.iinfo(x.dtype).min, entries.astype(np.int64)
    if x.itemsize == 1:
        return tosa.finished(op, entries[positions])
    index, parts = np.divmod(positions, 128)
    return tosa.finished(op, entries[index] * (128 - parts) + entries[index + 1] * parts)


def gather(op: Op, x: Array, indices: Array) -> Array:
    return np.asarray(x[np.arange(len(x))[:, None], checked_indices(op, indices, x.shape[1])])


def scatter(op: Op, x: Array, indices: Array, updates: Array) -> Array:
    result = x.copy()
    result[np.arange(len(x))[:, None], checked_indices(op, indices, x.shape[1])] = updates
    return result


KERNELS: Kernels = {
    tosa.kind("AVERAGE_POOL"): average_pool,
    tosa.kind("CONV"): convolution,
    tosa.kind("GATHER"): gather,
    tosa.kind("MATMUL"): matmul,
    tosa.kind("MAX_POOL"): max_pool,
    tosa.kind("RESIZE"): resize,
    tosa.kind("SCATTER"): scatter,
    tosa.kind("SUM"): total,
    tosa.kind("TABLE"): table,
    tosa.kind("TRANSPOSE_CONV"): convolution,
}
