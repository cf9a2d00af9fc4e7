"""Chooses between two operands, element by element, with minima and a maximum.

A minimum with the type's greatest value keeps an element, and one with its least value removes it.
"""

from __future__ import annotations

import numpy as np

from npuc.ir import Array
from npuc_ethosu.ir.program import OperandScales, Operation, Scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.strided import Strided


def choose(
    b: Builder,
    mask: Array | Strided,
    chosen: Array | Strided,
    other: Array | Strided,
    target: Strided,
) -> None:
    """Arrays are constants. A computed `mask` holds 1 where `chosen` is wanted, and 0 elsewhere."""
    dtype = target.dtype
    parts = []
    for operand, wanted in (chosen, True), (other, False):
        if isinstance(mask, Strided):
            ceiling = _ceiling(b, mask, wanted, target)
        else:
            bounds = np.where(mask == wanted, *dtype.limits[::-1])
            if not isinstance(operand, Strided):
                parts.append(b.constant(np.minimum(bounds, operand), dtype))
                continue
            ceiling = b.constant(bounds, dtype)
        values = operand.raw if isinstance(operand, Strided) else b.constant(operand, dtype)
        part = b.temporary(np.broadcast_shapes(values.shape, ceiling.shape), dtype)
        parts.append(b.binary(Operation.MIN, values, ceiling, part))
    b.binary(Operation.MAX, parts[0], parts[1], target.raw)


def _ceiling(b: Builder, mask: Strided, wanted: bool, like: Strided) -> Strided:
    """Twice the mask less 1, or the opposite, scaled until it saturates."""
    ceiling, saturating = b.temporary(mask.shape, like.dtype), Scale(2**15)
    if mask.dtype.size_bytes == like.dtype.size_bytes:
        mask = mask._replace(dtype=like.dtype)
    if wanted:
        doubled = OperandScales(left=Scale(2))
        return b.binary(Operation.SUB, mask, 1, ceiling, saturating, operand_scales=doubled)
    doubled = OperandScales(right=Scale(2))
    return b.binary(Operation.SUB, 1, mask, ceiling, saturating, operand_scales=doubled)
