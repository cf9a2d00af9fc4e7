"""How the operators that scatter combine the elements that land in one place."""

from __future__ import annotations

import numpy as np

from npuc.ir import DType, Op


def fold_name(op: Op) -> str:
    """SUM, PROD, MAX or MIN."""
    return "SUM" if op.kind == "SCATTER_ND" else op.kind.rpartition("_")[2]


def empty_value(op: Op) -> float:
    """What a place holds if nothing lands there."""
    dtype, largest = op.output.dtype, float(np.finfo(np.float32).max)
    if fold_name(op) in ("SUM", "PROD"):
        return int(fold_name(op) == "PROD")
    low, high = (-largest, largest) if dtype is DType.FLOAT32 else dtype.limits
    return low if fold_name(op) == "MAX" else high
