"""Operators that pick parts of a tensor."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import GatherOptions, UnpackOptions
from npuc.ir.windows import strided_positions
from npuc_reference_cpu.checks import require_shape
from npuc_reference_cpu.kernels.common import Kernels, checked_indices, integers


def slice_(op: Op, x: Array, begin: Array, sizes: Array) -> Array:
    bounds = zip(integers(op, begin), integers(op, sizes), strict=True)
    return x[tuple(slice(start, None if size < 0 else start + size) for start, size in bounds)]


def strided_slice(op: Op, x: Array, *bounds: Array) -> Array:
    positions = strided_positions(op, *(integers(op, bound) for bound in bounds))
    return x[tuple(map(_as_slice, positions))]


def _as_slice(positions: range) -> slice:
    """A range that runs down to 0 has a negative stop, which a slice counts from the end."""
    stop = positions.stop if positions.stop >= 0 else None
    return slice(positions.start, stop, positions.step) if positions else slice(0)


def _split(op: Op, x: Array, axis: Array) -> list[Array]:
    (along,) = integers(op, axis)
    ends = np.cumsum([value.shape[along] for value in op.outputs])
    return np.split(x, ends[:-1], along)


def _unpack(op: Op, x: Array) -> list[Array]:
    return [np.asarray(part) for part in np.moveaxis(x, op.attrs_as(UnpackOptions).axis, 0)]


def gather(op: Op, x: Array, indices: Array) -> Array:
    options = op.attrs_as(GatherOptions)
    axis = range(x.ndim)[options.axis]
    shared = options.batch_dims + (indices.ndim if options.batch_dims < 0 else 0)
    require_shape(op, (*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :]))
    batches, size = math.prod(x.shape[:shared]), x.shape[axis]
    rows = x.reshape(batches, math.prod(x.shape[shared:axis]), size, -1)
    return np.take_along_axis(
        rows, checked_indices(op, indices, size).reshape(batches, 1, -1, 1), axis=2
    )


def gather_nd(op: Op, x: Array, indices: Array) -> Array:
    depth = indices.shape[-1]
    require_shape(op, (*indices.shape[:-1], *x.shape[depth:]))
    return np.asarray(x[tuple(np.moveaxis(checked_indices(op, indices, x.shape[:depth]), -1, 0))])


def embedding_lookup(op: Op, indices: Array, table: Array) -> Array:
    require_shape(op, (indices.size, *table.shape[1:]))
    rows = table[checked_indices(op, indices.ravel(), table.shape[0])]
    quantization = op.input(1).type.quantization
    if op.output.dtype is not DType.FLOAT32 or quantization is None or table.dtype.kind == "f":
        return np.asarray(rows)
    scales = np.broadcast_to(np.array(quantization.scales, np.float32), len(table))
    return np.asarray(rows.reshape(len(rows), -1) * scales[indices.ravel(), None])


def dynamic_update_slice(op: Op, x: Array, update: Array, begin: Array) -> Array:
    starts = np.clip(integers(op, begin), 0, np.subtract(x.shape, update.shape))
    result = x.copy()
    result[tuple(map(slice, starts, starts + update.shape))] = update
    return result


KERNELS: Kernels = {
    "DYNAMIC_UPDATE_SLICE": dynamic_update_slice,
    "EMBEDDING_LOOKUP": embedding_lookup,
    "GATHER": gather,
    "GATHER_ND": gather_nd,
    "REVERSE_V2": lambda op, x, axes: np.flip(x, tuple(integers(op, axes))),
    "SLICE": slice_,
    "SPLIT": lambda op, axis, x: _split(op, x, axis),
    "SPLIT_V": lambda op, x, _sizes, axis: _split(op, x, axis),
    "STRIDED_SLICE": strided_slice,
    "UNPACK": _unpack,
}
