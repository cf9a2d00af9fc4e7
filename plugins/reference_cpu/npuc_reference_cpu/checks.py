"""Refusals that name the operator, for what a kernel cannot compute."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable

import numpy as np

from npuc.errors import InputError
from npuc.ir import DType, Op, Value

FLOAT = frozenset({DType.FLOAT32})
BYTES = frozenset({DType.INT8, DType.UINT8})
QUANTIZED = BYTES | {DType.INT16}
INDICES = frozenset({DType.INT32, DType.INT64})
INTEGERS = QUANTIZED | INDICES | {DType.UINT16, DType.UINT32}


def label(op: Op) -> str:
    return f"{op.kind} {op.outputs[0].name!r}"


def require(op: Op, condition: object, what: str) -> None:
    """Refuse `op` unless `condition` holds. `what` completes "cannot run it with ..."."""
    if not condition:
        raise InputError(f"the reference CPU cannot run {label(op)} with {what}")


def require_type(op: Op, allowed: Collection[DType], *values: Value) -> DType:
    """The type that `values` share, which is one of `allowed`."""
    dtype = values[0].dtype
    found = " and ".join(dict.fromkeys(str(value.dtype) for value in values))
    shared = all(value.dtype is dtype for value in values)
    require(op, shared and dtype in allowed, f"tensors of type {found}")
    return dtype


def require_scales(op: Op, *values: Value) -> None:
    for value in values:
        what = f"the {value.dtype} tensor {value.name!r}, which has no scale"
        require(op, value.scale > 0, what)


def is_float(op: Op, *values: Value, quantized: Collection[DType] = QUANTIZED) -> bool:
    """Whether `values` are all float32. If not, they are all of one of the `quantized` types."""
    if require_type(op, {*FLOAT, *quantized}, *values) is DType.FLOAT32:
        return True
    require_scales(op, *values)
    return False


def require_shape(op: Op, shape: Iterable[int]) -> None:
    """Check a result's size before making it, since operands can ask for one of any size."""
    sizes = [int(size) for size in shape]
    result = op.outputs[0]
    fits = min(sizes, default=0) >= 0 and math.prod(sizes) == result.type.elements
    require(op, fits, f"an output of shape {list(result.shape)}: its operands give {sizes}")


def require_broadcast(op: Op) -> None:
    require_shape(op, np.broadcast_shapes(*(value.shape for value in op.operands)))
