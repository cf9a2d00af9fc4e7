"""Comparisons, logical operators and SELECT, on an NPU that compares and has bitwise operations.

A bool is stored as 1 or 0. A mask is -1 or 0, which is what a comparison gives and SELECT needs.
"""

from __future__ import annotations

from npuc.ir import DType, Op, Value
from npuc.ir.fixedpoint import quantize_multiplier
from npuc_ethosu.ir.program import OperandScales, Operation, Scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import argmax, concatenation, movement, select
from npuc_ethosu.lower.ops.words import WORTH_STARTING, require_worth_starting
from npuc_ethosu.lower.patterns.lookups import compose
from npuc_ethosu.lower.rules import INTEGERS, MATCHING_TYPES, Lowering, require_one_type
from npuc_ethosu.lower.scaling import magnitude, require_headroom
from npuc_ethosu.lower.strided import Strided

AND, OR, AND_NOT = Operation.AND, Operation.OR, Operation.AND_NOT
_NEEDS = (Operation.CMP_EQ, Operation.CMP_NE, Operation.CMP_GE, Operation.CMP_GT, AND, OR, AND_NOT)
_HEADROOM = 8  # the bits after the point with which TFLite compares real values
# The operation, and whether the operands change places.
_COMPARISONS = {
    "EQUAL": (Operation.CMP_EQ, False),
    "NOT_EQUAL": (Operation.CMP_NE, False),
    "GREATER": (Operation.CMP_GT, False),
    "GREATER_EQUAL": (Operation.CMP_GE, False),
    "LESS": (Operation.CMP_GT, True),
    "LESS_EQUAL": (Operation.CMP_GE, True),
}


def _compare(op: Op, b: Builder) -> None:
    require_one_type(*op.operands)
    MATCHING_TYPES.require(op.output.dtype is DType.BOOL, op.output.dtype)
    if op.input(0).dtype is DType.INT32:
        require_worth_starting(op)
    if not _needs_storing(op, b):
        return
    operation, is_swapped = _COMPARISONS[op.kind]
    values = op.operands[:: -1 if is_swapped else 1]
    left, right = (_stored(b, value) for value in values)
    scales = _real_scales(op, *values)
    if scales is None:
        left, right = left.raw, right.raw
    elif scales.headroom:
        left, right = _real(b, left, scales.left), _real(b, right, scales.right)
        scales = None
    mask = b.temporary(op.output.shape, DType.INT8)
    b.masks[op.output] = b.binary(operation, left, right, mask, operand_scales=scales)
    b.binary(AND, mask, 1, b.write(op.output))


def _real_scales(op: Op, left: Value, right: Value) -> OperandScales | None:
    """None where comparing the stored values gives the same."""
    if left.dtype in (DType.INT32, DType.BOOL) or not (left.scale and right.scale):
        return None
    is_alike = (left.scale, left.zero_point) == (right.scale, right.zero_point)
    if left.dtype is DType.INT16 and op.kind not in ("EQUAL", "NOT_EQUAL"):
        return OperandScales()  # LiteRT leaves out the scales here, and TFLite Micro is wrong
    scales = []
    for value in left, right:
        require_headroom(value.scale, magnitude(value) << _HEADROOM)
        multiplier, exponent = quantize_multiplier(value.scale)
        scales.append(Scale(multiplier, 31 - exponent))
    if is_alike and left.scale * 2**_HEADROOM >= 2:
        return None
    return OperandScales(scales[0], scales[1], _HEADROOM)


def _real(b: Builder, source: Strided, scale: Scale) -> Strided:
    """TFLite's value with headroom, as int32, in the steps with which Vela scales a mean.

    A comparison could scale its own inputs, but none of Vela's rounds them twice, as TFLite does.
    """
    words, real = (b.temporary(source.shape, DType.INT32) for _ in range(2))
    b.unary(source, words, Scale(1 << _HEADROOM))
    return b.binary(Operation.MUL, words, scale.multiplier, real, scale=Scale(1, scale.shift))


def _needs_storing(op: Op, b: Builder) -> bool:
    """Records the result as a table if it is one. In a float island that is all there is to do."""
    table = compose(op, b)
    if table:
        b.lookups[op.output] = table
    return not (table and any(map(b.is_only_tabulated, op.operands)))


def _stored(b: Builder, value: Value) -> Strided:
    if b.is_only_tabulated(value):
        flags = select.flags_of(b, b.lookups[value], value)
        b.unary(flags.raw, b.write(value))
    return b.read(value)


def _connect(op: Op, b: Builder) -> None:
    require_one_type(*op.operands, op.output)
    if not _needs_storing(op, b):
        return
    first, *others = (_stored(b, value) for value in op.operands)
    if others:
        b.binary(AND if op.kind == "LOGICAL_AND" else OR, first, others[0], b.write(op.output))
    else:
        b.binary(Operation.SUB, 1, first, b.write(op.output))


def _select(op: Op, b: Builder) -> None:
    """TFLite copies stored values, whatever their scales."""
    condition, *operands = op.operands
    require_one_type(*operands, op.output)
    MATCHING_TYPES.require(condition.dtype is DType.BOOL, f"{condition.dtype} for a mask")
    if select.selects_by_table(op, b):
        return
    chosen, other = (_signed(_stored(b, value)) for value in operands)
    mask = _mask(b, condition, chosen.dtype).reshaped(*select.mask_shape(op))
    target = _signed(b.write(op.output))
    kept, rest = (b.temporary(target.shape, target.dtype) for _ in range(2))
    b.binary(AND, chosen, mask, kept)
    b.binary(OR, b.binary(AND_NOT, other, mask, rest), kept, target)


def _signed(place: Strided) -> Strided:
    """The same bits, in a type that can hold a mask."""
    return place.raw._replace(dtype=DType.INT8) if place.dtype is DType.UINT8 else place.raw


def _mask(b: Builder, condition: Value, dtype: DType) -> Strided:
    if condition.data is not None:
        return b.constant(-condition.data.astype(dtype.numpy), dtype)
    mask = b.masks.get(condition)
    if mask is None:
        mask = b.temporary(condition.shape, DType.INT8)
        b.binary(Operation.SUB, 0, _stored(b, condition), mask)
    if dtype is DType.INT8:
        return mask
    wide = b.temporary(mask.shape, dtype)
    b.rescale(mask, wide, Scale())
    return wide


def _lowering(lowering: Lowering) -> Lowering:
    return lowering._replace(quantized=False, needs=_NEEDS)


_BOOL = (DType.BOOL,)
_MOVES = (*movement.LOWERINGS, *concatenation.LOWERINGS)

LOWERINGS = tuple(
    map(
        _lowering,
        (
            Lowering(
                select.COMPARISONS,
                _compare,
                "Of any two tensors: one operation, and a second if the bool is stored.",
                (WORTH_STARTING,),
                (*INTEGERS, DType.BOOL),
                other_operands=(1,),
            ),
            Lowering(select.CONNECTIVES, _connect, "One operation.", types=_BOOL),
            Lowering(
                select.SELECTIONS,
                _select,
                "A table if all three are functions of one 8-bit tensor; otherwise three bitwise"
                " operations.",
                types=(*INTEGERS, DType.BOOL),
                operand=1,
            ),
            Lowering(
                ("REDUCE_ALL", "REDUCE_ANY"), argmax.extreme, "A min or max pool.", types=_BOOL
            ),
            *(
                each._replace(types=_BOOL, method="As for integers.")
                for each in _MOVES
                if "GATHER" not in each.kinds[0]
            ),
        ),
    )
)
