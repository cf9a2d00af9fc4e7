"""Elementwise functions of one operand.

Each has a real function, for floats. Its quantized form is either TFLite's fixed-point recipe or,
where that has none, a table of the real function.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import GeluOptions, LeakyReluOptions
from npuc.ir.fixedpoint import shift_right
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import BYTES, INDICES, QUANTIZED, is_float, require
from npuc_reference_cpu.kernels.common import Kernels, centred, clamped_result, quantized_result
from npuc_reference_cpu.parameters import activations as parameters
from npuc_reference_cpu.parameters import tables
from npuc_reference_cpu.parameters.scaling import rescale, single
from npuc_reference_cpu.parameters.tables import RealFunction, in_double

_CLAMPS = {
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_0_TO_1": (0.0, 1.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}

float_tanh = in_double(np.tanh)
_erfc = in_double(np.vectorize(math.erfc, otypes=[np.float64]))


def float_logistic(x: Array) -> Array:
    return np.select([x > 16.619047164916992, x < -9], [1, tables.exp(x)], 1 / (1 + tables.exp(-x)))


def _gelu(op: Op) -> RealFunction:
    if not op.attrs_as(GeluOptions).approximate:
        return lambda x: 0.5 * x * _erfc(x * np.float32(-math.sqrt(0.5)))
    gain = np.float32(math.sqrt(2 / math.pi))
    return lambda x: 0.5 * x * (1 + float_tanh(gain * (x + np.float32(0.044715) * x * x * x)))


_REAL: dict[str, RealFunction] = {
    "ABS": np.abs,
    "CEIL": np.ceil,
    "COS": in_double(np.cos),
    "ELU": lambda x: np.where(x < 0, in_double(np.expm1)(x), x),
    "EXP": tables.exp,
    "FLOOR": np.floor,
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOG": in_double(np.log),
    "LOGISTIC": float_logistic,
    "NEG": np.negative,
    "ROUND": np.rint,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SIGN": np.sign,
    "SIN": in_double(np.sin),
    "SQRT": np.sqrt,
    "SQUARE": np.square,
    "TANH": float_tanh,
}


def _real_function(op: Op) -> RealFunction:
    if op.kind in _CLAMPS:
        return lambda x: np.clip(x, *_CLAMPS[op.kind])
    if op.kind == "LEAKY_RELU":
        return lambda x: np.where(x > 0, x, x * np.float32(op.attrs_as(LeakyReluOptions).alpha))
    return _gelu(op) if op.kind == "GELU" else _REAL[op.kind]


def _table_function(op: Op) -> RealFunction:
    """The real function as TFLite samples it for a table."""
    if op.kind == "ELU":
        return lambda x: np.where(x < 0, tables.exp(x) - 1, x)
    if op.kind == "LOG":
        result = op.output
        least = np.float32(result.dtype.limits[0] - result.zero_point) * np.float32(result.scale)
        return lambda x: np.where(x > 0, _REAL["LOG"](x), least)
    return _real_function(op)


def int16_table(op: Op) -> Array:
    """The samples that an int16 EXP, GELU or LOG interpolates."""
    source = op.input(0)
    return tables.interpolation_table(
        _table_function(op), source.scale, source.zero_point, op.output.scale
    )


def _tabulated(op: Op, x: Array) -> Array:
    if op.output.dtype is DType.INT16:
        return tables.interpolate(int16_table(op), x).astype(np.int16)
    stored = tables.quantized_function(_table_function(op), op.input(0), op.output, x)
    return stored.astype(op.output.dtype.numpy)


def _clamp(op: Op, x: Array) -> Array:
    source, result = op.input(0), op.output
    # TFLite Micro's RELU6 clamps in the input's scale and does not rescale.
    in_place = op.kind == "RELU6" and source.dtype is not DType.UINT8
    if not in_place:
        x = fixed.multiply(centred(source, x), *rescale(op)) + result.zero_point
    frame = source if in_place else result
    ends = fixed.round_away(np.array(_CLAMPS[op.kind], np.float32) / np.float32(frame.scale))
    return clamped_result(op, np.clip(x, *(ends.astype(np.float64) + frame.zero_point)))


def _leaky_relu(op: Op, x: Array) -> Array:
    x = centred(op.input(0), x)
    sign = -1 if op.attrs_as(LeakyReluOptions).alpha < 0 else 1
    leak = sign * fixed.multiply(x, *parameters.leaky_scale(op))
    return quantized_result(op, np.where(x >= 0, fixed.multiply(x, *rescale(op)), leak))


def _abs(op: Op, x: Array) -> Array:
    size = np.abs(centred(op.input(0), x))
    return quantized_result(op, fixed.multiply(size, *rescale(op)))


def _rsqrt(op: Op, x: Array) -> Array:
    """A negative input, on which TFLite Micro stops, counts as zero."""
    x = centred(op.input(0), x)
    multiplier, shift = fixed.inverse_sqrt(x)
    root = fixed.multiply(np.ones_like(x), multiplier, shift + 20)
    multiplier_out, shift_out = parameters.rsqrt_scale(op)
    scaled = fixed.multiply(root, multiplier_out, shift_out - 20)
    return quantized_result(op, np.where(x > 0, scaled, fixed.INT32_MAX))


def _sqrt(op: Op, x: Array) -> Array:
    """LiteRT rounds towards zero. A negative input, on which it stops, counts as zero."""
    source = op.input(0)
    real = single(source) * np.maximum(centred(source, x), 0).astype(np.float32)
    return quantized_result(op, np.trunc(np.sqrt(real) / single(op.output)).astype(np.float64))


def _negate(op: Op, x: Array) -> Array:
    """LiteRT negates the stored value, whatever the scales, and lets the least one wrap.

    No interpreter negates uint8, so there the real value is negated.
    """
    if op.output.dtype is DType.UINT8:
        return _tabulated(op, x)
    return np.negative(x).astype(op.output.dtype.numpy)


def _hard_swish(op: Op, x: Array) -> Array:
    output, gate = parameters.hard_swish_scales(op)
    require(op, output.shift <= 0, "an output scale below 1/128 of the input's")
    fine = centred(op.input(0), x) << 7
    opening = np.clip(fine << min(max(gate.shift - 1, 0), 16), -32768, 32767)
    opening = (opening * gate.multiplier + (1 << 14)) >> 15
    if gate.shift > 0:
        opening = np.clip(opening << 1, -32768, 32767)
    opening = (shift_right(opening, max(-gate.shift, 0)) + (1 << 15)) >> 1
    product = opening * ((fine * output.multiplier + (1 << 14)) >> 15)
    truncated = np.sign(product) * (np.abs(product) >> 15)
    return quantized_result(op, shift_right(truncated, -output.shift))


def _sigmoid(x: Array, step: parameters.SigmoidStep, bits: int) -> tuple[Array, Array, Array]:
    """Which inputs are negative, which lie past the table, and the table's value for the rest.

    The product has 64 bits. TFLite Micro's has 32, and overflows for an input scale above 5.3.
    """
    scaled = (x * step.multiplier + (1 << step.shift >> 1)) >> step.shift
    index, fraction = np.divmod(np.abs(scaled), 1 << bits)
    table = tables.sigmoid_table()
    inside = np.minimum(index, 254)
    value = (table[inside] << bits) + fraction * (table[inside + 1] - table[inside])
    return scaled < 0, index > 254, value


def int16_logistic(x: Array, step: parameters.SigmoidStep) -> Array:
    negative, beyond, value = _sigmoid(x, step, 9)
    value = np.where(beyond, 0x7FFF << 10, value)
    return np.asarray((np.where(negative, (1 << 25) - value - 1, value) + (1 << 9)) >> 10)


def int16_tanh(x: Array, step: parameters.SigmoidStep) -> Array:
    negative, beyond, value = _sigmoid(x, step, 8)
    value = np.where(beyond, 0xFFFF << 8, value) - (1 << 23)
    return np.asarray((np.where(negative, -value - 1, value) + (1 << 7)) >> 8)


def _logistic_or_tanh(op: Op, x: Array) -> Array:
    """The output's scale is fixed by the operator, and is not read."""
    source, is_tanh = op.input(0), op.kind == "TANH"
    if source.dtype is DType.UINT8:
        return _tabulated(op, x)
    if source.dtype is DType.INT16:
        function = int16_tanh if is_tanh else int16_logistic
        return function(x, parameters.sigmoid_step(op)).astype(np.int16)
    scale, radius = parameters.q4_scale(op)
    x = centred(source, x)
    q4 = fixed.multiply(x, *scale)
    if is_tanh:
        stored = shift_right(fixed.tanh(q4), 24)
    else:
        stored = shift_right(fixed.logistic(q4), 23) - 128
    return clamped_result(op, np.select([x <= -radius, x >= radius], [-128, 127], stored))


_SIGNED = {DType.INT8, DType.INT16}
_QUANTIZED: dict[str, tuple[Callable[[Op, Array], Array], Collection[DType]]] = {
    "ABS": (_abs, QUANTIZED),
    "ELU": (_tabulated, {DType.INT8}),
    "EXP": (_tabulated, QUANTIZED),
    "GELU": (_tabulated, QUANTIZED),
    "HARD_SWISH": (_hard_swish, BYTES),
    "LEAKY_RELU": (_leaky_relu, QUANTIZED),
    "LOG": (_tabulated, _SIGNED),
    "LOGISTIC": (_logistic_or_tanh, QUANTIZED),
    "NEG": (_negate, QUANTIZED),
    "RSQRT": (_rsqrt, _SIGNED),
    "SQRT": (_sqrt, _SIGNED),
    "TANH": (_logistic_or_tanh, QUANTIZED),
} | dict.fromkeys(_CLAMPS, (_clamp, QUANTIZED))


def activation(op: Op, x: Array) -> Array:
    source = op.input(0)
    if op.kind in ("ABS", "NEG", "SIGN") and _is_plain_integer(op):
        return _real_function(op)(x)
    quantized, types = _QUANTIZED.get(op.kind, (_tabulated, set()))
    if is_float(op, source, op.output, quantized=types):
        return np.asarray(_real_function(op)(x), np.float32)
    if x.size <= 1 << 8 * x.itemsize:
        return quantized(op, x.astype(np.int64))
    return quantized(op, tables.every_value(source.dtype))[
        x.astype(np.int32) - np.iinfo(x.dtype).min
    ]


def _is_plain_integer(op: Op) -> bool:
    source = op.input(0)
    return source.dtype in INDICES or (source.dtype is DType.INT16 and not source.scale)


KERNELS: Kernels = dict.fromkeys([*_REAL, *_QUANTIZED], activation)
