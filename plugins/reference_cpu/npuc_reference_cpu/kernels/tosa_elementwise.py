"""TOSA's elementwise operators. Where TOSA leaves an overflow undefined, they saturate."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npuc.ir import Array, DType, Op, tosa
from npuc_reference_cpu.checks import require
from npuc_reference_cpu.kernels.common import Kernels


def _saturated(values: Array) -> Array:
    return np.asarray(np.clip(values, *DType.INT32.limits))


def _wrapped(op: Op, values: Array) -> Array:
    return np.asarray(values).astype(op.output.dtype.numpy).astype(np.int64)


def _bits(op: Op) -> int:
    return 8 * min(op.output.dtype.size_bytes, 4)


def _amounts(op: Op, amounts: Array) -> Array:
    """TOSA defines no shift by the type's width or more."""
    return np.asarray(np.clip(amounts, 0, _bits(op) - 1))


def _quotient(op: Op, a: Array, b: Array) -> Array:
    require(op, b.all(), "a divisor of 0")
    return np.asarray(np.abs(a) // np.abs(b) * np.sign(a) * np.sign(b))


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "RESCALE": lambda _, x, *scales: x,
    "ABS": lambda _, x: np.abs(x),
    "CAST": _wrapped,
    "CLZ": lambda _, x: 32 - np.frexp(x & 0xFFFFFFFF)[1],
    "ADD": lambda _, a, b: _saturated(a + b),
    "SUB": lambda _, a, b: _saturated(a - b),
    "MUL": lambda _, a, b: a * b,
    "WRAPPING_MUL": lambda op, a, b: _wrapped(op, a * b),
    "DIV": _quotient,
    "MAXIMUM": lambda _, a, b: np.maximum(a, b),
    "MINIMUM": lambda _, a, b: np.minimum(a, b),
    "AND": lambda _, a, b: a & b,
    "OR": lambda _, a, b: a | b,
    "XOR": lambda _, a, b: a ^ b,
    "LEFT_SHIFT": lambda op, a, b: _wrapped(op, a << _amounts(op, b)),
    "RIGHT_SHIFT": lambda op, a, b: a >> _amounts(op, b),
    "ROUNDED_RIGHT_SHIFT": lambda op, a, b: tosa.scaled(a, 1, _amounts(op, b)),
    "LOGICAL_RIGHT_SHIFT": lambda op, a, b: _wrapped(op, a % 2 ** _bits(op) >> _amounts(op, b)),
    "EQUAL": lambda _, a, b: a == b,
    "GREATER": lambda _, a, b: a > b,
    "GREATER_EQUAL": lambda _, a, b: a >= b,
}


def elementwise(op: Op, *operands: Array) -> Array:
    stages = tosa.options(op).a, tosa.options(op).b
    values = (stage.apply(array) for stage, array in zip(stages, operands, strict=False))
    return tosa.finished(op, np.asarray(_FUNCTIONS[tosa.name_of(op)](op, *values), np.int64))


KERNELS: Kernels = dict.fromkeys(map(tosa.kind, _FUNCTIONS), elementwise)
