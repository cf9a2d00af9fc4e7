"""Steps that several families of kernels share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from npuc.ir import Array, Op, Value
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import require
from npuc_reference_cpu.parameters.scaling import Alignment, output_range, unquantized_range

Kernels: TypeAlias = Mapping[str, Callable[..., Array | list[Array]]]


def centred(value: Value, array: Array) -> Array:
    """`array` without its zero point, in int64."""
    return np.asarray(array.astype(np.int64) - value.zero_point)


def aligned(op: Op, alignment: Alignment, a: Array, b: Array) -> tuple[Array, Array]:
    """Both operands, in one scale."""
    return (
        fixed.multiply(centred(op.input(0), a) << alignment.headroom, *alignment.left),
        fixed.multiply(centred(op.input(1), b) << alignment.headroom, *alignment.right),
    )


def quantized_result(op: Op, scaled: Array) -> Array:
    """Add the output's zero point, and apply the fused activation."""
    return clamped_result(op, scaled + op.output.zero_point)


def clamped_result(op: Op, stored: Array) -> Array:
    return np.asarray(np.clip(stored, *output_range(op))).astype(op.output.dtype.numpy)


def unquantized_result(op: Op, real: Array) -> Array:
    return np.asarray(np.clip(real, *unquantized_range(op))).astype(op.output.dtype.numpy)


def ordered_sum(terms: Array) -> Array:
    """Sum the last axis from first to last. Numpy's own sum pairs terms, which rounds otherwise."""
    if not terms.shape[-1]:
        return np.zeros(terms.shape[:-1], terms.dtype)
    return np.cumsum(terms, axis=-1, dtype=terms.dtype)[..., -1]


def checked_indices(op: Op, indices: Array, limit: int | tuple[int, ...]) -> Array:
    """Numpy counts a negative index from the end, and TFLite refuses it."""
    require(op, indices.dtype.kind == "i", f"indices of type {indices.dtype}")
    require(op, np.all((indices >= 0) & (indices < limit)), "an index that is out of range")
    return indices


def integers(op: Op, array: Array) -> list[int]:
    """An operand that holds axes, sizes or positions."""
    require(op, array.dtype.kind == "i", f"axes, sizes or positions of type {array.dtype}")
    return [int(number) for number in array.ravel()]
