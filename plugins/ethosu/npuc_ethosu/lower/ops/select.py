"""SELECT, and the comparisons with constants that make its mask."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, Shape, TensorType, Value
from npuc_ethosu.ir.program import Activation, Operation
from npuc_ethosu.lower.builder import Builder, Lookup
from npuc_ethosu.lower.patterns.lookups import collapsed, compose, selects_rows
from npuc_ethosu.lower.patterns.masks import choose
from npuc_ethosu.lower.patterns.table_sets import try_store
from npuc_ethosu.lower.rules import (
    BYTES,
    MATCHING_TYPES,
    QUANTIZED,
    Lowering,
    Rule,
    UnsupportedError,
    require_one_type,
)
from npuc_ethosu.lower.strided import Strided

COMPARISONS = ("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")
CONNECTIVES = ("LOGICAL_AND", "LOGICAL_NOT", "LOGICAL_OR")
SELECTIONS = ("SELECT", "SELECT_V2")

THRESHOLD = Rule(
    "threshold",
    "a mask that the NPU computes",
    "from one tensor and constants, for int16 one threshold, and used only to select",
    "compare with a constant, or use MAXIMUM or MINIMUM",
)


def _compare(op: Op, b: Builder) -> None:
    """The mask is not stored: whoever selects with it computes what it needs."""
    MATCHING_TYPES.require(op.output.dtype is DType.BOOL, op.output.dtype)
    mask = compose(op, b)
    if mask is None:
        raise UnsupportedError(THRESHOLD, "from other tensors")
    b.lookups[op.output] = mask


def _select(op: Op, b: Builder) -> None:
    """TFLite copies stored values, whatever their scales."""
    condition, *operands = op.operands
    require_one_type(*operands, op.output)
    MATCHING_TYPES.require(condition.dtype is DType.BOOL, f"{condition.dtype} for a mask")
    if selects_by_table(op, b):
        return
    known, shape = b.lookups.get(condition), mask_shape(op)
    mask: Array | Strided
    if condition.data is not None:
        mask = collapsed(condition.data.reshape(shape))
    elif known:
        mask = flags_of(b, known, condition).reshaped(*shape)
    else:
        mask = b.read(condition).reshaped(*shape)
    chosen, other = (b.read(v) if v.data is None else collapsed(v.data) for v in operands)
    choose(b, mask, chosen, other, b.write(op.output))


def selects_by_table(op: Op, b: Builder) -> bool:
    """Writes a SELECT whose three operands are functions of one 8-bit tensor. Says if it is one."""
    known = b.lookups.get(op.input(0))
    table = compose(op, b) if known and known.root.dtype in BYTES else None
    return table is not None and table.choice is None and try_store(b, table, op.output)


def mask_shape(op: Op) -> Shape:
    """In which a SELECT's condition is broadcast."""
    return op.input(0).shape + (1,) * (len(op.output.shape) - 1) * selects_rows(op)


def flags_of(b: Builder, mask: Lookup, like: Value) -> Strided:
    """The mask as 1 and 0."""
    if mask.root.dtype in BYTES:
        flags = Value(like.name, TensorType(like.shape, DType.INT8))
        is_stored = try_store(b, mask._replace(entries=mask.entries.astype(np.int8)), flags)
        THRESHOLD.require(is_stored, "from too many thresholds")
        return b.read(flags)
    # Where x - t or t - x is at least 1. A mask that never changes needs no threshold.
    steps = np.diff(mask.tables.astype(np.int8), axis=1)
    rises = steps.min() >= 0
    has_one_step = (np.count_nonzero(steps, axis=1) == 1).all() and (rises or steps.max() <= 0)
    target, source = b.temporary(like.shape, DType.INT16), b.read(mask.root).raw
    if not steps.any():
        b.copy(b.constant(mask.tables[mask.choices, 0], DType.INT16), target)
        return target
    THRESHOLD.require(has_one_step, "from a band of int16 values")
    last_below = DType.INT16.limits[0] + np.abs(steps).argmax(axis=1)
    bound = b.constant((last_below + (not rises))[mask.choices], DType.INT16)
    left, right = (source, bound) if rises else (bound, source)
    return b.binary(Operation.SUB, left, right, target, clamp=Activation(0, 1))


_FOR_SELECT = "With constants, as the mask of a SELECT."

LOWERINGS = (
    Lowering(COMPARISONS, _compare, _FOR_SELECT, (THRESHOLD,), quantized=False),
    Lowering(CONNECTIVES, _compare, _FOR_SELECT, (THRESHOLD,), (DType.BOOL,), quantized=False),
    Lowering(
        SELECTIONS,
        _select,
        "A table if all three are functions of one 8-bit tensor; otherwise minima and a maximum.",
        (THRESHOLD,),
        QUANTIZED,
        operand=1,
        quantized=False,
    ),
)
