"""Reductions along axes, and running sums."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import CumsumOptions
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import FLOAT, INDICES, QUANTIZED, is_float, require_type
from npuc_reference_cpu.kernels.common import (
    Kernels,
    centred,
    integers,
    ordered_sum,
    quantized_result,
)
from npuc_reference_cpu.parameters import scaling

_NUMBERS = FLOAT | INDICES | QUANTIZED
_FOLDS: dict[str, tuple[np.ufunc, frozenset[DType]]] = {
    "REDUCE_ALL": (np.logical_and, frozenset({DType.BOOL})),
    "REDUCE_ANY": (np.logical_or, frozenset({DType.BOOL})),
    "REDUCE_MAX": (np.fmax, _NUMBERS | {DType.BOOL}),
    "REDUCE_MIN": (np.fmin, _NUMBERS | {DType.BOOL}),
    "REDUCE_PROD": (np.multiply, FLOAT | INDICES),
}


def _rows(op: Op, x: Array, axes: Array) -> Array:
    """`x` with all that is reduced together in its last axis, in stored order."""
    reduced = sorted({range(x.ndim)[axis] for axis in integers(op, axes)}) if x.ndim else []
    kept = [axis for axis in range(x.ndim) if axis not in reduced]
    count = math.prod(x.shape[axis] for axis in reduced)
    return x.transpose(kept + reduced).reshape(op.output.type.elements, count)


def sum_or_mean(op: Op, x: Array, axes: Array) -> Array:
    rows = _rows(op, x, axes)
    count = max(rows.shape[1], 1) if op.kind == "MEAN" else 1
    if op.output.dtype in INDICES:
        total = rows.sum(axis=1)
        return np.asarray((total - np.fmod(total, count)) // count).astype(x.dtype)
    if is_float(op, op.input(0), op.output):
        return np.asarray(ordered_sum(rows) / np.float32(count))
    total = centred(op.input(0), rows).sum(axis=1)
    return quantized_result(op, fixed.multiply(total, *scaling.mean_scale(op, count)))


def fold(op: Op, x: Array, axes: Array) -> Array:
    function, types = _FOLDS[op.kind]
    require_type(op, types, op.input(0), op.output)
    return np.asarray(function.reduce(_rows(op, x, axes), axis=1, dtype=x.dtype))


def product(op: Op, x: Array, axes: Array) -> Array:
    """A quantized product is rescaled after each factor, so that it stays in range."""
    source = op.input(0)
    if source.dtype not in QUANTIZED or is_float(op, source, op.output):
        return fold(op, x, axes)
    first, *rest = centred(source, _rows(op, x, axes)).T
    scale = scaling.factor_scale(op, 1 + len(rest))
    for factor in rest:
        first = fixed.multiply_wide(first * factor, *scale)
    return quantized_result(op, fixed.multiply_wide(first, *scale))


def arg_extreme(op: Op, x: Array, axis: Array) -> Array:
    require_type(op, _NUMBERS | {DType.BOOL}, op.input(0))
    find = np.argmax if op.kind == "ARG_MAX" else np.argmin
    return np.asarray(find(_rows(op, x, axis), axis=1), require_type(op, INDICES, op.output).numpy)


def cumsum(op: Op, x: Array, axis: Array) -> Array:
    (along,) = integers(op, axis)
    source = op.input(0)
    if source.dtype in INDICES or is_float(op, source, op.output, quantized={DType.INT8}):
        return _running_sum(op, x, along)
    alignment = scaling.sum_alignment(op)
    # TFLite Micro starts the sum from a stored 0, not from a real one.
    total = _running_sum(op, centred(source, x), along) - source.zero_point
    return quantized_result(op, fixed.multiply(total << alignment.headroom - 1, *alignment.result))


def _running_sum(op: Op, x: Array, axis: int) -> Array:
    options = op.attrs_as(CumsumOptions)
    order = slice(None, None, -1 if options.reverse else 1)
    terms = np.moveaxis(x, axis, 0)[order]
    if options.exclusive:
        terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
    return np.moveaxis(np.cumsum(terms, axis=0, dtype=x.dtype)[order], 0, axis)


KERNELS: Kernels = {
    **dict.fromkeys(_FOLDS, fold),
    "ARG_MAX": arg_extreme,
    "ARG_MIN": arg_extreme,
    "CUMSUM": cumsum,
    "MEAN": sum_or_mean,
    "REDUCE_PROD": product,
    "SUM": sum_or_mean,
}
