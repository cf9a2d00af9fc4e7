"""Functions of one tensor: requantization and activations."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import DType, Op
from npuc.ir.fixedpoint import activation_range
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.rules import (
    BYTES,
    INTEGERS,
    MATCHING_TYPES,
    SHAPES,
    Lowering,
    constant,
    require_one_type,
)
from npuc_ethosu.lower.scaling import SCALE_RANGE, UNIT, apply_scale, full_range, scale_of
from npuc_ethosu.lower.strided import Strided
from npuc_ethosu.lower.tables import (
    INTERPOLATION,
    REFERENCE,
    domain,
    record,
    tabulate_int16,
    try_tabulate,
)
from npuc_ethosu.program import Activation, Operation, Rounding, Scale

_BUILTIN_ONE = 3 * 4096  # what the built-in tanh and sigmoid take as an input of 1


def _operands(op: Op, b: Builder) -> tuple[Strided, Strided]:
    SHAPES.require(op.input(0).shape == op.output.shape, list(op.output.shape))
    return b.read(op.input(0)), b.write(op.output)


def _requantize(op: Op, b: Builder, clamp: Activation | None = None) -> None:
    value, result = op.input(0), op.output
    MATCHING_TYPES.require(result.dtype in INTEGERS, f"{value.dtype}, {result.dtype}")
    scale = scale_of(value.scale / result.scale)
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
    _requantize(op, b, Activation(*activation_range(op.kind, op.output.type)))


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


def squash(b: Builder, function: str, source: Strided, target: Strided, scale: Scale) -> Strided:
    """The built-in "tanh" or "sigmoid" of int16, as Q0.15. Returns `target`."""
    activation = full_range(DType.INT16)._replace(builtin=function)
    b.unary(source.raw, target.raw, scale, activation, Rounding.NATURAL)
    return target


def power_of_two_scale(power: int) -> Scale:
    """Brings an input whose scale is 2^power to the built-in functions' own."""
    SCALE_RANGE.require(-43 <= power <= 2, f"2^{power}")
    return Scale(3 << max(0, power + 12), max(0, -12 - power))


def _squash_scale(real: float, exact_powers: tuple[int, ...]) -> Scale:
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
    squash(b, function, *_operands(op, b), _squash_scale(op.input(0).scale, powers))


def _absolute(op: Op, b: Builder) -> None:
    if op.input(0).dtype is not DType.INT16:
        _table(op, b)
        return
    require_one_type(op.input(0), op.output)
    scale = scale_of(op.input(0).scale / op.output.scale)
    b.unary(*_operands(op, b), scale, operation=Operation.ABS)


def _two_slopes(op: Op, b: Builder, factor: Strided, slope: float) -> None:
    """Adds the rescaled positive part to the negative part times `factor` times `slope`."""
    source, target = _operands(op, b)
    low, high = source.dtype.limits
    positive, negative = (b.temporary(target.shape, target.dtype, target.zero_point) for _ in "+-")
    scale = scale_of(op.input(0).scale / op.output.scale)
    b.unary(source, positive, scale, Activation(target.zero_point, high))
    below = b.temporary(source.shape, source.dtype, source.zero_point)
    b.unary(source, below, UNIT, Activation(low, source.zero_point))
    b.binary(Operation.MUL, below, factor, negative, scale_of(slope))
    b.binary(Operation.ADD, positive, negative, target)


def _leaky_relu(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    if value.dtype is not DType.INT16:
        _table(op, b)
        return
    require_one_type(value, result)
    slope = value.scale * op.attrs.alpha / result.scale
    identity = scale_of(value.scale / result.scale)
    if slope < 0:
        _two_slopes(op, b, b.constant(-1, value.dtype), -slope)
    elif identity == UNIT:
        b.unary(*_operands(op, b), scale_of(slope), operation=Operation.LRELU)
    else:
        # Both lines pass through the zero point, so a clamp leaves the half of each that counts.
        source, target = _operands(op, b)
        low, high = result.dtype.limits
        halves = [b.temporary(target.shape, target.dtype, target.zero_point) for _ in "+-"]
        b.unary(source, halves[0], identity, Activation(target.zero_point, high))
        b.unary(source, halves[1], scale_of(slope), Activation(low, target.zero_point))
        b.binary(Operation.ADD, halves[0], halves[1], target)


def _prelu(op: Op, b: Builder) -> None:
    value, alpha = op.input(0), op.input(1)
    require_one_type(value, op.output)
    SHAPES.require(value.shape == op.output.shape, list(op.output.shape))
    if (value.dtype, alpha.dtype) == (DType.INT16, DType.INT8):
        factor = b.constant(constant(alpha), DType.INT16, alpha.zero_point)
    else:
        require_one_type(value, alpha)
        if try_tabulate(op, b):
            return
        factor = b.read(alpha)
    _two_slopes(op, b, factor, value.scale * alpha.scale / op.output.scale)


_TABLE_RULES = (REFERENCE, INTERPOLATION)
_FUSED = "Merged into the operation before it, where there is one."

LOWERINGS = (
    Lowering(("QUANTIZE",), _requantize, f"Between integer types. {_FUSED}", types=INTEGERS),
    Lowering(("RELU", "RELU_N1_TO_1"), _relu, _FUSED),
    Lowering(("RELU6",), _relu6, _FUSED),
    Lowering(
        (
            *("ELU", "EXP", "GELU", "HARD_SWISH", "LOG", "NEG"),
            *("RELU_0_TO_1", "RSQRT", "SQRT"),
        ),
        _table,
        f"A table; for int16, only if interpolation is exact. {_FUSED}",
        _TABLE_RULES,
    ),
    Lowering(
        ("LOGISTIC", "TANH"),
        _sigmoid_or_tanh,
        "A table, or for int16 the built-in function.",
        (REFERENCE,),
    ),
    Lowering(("ABS",), _absolute, "A table, or for int16 one operation.", (REFERENCE,)),
    Lowering(
        ("LEAKY_RELU",), _leaky_relu, "A table, or for int16 up to four operations.", (REFERENCE,)
    ),
    Lowering(
        ("PRELU",),
        _prelu,
        "A table if there is one slope; otherwise four operations.",
        (REFERENCE,),
        other_operands=(1,),
    ),
)
