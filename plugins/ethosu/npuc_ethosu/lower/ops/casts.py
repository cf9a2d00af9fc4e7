"""CAST between integers and bools, on an NPU whose narrow results can wrap round."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from npuc.ir import DType, Op
from npuc_ethosu.ir.program import Activation, Operation
from npuc_ethosu.ir.scales import UNIT, wrapping
from npuc_ethosu.lower.builder import Builder, Index
from npuc_ethosu.lower.ops import index_arithmetic
from npuc_ethosu.lower.rules import INTEGERS, MATCHING_TYPES, SHAPES, Lowering, UnsupportedError
from npuc_ethosu.lower.strided import Strided

_TYPES = (*INTEGERS, DType.INT64, DType.BOOL)


def _cast(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    if value.dtype is not DType.BOOL:
        with suppress(UnsupportedError):  # where every value fits, the range stays known
            index_arithmetic.cast(op, b)
            return
    SHAPES.require(value.shape == result.shape, list(result.shape))
    MATCHING_TYPES.require(result.dtype in _TYPES, f"{value.dtype}, {result.dtype}")
    source, target = b.place(value).raw, b.write(result).raw
    if source.dtype is target.dtype is DType.INT64:
        b.copy(source, target)
        return
    if source.dtype is DType.INT64:
        words = source.parts(DType.INT32)
        source = words.pick(-1, 0)
        if result.dtype is DType.BOOL:
            source = b.calculator(source.shape)(Operation.OR, source, words.pick(-1, 1))
    if result.dtype is DType.BOOL:
        mask = b.binary(Operation.CMP_NE, source, 0, b.temporary(source.shape, DType.INT8))
        b.masks[result] = mask
        b.binary(Operation.AND, mask, 1, target)
    elif target.dtype is DType.INT64:
        _extend(b, source, target.parts(DType.INT32))
    elif source.dtype.size_bytes == target.dtype.size_bytes:
        b.copy(source._replace(dtype=target.dtype), target)
    elif source.dtype.size_bytes < target.dtype.size_bytes:
        b.rescale(source, target, UNIT)
    else:
        b.binary(Operation.ADD, source, 0, target, clamp=wrapping(target.dtype))
    if (value.dtype, result.dtype) == (DType.BOOL, DType.INT32):
        b.indices[result] = Index(None, np.arange(2), target)


def _extend(b: Builder, source: Strided, words: Strided) -> None:
    """The high word is -1 for a negative value, and otherwise 0."""
    signs = b.temporary(source.shape, DType.INT8)
    b.rescale(source, signs, UNIT, Activation(-1, 0))
    for position, each in enumerate((source, signs)):
        b.binary(Operation.ADD, each, 0, words.pick(-1, position))


LOWERINGS = (
    Lowering(
        ("CAST",),
        _cast,
        "Between any of these types. A narrower integer keeps the low bits.",
        types=_TYPES,
        quantized=False,
        needs=(Operation.CMP_NE, Operation.AND, Operation.OR),
    ),
)
