"""Comparisons, boolean operators and selection."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import FLOAT, INDICES, QUANTIZED, require_broadcast, require_type
from npuc_reference_cpu.kernels.common import Kernels, centred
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


def _comparable(value: Value, array: Array) -> Array:
    """Quantized operands are compared as real values with 8 bits after the point."""
    if value.dtype not in QUANTIZED or not value.scale:
        return array
    return fixed.multiply(centred(value, array) << 8, *scaling.fixed(value.scale))


def compare(op: Op, a: Array, b: Array) -> Array:
    require_broadcast(op)
    require_type(op, FLOAT | INDICES | QUANTIZED | _BOOL, *op.operands)
    return np.asarray(_COMPARISONS[op.kind](*map(_comparable, op.operands, (a, b))))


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
