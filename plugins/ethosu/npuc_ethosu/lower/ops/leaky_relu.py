"""LEAKY_RELU and PRELU: one slope for positive inputs, and another for negative ones."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from npuc.ir import DType, Op, Quantization, Value, attrs
from npuc_ethosu.ir.program import Activation, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT, apply_scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.tables import (
    REFERENCE,
    domain,
    try_tabulate,
)
from npuc_ethosu.lower.rules import (
    SHAPES,
    Lowering,
    constant,
    require_one_type,
)
from npuc_ethosu.lower.scaling import magnitude, rescaling, scale_of
from npuc_ethosu.lower.strided import Strided


def _two_slopes(
    op: Op, b: Builder, source: Strided, target: Strided, factor: Strided, slope: float
) -> None:
    """Rescales the positive part, and multiplies the negative part by `factor` and `slope`."""
    identity = rescaling(op.input(0), op.output)
    leak = scale_of(slope, math.prod(map(magnitude, op.operands)))
    positive, negative = (b.temporary(target.shape, target.dtype, target.zero_point) for _ in "+-")
    if _is_convex(source, factor, identity, leak):
        if (identity, source.zero_point) == (UNIT, target.zero_point):
            positive = source
        else:
            b.unary(source, positive, identity)
        b.binary(Operation.MUL, source, factor, negative, leak)
        b.binary(Operation.MAX, positive.raw, negative.raw, target.raw)
        return
    low, high = source.dtype.limits
    b.unary(source, positive, identity, Activation(target.zero_point, high))
    below = b.temporary(source.shape, source.dtype, source.zero_point)
    b.unary(source, below, UNIT, Activation(low, source.zero_point))
    b.binary(Operation.MUL, below, factor, negative, leak)
    b.binary(Operation.ADD, positive, negative, target)


def _is_convex(source: Strided, factor: Strided, identity: Scale, leak: Scale) -> bool:
    """Whether the greater of the two lines is always the right one, after rounding."""
    if factor.tensor.data is None:
        return False
    inputs = domain(source.dtype).astype(np.int64) - source.zero_point
    steepest = int(factor.tensor.data.max()) - factor.zero_point
    straight = apply_scale(inputs, identity, Rounding.DOUBLE)
    leaked = apply_scale(inputs * steepest, leak, Rounding.DOUBLE)
    return bool(((straight - leaked) * np.sign(inputs) >= 0).all())


def _leaky_relu(op: Op, b: Builder) -> None:
    value, result = op.input(0), op.output
    require_one_type(value, result)
    SHAPES.require(value.shape == result.shape, list(result.shape))
    if try_tabulate(op, b):
        return
    slope = value.scale * op.attrs_as(attrs.LeakyReluOptions).alpha / result.scale
    (source,), target = b.aligned([value], result)
    if slope >= 0 and rescaling(value, result) == UNIT:
        b.unary(source, target, scale_of(slope, magnitude(value)), operation=Operation.LRELU)
    else:
        sign = b.constant(-1 if slope < 0 else 1, value.dtype)
        _two_slopes(op, b, source, target, sign, abs(slope))


def _widened(alpha: Value) -> Value:
    """The same slopes as int16, and with no zero point, as is usual for that type."""
    symmetric = Quantization((alpha.scale,), (0,))
    wide = dataclasses.replace(alpha.type, dtype=DType.INT16, quantization=symmetric)
    return Value(alpha.name, wide, constant(alpha).astype(np.int16) - np.int16(alpha.zero_point))


def _prelu(op: Op, b: Builder) -> None:
    value, alpha = op.input(0), op.input(1)
    require_one_type(value, op.output)
    SHAPES.require(value.shape == op.output.shape, list(op.output.shape))
    if (value.dtype, alpha.dtype) == (DType.INT16, DType.INT8):
        alpha = _widened(alpha)
    require_one_type(value, alpha)
    if not try_tabulate(op, b):
        (source, factor), target = b.aligned([value, alpha], op.output)
        _two_slopes(op, b, source, target, factor, value.scale * alpha.scale / op.output.scale)


LOWERINGS = (
    Lowering(
        ("LEAKY_RELU",), _leaky_relu, "A table, or for int16 up to four operations.", (REFERENCE,)
    ),
    Lowering(
        ("PRELU",),
        _prelu,
        "A table if there is one slope; otherwise up to four operations.",
        (REFERENCE,),
        other_operands=(1,),
    ),
)
