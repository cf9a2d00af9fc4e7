"""Operators that put elements where indices say. All work on stored values, whatever the scales."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import OneHotOptions, ReverseSequenceOptions
from npuc_reference_cpu.checks import FLOAT, INTEGERS, require_shape, require_type
from npuc_reference_cpu.kernels.common import Kernels, checked_indices, integers
from npuc_reference_cpu.parameters.segments import empty_value, fold_name

_FOLDS: dict[str, np.ufunc] = {"MAX": np.fmax, "MIN": np.fmin, "PROD": np.multiply, "SUM": np.add}


def one_hot(op: Op, indices: Array, depth: Array, on: Array, off: Array) -> Array:
    (count,) = integers(op, depth)
    require_shape(op, (*indices.shape, count))
    hot: Array = np.where(indices[..., None] == np.arange(count), on.flat[0], off.flat[0])
    return np.moveaxis(hot, -1, op.attrs_as(OneHotOptions).axis)


def _places(op: Op, indices: Array, length: int) -> tuple[Array, ...]:
    return tuple(checked_indices(op, indices.reshape(-1, length), op.output.shape[:length]).T)


def _fold(op: Op, places: tuple[Array, ...], updates: Array) -> Array:
    result = np.full(op.output.shape, empty_value(op), updates.dtype)
    slices = updates.reshape(len(places[0]), *result.shape[len(places) :])
    _FOLDS[fold_name(op)].at(result, places, slices)
    return result


def scatter_nd(op: Op, indices: Array, updates: Array, shape: Array) -> Array:
    require_type(op, FLOAT | INTEGERS | {DType.BOOL}, op.input(1), op.output)
    require_shape(op, integers(op, shape))
    return _fold(op, _places(op, indices, indices.shape[-1]), updates)


def sparse_to_dense(op: Op, indices: Array, shape: Array, values: Array, fill: Array) -> Array:
    require_shape(op, integers(op, shape))
    result = np.full(op.output.shape, fill.flat[0])
    result[_places(op, indices, result.ndim)] = values
    return result


def segments(op: Op, x: Array, numbers: Array, count: Array | None = None) -> Array:
    """The unsorted operators, which have a `count`, drop what has a negative segment number."""
    require_type(op, FLOAT | INTEGERS, op.input(0), op.output)
    if count is not None:
        require_shape(op, (*integers(op, count), *x.shape[numbers.ndim :]))
        x, numbers = x[numbers >= 0], numbers[numbers >= 0]
    return _fold(op, _places(op, numbers, 1), x)


def reverse_sequence(op: Op, x: Array, lengths: Array) -> Array:
    options = op.attrs_as(ReverseSequenceOptions)
    axes = options.batch_dim, options.seq_dim
    result = x.copy()
    lengths = checked_indices(op, lengths.ravel(), x.shape[options.seq_dim] + 1)
    for sequence, length in zip(np.moveaxis(result, axes, (0, 1)), lengths, strict=True):
        sequence[:length] = sequence[:length][::-1]
    return result


def set_diagonal(op: Op, x: Array, diagonal: Array) -> Array:
    result, places = x.copy(), np.arange(min(x.shape[-2:]))
    result[..., places, places] = diagonal.reshape(*x.shape[:-2], len(places))
    return result


KERNELS: Kernels = {
    **{f"UNSORTED_SEGMENT_{fold}": segments for fold in _FOLDS},
    "MATRIX_DIAG": lambda op, x: set_diagonal(op, np.zeros(op.output.shape, x.dtype), x),
    "MATRIX_SET_DIAG": set_diagonal,
    "ONE_HOT": one_hot,
    "REVERSE_SEQUENCE": reverse_sequence,
    "SCATTER_ND": scatter_nd,
    "SEGMENT_SUM": segments,
    "SPARSE_TO_DENSE": sparse_to_dense,
}
