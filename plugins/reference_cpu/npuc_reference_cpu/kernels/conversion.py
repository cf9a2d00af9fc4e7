"""Conversions between types and between scales."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import FLOAT, QUANTIZED, require_scales, require_type
from npuc_reference_cpu.kernels.common import Kernels, centred
from npuc_reference_cpu.parameters.scaling import rescale

_STORED = QUANTIZED | {DType.INT32}
_CASTABLE = frozenset(DType) - {
    DType.BFLOAT16,
    DType.INT4,
    DType.RESOURCE,
    DType.STRING,
    DType.VARIANT,
}


def _along_channels(op: Op, value: Value) -> tuple[Array, Array]:
    """The scales and zero points of `value`, shaped to broadcast against it."""
    require_scales(op, value)
    quantization = value.type.quantization
    assert quantization is not None
    trailing = (1,) * (len(value.shape) - 1 - quantization.axis)
    shape = (-1, *trailing) if quantization.per_channel else ()
    scales = np.array(quantization.scales, np.float32).reshape(shape)
    return scales, np.broadcast_to(quantization.zero_points, scales.size).reshape(shape)


def quantize(op: Op, x: Array) -> Array:
    dtype = require_type(op, _STORED, op.output)
    scale, zero_point = _along_channels(op, op.output)
    if require_type(op, FLOAT | _STORED, op.input(0)) in FLOAT:
        scaled = np.nan_to_num(fixed.round_away(x / scale).astype(np.float64), nan=-np.inf)
    else:
        require_scales(op, op.input(0))
        scaled = fixed.multiply(centred(op.input(0), x), *rescale(op))
    return np.asarray(np.clip(scaled + zero_point, *dtype.limits)).astype(dtype.numpy)


def dequantize(op: Op, x: Array) -> Array:
    require_type(op, FLOAT, op.output)
    if require_type(op, QUANTIZED | {DType.FLOAT16, DType.INT4}, op.input(0)) is DType.FLOAT16:
        return x.astype(np.float32)
    scale, zero_point = _along_channels(op, op.input(0))
    return np.asarray((x - zero_point) * scale.astype(np.float64)).astype(np.float32)


def cast(op: Op, x: Array) -> Array:
    require_type(op, _CASTABLE, op.input(0))
    dtype = require_type(op, _CASTABLE, op.output).numpy
    return (x if dtype.kind == "c" else x.real).astype(dtype)


KERNELS: Kernels = {"CAST": cast, "DEQUANTIZE": dequantize, "QUANTIZE": quantize}
