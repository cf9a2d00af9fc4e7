"""Functions of one tensor: requantization and activations."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import DType, Op
from npuc.ir.fixedpoint import activation_range
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import apply_scale, full_range
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import rsqrt
from npuc_ethosu.lower.patterns.tables import (
    INTERPOLATION,
    REFERENCE,
    domain,
    evaluate_on,
    record,
    tabulate_int16,
    try_tabulate,
)
from npuc_ethosu.lower.rules import (
    BYTES,
    INTEGERS,
    MATCHING_TYPES,
    SHAPES,
    Lowering,
    require_one_type,
)
from npuc_ethosu.lower.scaling import SCALE_RANGE, rescaling
from npuc_ethosu.lower.strided import Strided

_BUILTIN_ONE = 3 * 4096  # what the built-in tanh and sigmoid take as an input of 1


def _operands(op: Op, b: Builder) -> tuple[Strided, Strided]:
    SHAPES.require(op.input(0).shape == op.output.shape, list(op.output.shape))
    (source,), target = b.aligned(op.operands[:1], op.output)
    return source, target


def _requantize(op: Op, b: Builder, clamp: Activation | None = None) -> None:
    value, result = op.input(0), op.output
    MATCHING_TYPES.require(result.dtype in INTEGERS, f"{value.dtype}, {result.dtype}")
    scale = rescaling(value, result)
    source, target = _operands(op, b)
    if value.dtype is DType.INT32 and value.zero_point:
        source = b.calculator(source.shape)(Operation.SUB, source.raw, value.zero_point)
    if result.dtype is DType.INT32 and result.zero_point:
        centered = b.temporary(target.shape, DType.INT32)
        b.rescale(source, centered, scale)
        b.binary(Operation.ADD, centered, result.zero_point, target.raw)
        return
    b.rescale(source, target, scale, clamp)
    if value.dtype in BYTES and result.dtype in BYTES:
        inputs = domain(value.dtype).astype(np.int64) - value.zero_point
        entries = apply_scale(inputs, scale, Rounding.DOUBLE) + result.zero_point
        limits = clamp or full_range(result.dtype)
        record(b, result, value, entries.clip(limits.low, limits.high).astype(result.dtype.numpy))


def _relu(op: Op, b: Builder) -> None:
    require_one_type(op.input(0), op.output)
    names = ("RELU", "RELU_N1_TO_1") if op.kind == "RELU_0_TO_1" else (op.kind,)
    lows, highs = zip(*(activation_range(name, op.output.type) for name in names), strict=True)
    _requantize(op, b, Activation(max(lows), min(highs)))


def _relu6(op: Op, b: Builder) -> None:
    """TFLite Micro clamps the stored values at the input's 0 and 6, and does not rescale."""
    require_one_type(op.input(0), op.output)
    if op.output.dtype is DType.UINT8:
        _relu(op, b)
        return
    source, target = _operands(op, b)
    b.unary(source.raw, target.raw, clamp=Activation(*activation_range("RELU6", op.input(0).type)))


def _table(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    SHAPES.require(value.shape == result.shape, list(result.shape))
    if value.dtype is DType.INT16:
        tabulate_int16(op, b)
    else:
        MATCHING_TYPES.require(result.dtype in BYTES, f"{value.dtype}, {result.dtype}")
        try_tabulate(op, b)


def builtin_activation(
    b: Builder, function: str, source: Strided, target: Strided, scale: Scale
) -> Strided:
    """The built-in "tanh" or "sigmoid" of int16, as Q0.15. Returns `target`."""
    activation = full_range(DType.INT16)._replace(builtin=function)
    needs_floor = function == "sigmoid" and b.limits.sigmoid_reaches_zero
    result = b.temporary(target.shape, DType.INT16) if needs_floor else target.raw
    b.unary(source.raw, result, scale, activation, Rounding.NATURAL)
    if needs_floor:
        b.unary(result, target.raw, clamp=full_range(DType.INT16)._replace(low=1))
    return target


def power_of_two_scale(power: int) -> Scale:
    """Brings an input whose scale is 2^power to the built-in functions' own."""
    SCALE_RANGE.require(-43 <= power <= 2, f"2^{power}")
    return Scale(3 << max(0, power + 12), max(0, -12 - power))


def _builtin_scale(real: float, exact_powers: tuple[int, ...]) -> Scale:
    """TFLite's 16-bit multiplier. It takes a scale near 2 to one of `exact_powers` to be that."""
    power = round(math.log2(real))
    if power in exact_powers and abs(math.log2(real) - power) < 1e-3:
        return power_of_two_scale(power)
    multiplier, shift = real * _BUILTIN_ONE, 0
    SCALE_RANGE.require(multiplier < 2**30, f"{real:.3g}")
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return Scale(int(multiplier), shift)


def _sigmoid_or_tanh(op: Op, b: Builder) -> None:
    if op.input(0).dtype is not DType.INT16:
        _table(op, b)
        return
    require_one_type(op.input(0), op.output)
    function, powers = ("tanh", (-12, -11)) if op.kind == "TANH" else ("sigmoid", (-12,))
    builtin_activation(b, function, *_operands(op, b), _builtin_scale(op.input(0).scale, powers))


def _absolute(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    if value.dtype is not DType.INT16 and not _is_plain_absolute(op):
        _table(op, b)
        return
    require_one_type(value, result)
    b.unary(*_operands(op, b), rescaling(value, result), operation=Operation.ABS)
    if value.dtype in BYTES:
        record(b, result, value, evaluate_on(op, [domain(value.dtype)]))


def _is_plain_absolute(op: Op) -> bool:
    """Whether the hardware's ABS is exact, and no producer could apply a table for free."""
    value, result = op.input(0), op.output
    if value.producer or value.dtype is not result.dtype or value.scale >= 2**16 * result.scale:
        return False
    stored = domain(value.dtype)
    magnitudes = np.abs(stored.astype(np.int64) - value.zero_point)
    found = apply_scale(magnitudes, rescaling(value, result), Rounding.DOUBLE) + result.zero_point
    return np.array_equal(found.clip(*result.dtype.limits), evaluate_on(op, [stored]))


def _negate(op: Op, b: Builder) -> None:
    """TFLite negates the stored value, so -32768 wraps round: the low half of a 32-bit result."""
    if op.input(0).dtype is not DType.INT16:
        _table(op, b)
        return
    require_one_type(op.input(0), op.output)
    source, target = _operands(op, b)
    negated = b.calculator(source.shape)(Operation.MUL, source.raw, -1)
    b.copy(negated.parts(DType.INT16).pick(-1, 0), target)


def _reciprocal_root(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    if value.dtype is not DType.INT16:
        _table(op, b)
        return
    require_one_type(value, result)
    rsqrt.reciprocal_root(b, *_operands(op, b), 1 / (math.sqrt(value.scale) * result.scale))


_SIGNED = (DType.INT8, DType.INT16)
_FUSED = "It is merged into the operation before it, where there is one."
_TABLE = f"A table. {_FUSED}"
_TABLE_RULES = (REFERENCE, INTERPOLATION)

LOWERINGS = (
    Lowering(("QUANTIZE",), _requantize, f"Between integer types. {_FUSED}", types=INTEGERS),
    Lowering(("RELU", "RELU_0_TO_1", "RELU_N1_TO_1"), _relu, f"A clamp. {_FUSED}"),
    Lowering(("RELU6",), _relu6, f"A clamp. {_FUSED}"),
    Lowering(("NEG",), _negate, "A table, or for int16 two operations.", (REFERENCE,)),
    Lowering(("ELU",), _table, _TABLE, (REFERENCE,), (DType.INT8,)),
    Lowering(("HARD_SWISH",), _table, _TABLE, (REFERENCE,), BYTES),
    Lowering(("LOG", "SQRT"), _table, _TABLE, _TABLE_RULES, _SIGNED),
    Lowering(("EXP", "GELU"), _table, _TABLE, _TABLE_RULES),
    Lowering(
        ("LOGISTIC", "TANH"),
        _sigmoid_or_tanh,
        "A table, or for int16 the built-in function.",
        (REFERENCE,),
    ),
    Lowering(
        ("ABS",),
        _absolute,
        "One operation, or for 8 bits a table in the operation before it.",
        (REFERENCE,),
    ),
    Lowering(
        ("RSQRT",),
        _reciprocal_root,
        "A table, or for int16 TFLite Micro's own iteration.",
        (REFERENCE,),
        _SIGNED,
    ),
)
