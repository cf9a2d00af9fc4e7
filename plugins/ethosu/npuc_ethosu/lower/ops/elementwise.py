"""Arithmetic between two tensors, either of which may be broadcast."""

from __future__ import annotations

from collections.abc import Callable

from npuc.ir import DType, Op
from npuc.ir.fixedpoint import quantize_multiplier
from npuc_ethosu.ir.program import OperandScales, Operation, Scale
from npuc_ethosu.ir.scales import HALF
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.borders import split_border
from npuc_ethosu.lower.patterns.tables import REFERENCE, try_tabulate
from npuc_ethosu.lower.rules import Lowering, require_one_type
from npuc_ethosu.lower.scaling import fused_clamp, magnitude, scale_of
from npuc_ethosu.lower.strided import Strided


def _pieces(op: Op, b: Builder) -> list[tuple[Strided, Strided, Strided]]:
    """Left, right and result, in parts. The border of a padded operand is just a scalar."""
    require_one_type(*op.operands, op.output)
    operands, target = b.aligned(op.operands, op.output)
    is_transposed = target != b.place(op.output)
    for index, value in enumerate(op.operands):
        padded = None if is_transposed else b.padded.get(value)
        if not (padded and padded.inner.has_dense_depth and value.shape == target.shape):
            continue
        geometry = padded.before, padded.inner.shape
        inside, border = split_border(target, *geometry)
        other_inside, other_border = split_border(
            operands[1 - index].broadcast(target.shape), *geometry
        )
        fill = b.constant(padded.fill, value.dtype, value.zero_point)
        parts = [(padded.inner.centered(value.zero_point), other_inside, inside)]
        parts += [(fill, *pair) for pair in zip(other_border, border, strict=True)]
        return [(other, own, ofm) if index else (own, other, ofm) for own, other, ofm in parts]
    return [(operands[0], operands[1], target)]


def _tabulated(op: Op, b: Builder) -> bool:
    require_one_type(*op.operands, op.output)
    for value in op.operands:
        b.place(value).broadcast(op.output.shape)
    return try_tabulate(op, b)


def _add(op: Op, b: Builder) -> None:
    """TFLite shifts both operands up, scales them to twice the larger scale, and adds them."""
    if _tabulated(op, b):
        return
    left, right = op.input(0).scale, op.input(1).scale
    headroom = 15 if op.output.dtype is DType.INT16 else 20
    common = 2 * max(left, right)
    ratio, output = min(left, right) / common, common / (2**headroom * op.output.scale)
    if left == right and op.output.dtype is DType.INT16:
        operand_scales = OperandScales(Scale(2 ** (headroom - 1)), Scale(2 ** (headroom - 1)))
    else:
        multiplier, exponent = quantize_multiplier(ratio)
        smaller = Scale(multiplier, 31 - exponent)
        scales = (smaller, HALF) if left <= right else (HALF, smaller)
        operand_scales = OperandScales(*scales, headroom)
    largest = sum(map(magnitude, op.operands)) << headroom - 1
    scale, clamp = scale_of(output, largest), fused_clamp(op)
    for piece in _pieces(op, b):
        b.binary(Operation[op.kind], *piece, scale, clamp, operand_scales=operand_scales)


def _multiply(op: Op, b: Builder) -> None:
    if _tabulated(op, b):
        return
    left, right = op.operands
    scale = scale_of(left.scale * right.scale / op.output.scale, magnitude(left) * magnitude(right))
    for piece in _pieces(op, b):
        b.binary(Operation.MUL, *piece, scale, fused_clamp(op))


def _extreme(op: Op, b: Builder) -> None:
    """TFLite compares stored values, whatever their scales."""
    if _tabulated(op, b):
        return
    operation = Operation.MAX if op.kind == "MAXIMUM" else Operation.MIN
    for left, right, target in _pieces(op, b):
        b.binary(operation, left.raw, right.raw, target.raw)


def _squared_difference(op: Op, b: Builder) -> None:
    if _tabulated(op, b):
        return
    narrow = op.output.dtype.size_bytes == 1
    headroom = 7 if narrow else 0
    common = 2 * max(value.scale for value in op.operands)
    scaled = []
    for value in op.operands:
        # The gain of 2^7 has to come before the scale's two roundings, so it is an operand.
        zero_point = -(2**headroom) if value.dtype is DType.INT8 else 0
        gain = b.constant(2**headroom + zero_point, value.dtype, zero_point)
        result = b.temporary(value.shape, DType.INT16)
        scale = scale_of(value.scale / common, magnitude(value) << headroom)
        scaled.append(b.binary(Operation.MUL, b.read(value), gain, result, scale))
    largest = (sum(map(magnitude, op.operands)) << headroom) // 2
    scale = scale_of(common * common / (4**headroom * op.output.scale), largest**2)
    target = b.write(op.output)
    difference = b.temporary(target.shape, DType.INT16 if narrow else DType.INT32)
    b.binary(Operation.SUB, scaled[0], scaled[1], difference)
    if narrow:
        b.binary(Operation.MUL, difference, difference, target, scale)
    else:
        b.rescale(b.calculator(target.shape)(Operation.MUL, difference, difference), target, scale)


def _binary(kinds: str, run: Callable[[Op, Builder], None], method: str) -> Lowering:
    return Lowering(tuple(kinds.split()), run, method, (REFERENCE,), other_operands=(1,))


LOWERINGS = (
    _binary(
        "ADD SUB",
        _add,
        "One operation, with any broadcast. With a scalar, or with both operands functions of one"
        " 8-bit tensor, it is a table.",
    ),
    _binary("MUL", _multiply, "As ADD."),
    _binary("MAXIMUM MINIMUM", _extreme, "As ADD."),
    _binary("SQUARED_DIFFERENCE", _squared_difference, "Four operations, or five for int16."),
)
