"""Sums, products, means and activations in integers."""

from __future__ import annotations

import math

import numpy as np

from npuc.importers.onnx.graph import quantized
from npuc.importers.onnx.integers.conversion import Conversion, Held, same_type, wide
from npuc.importers.onnx.integers.normalization import variance_in_integers
from npuc.importers.onnx.integers.tables import table_of
from npuc.ir import Array, DType, Op, TensorType, Value, attrs

# TFLite's kernels fix the scales of these results.
_FIXED = {
    ("LOGISTIC", DType.INT8): quantized(DType.INT8, 1 / 256, -128),
    ("TANH", DType.INT8): quantized(DType.INT8, 1 / 128),
    ("SOFTMAX", DType.INT8): quantized(DType.INT8, 1 / 256, -128),
    **{(k, DType.INT16): quantized(DType.INT16, 2**-15) for k in ("LOGISTIC", "TANH", "SOFTMAX")},
}
_ACTIVATIONS = ("ABS", "EXP", "GELU", "LEAKY_RELU", "LOGISTIC", "SQRT", "TANH")
_WIDE_SOFTMAX = quantized(DType.INT16, 2**-16, -32768)
# How far TFLite's 16-bit tables are from the real functions, in steps.
_TABLE_STEPS = 8


def exact_constant(c: Conversion, value: Value, dtype: DType) -> Held | None:
    """A float constant in `dtype`, if that can hold it exactly."""
    data = value.data
    if data is None or not data.size or not np.isfinite(data).all():
        return None
    low, high = dtype.limits
    if (data == data.flat[0]).all():
        return Held(c.rounded(data, quantized(dtype, max(abs(data.flat[0]) / high, 1e-30))))
    if value not in c.exact:
        return None
    counts, steps = c.exact[value]
    least, most = min(int(counts.min()), 0), max(int(counts.max()), 0)
    zero_point = 0 if low <= least and most <= high else low - least
    if (steps != steps.flat[0]).any() or most + zero_point > high:
        return None
    if dtype is DType.INT16 and zero_point:
        return None
    return Held(c.rounded(data, quantized(dtype, steps.flat[0], zero_point)))


def _largest(data: Array) -> float:
    return float(np.abs(data).max(initial=0))


def _binary(c: Conversion, op: Op) -> Held | None:
    kind, operands = op.kind, op.operands
    if kind == "DIV":
        if operands[1].data is None:
            return _quotient(c, op)
        reciprocals = np.asarray(1 / operands[1].data)
        kind, operands = "MUL", [operands[0], Value("", operands[1].type, reciprocals)]
    if any(value.data is not None and not np.isfinite(value.data).all() for value in operands):
        return None
    narrow = [
        c.operand(v) if v.data is None else exact_constant(c, v, DType.INT8) for v in operands
    ]
    bounds = [
        _largest(value.data) if value.data is not None else held.bound if held else 0
        for value, held in zip(operands, narrow, strict=True)
    ]
    is_sum = kind in ("ADD", "SUB")
    terms = operands[0].shape[-1] if kind == "BATCH_MATMUL" else 1
    bound = sum(bounds) if is_sum else terms * bounds[0] * max(bounds[1], kind == "PRELU")
    inputs = [each or Held(Value("", wide(1))) for each in narrow]
    type = c.result_type(op, inputs, bound)
    if type.dtype is DType.INT16:
        inputs = [_in_16_bits(c, value, keep_zero_point=is_sum) for value in operands]
    a, b = inputs
    error = a.error + b.error
    if not is_sum:
        error = terms * (a.error * max(bounds[1], kind == "PRELU") + b.error * bounds[0])
    if kind == "MUL" and _is_swish(op):
        is_gate_first = operands[0].producer and operands[0].producer.inputs == (operands[1],)
        error = min(error, _swish_error(b if is_gate_first else a))
    return c.inexact(op, c.add(kind, (a.value, b.value), op.attrs, type), error)


def _quotient(c: Conversion, op: Op) -> Held | None:
    """By a divisor that has only 256 values: a product with the table of their reciprocals.

    Where the divisor is 0, a second table takes the result to the end of its range.
    """
    table, wanted = table_of(c, op.input(1)), c.wanted.get(op.output)
    if table is None or wanted is None or op.input(0).data is not None:
        return None
    sizes = np.abs(table.reals[np.isfinite(table.reals)])
    if not sizes.any():
        return None
    least, most = float(sizes[sizes > 0].min()), Held(Value("", wanted)).bound
    products, divisor = attrs.ActivationOptions(), c.plain(op.input(1))

    def floats(number: float) -> Value:
        return c.constant(number, DType.FLOAT32)

    def at_zero(number: float, otherwise: Value) -> Value:
        is_zero = c.add("EQUAL", (divisor, floats(0)), like=TensorType((), DType.BOOL))
        return c.add("SELECT_V2", (is_zero, floats(number), otherwise), like=divisor.type)

    reciprocals = c.add("DIV", (floats(1), at_zero(least, divisor)), products)
    a, b = c.widened(c.operand(op.input(0))), c.converted(reciprocals, wide(1 / least))
    y = c.add("MUL", (a.value, b), products, wide(most))
    if not sizes.all():
        gains = c.converted(at_zero(32767, floats(1)), wide(32767))
        y = c.add("MUL", (y, gains), products)
    return Held(y, a.error / least + a.bound * b.scale / 2 + y.scale)


def _is_swish(op: Op) -> bool:
    gates = ((a.producer, b) for a, b in (op.operands, op.operands[::-1]))
    return any(gate and gate.kind == "LOGISTIC" and gate.input(0) is x for gate, x in gates)


def _swish_error(x: Held) -> float:
    """x * sigmoid(x) is no steeper than 1.1, and beyond 12 the sigmoid is within one step."""
    return 1.1 * x.error + max(12 * _TABLE_STEPS, x.bound) * 2**-15


def _in_16_bits(c: Conversion, value: Value, keep_zero_point: bool) -> Held:
    """With two zero points, a product of 16-bit operands could pass 32 bits."""
    if value.data is None:
        held = c.operand(value)
        return held if keep_zero_point and held.value.dtype is DType.INT16 else c.widened(held)
    if exact := exact_constant(c, value, DType.INT16):
        return exact
    stored = c.rounded(value.data, wide(_largest(value.data)))
    return Held(stored, stored.scale / 2)


def _reduction(c: Conversion, op: Op) -> Held:
    if variance := variance_in_integers(c, op):
        return variance
    x = c.operand(op.input(0))
    terms = op.input(0).type.elements // op.output.type.elements if op.kind == "SUM" else 1
    type = c.result_type(op, [x], terms * x.bound)
    x = x if x.value.dtype is type.dtype else c.widened(x)
    y = c.add(op.kind, (x.value, c.plain(op.input(1))), op.attrs, type)
    return c.inexact(op, y, terms * x.error)


def blend(c: Conversion, op: Op) -> Held:
    """An average pool or a bilinear resize, whose kernels cannot change the scale."""
    x = c.operand(op.input(0))
    wanted = c.wanted.get(op.output)
    if x.value.dtype is DType.INT8 and not (wanted and same_type(wanted, x.value.type)):
        x = c.widened(x)
    source = x.value
    if source.dtype is DType.INT16:
        source = c.relabelled(source, quantized(DType.INT16, source.scale))
    y = c.add(op.kind, (source, *map(c.plain, op.operands[1:])), op.attrs)
    return c.inexact(op, c.relabelled(y, x.value.type), x.error)


def _softmax(c: Conversion, op: Op) -> Held | None:
    x, wanted = c.operand(op.input(0)), c.wanted.get(op.output)
    source, type = x.value, _FIXED["SOFTMAX", x.value.dtype]
    if not 2**-25 < source.scale < (16 if source.dtype is DType.INT8 else 2):
        return None
    if source.dtype is DType.INT16:
        # Only differences count, so the zero point does not.
        source = c.relabelled(source, quantized(DType.INT16, source.scale))
        y = c.add("SOFTMAX", (source,), op.attrs, type)
        return Held(y, x.error / 2 + _TABLE_STEPS * y.scale)
    if wanted is None or Value("", wanted).scale < 1 / 256:
        type = _WIDE_SOFTMAX
    y = c.add("SOFTMAX", (source,), op.attrs, type)
    return Held(y, y.scale / 2 if type is _WIDE_SOFTMAX else 0)


def _activation(c: Conversion, op: Op) -> Held | None:
    """In 8 bits, whatever this leaves is a table."""
    x, wanted = c.operand(op.input(0)), c.wanted.get(op.output)
    fixed: TensorType | None = _FIXED.get((op.kind, x.value.dtype))
    if x.value.dtype is DType.INT8 and op.kind == "SQRT":
        return None
    if x.value.dtype is DType.INT8:
        if (
            wanted is None
            or wanted.dtype is not DType.INT8
            or not same_type(fixed or wanted, wanted)
        ):
            return None
        return Held(c.add(op.kind, (x.value,), op.attrs, wanted))
    x = c.widened(x)
    if fixed:
        y = c.add(op.kind, (x.value,), op.attrs, fixed)
        return Held(y, x.error / (4 if op.kind == "LOGISTIC" else 1) + _TABLE_STEPS * y.scale)
    if op.kind in ("EXP", "GELU", "SQRT"):
        return _interpolated(c, op, x)
    slope = max(abs(op.attrs_as(attrs.LeakyReluOptions).alpha), 1) if op.attrs else 1
    y = c.add(op.kind, (x.value,), op.attrs, wide(slope * x.bound))
    return c.inexact(op, y, slope * x.error)


def _interpolated(c: Conversion, op: Op, x: Held) -> Held | None:
    """The 16-bit EXP and GELU draw lines between 513 samples, and SQRT rounds down."""
    wanted, sag = c.wanted.get(op.output), (128 * x.value.scale) ** 2 / 8
    if op.kind == "GELU":
        bound, error = x.bound, 1.13 * x.error + sag
    elif wanted is None:
        return None
    else:
        bound = Held(Value("", wanted)).bound
        error = bound * (x.error + sag) if op.kind == "EXP" else x.error**0.5
        # The line to a sample that is clipped would run too low, so the next samples must fit too.
        bound *= math.exp(min(256 * x.value.scale, 4)) if op.kind == "EXP" else 1
    y = c.add(op.kind, (x.value,), op.attrs, wide(bound))
    return Held(y, error + 2 * y.scale)


def _hard_swish(c: Conversion, op: Op) -> Held | None:
    """In 16 bits there is no kernel, so it is x * relu6(x + 3) / 6."""
    x = c.operand(op.input(0))
    if x.value.dtype is DType.INT8:
        return None
    x = c.widened(x)
    three, options = (
        c.rounded(np.array(3.0), wide(3)),
        attrs.AddOptions(fused_activation_function="RELU"),
    )
    gate = c.relabelled(c.add("ADD", (x.value, three), options, wide(6)), wide(1))
    y = c.add("MUL", (x.value, gate), attrs.ActivationOptions(), c.result_type(op, [x], x.bound))
    return c.inexact(op, y, 1.5 * x.error + min(x.bound, 3) * gate.scale)


RULES = {
    **dict.fromkeys(("ADD", "SUB", "MUL", "DIV", "PRELU", "BATCH_MATMUL"), _binary),
    **dict.fromkeys(_ACTIVATIONS, _activation),
    "HARD_SWISH": _hard_swish,
    "MEAN": _reduction,
    "RESIZE_BILINEAR": blend,
    "SOFTMAX": _softmax,
    "SUM": _reduction,
}
