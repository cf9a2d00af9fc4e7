"""Comparisons, boolean operators and selection."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc_reference_cpu.checks import FLOAT, INDICES, QUANTIZED, require_broadcast, require_type
from npuc_reference_cpu.kernels.common import Kernels, aligned
from npuc_reference_cpu.parameters import scaling

_BOOL = {DType.BOOL}
_COMPARISONS = {
    "EQUAL": np.equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "NOT_EQUAL": np.not_equal,
}
_CONNECTIVES = {
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_NOT": np.logical_not,
    "LOGICAL_OR": np.logical_or,
}


def compare(op: Op, a: Array, b: Array) -> Array:
    require_broadcast(op)
    dtype = require_type(op, FLOAT | INDICES | QUANTIZED | _BOOL, *op.operands)
    if dtype in QUANTIZED and all(value.scale for value in op.operands):
        a, b = aligned(op, scaling.comparison_alignment(op), a, b)
    return np.asarray(_COMPARISONS[op.kind](a, b))


def connect(op: Op, *operands: Array) -> Array:
    require_broadcast(op)
    require_type(op, _BOOL, *op.operands)
    return np.asarray(_CONNECTIVES[op.kind](*operands))


def select(op: Op, condition: Array, a: Array, b: Array) -> Array:
    if op.kind == "SELECT" and condition.ndim == 1 and a.shape == b.shape:
        # The older operator lets a vector choose whole rows.
        return np.where(condition.reshape(-1, *(1,) * (a.ndim - 1)), a, b)
    require_broadcast(op)
    return np.where(condition, a, b)


KERNELS: Kernels = {
    **dict.fromkeys(_COMPARISONS, compare),
    **dict.fromkeys(_CONNECTIVES, connect),
    "SELECT": select,
    "SELECT_V2": select,
}
