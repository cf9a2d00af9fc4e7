"""Operators that normalize the last axis."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import LocalResponseNormalizationOptions, SoftmaxOptions
from npuc.ir.fixedpoint import exp_of_negative, high_product, shift_right
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import BYTES, FLOAT, is_float, require, require_type
from npuc_reference_cpu.kernels.common import Kernels, centred, clamped_result, ordered_sum
from npuc_reference_cpu.parameters import softmax as parameters
from npuc_reference_cpu.parameters import tables


def _below_maximum(x: Array) -> Array:
    x = x if x.dtype == np.float32 else x.astype(np.int64)
    return np.asarray(x - x.max(axis=-1, keepdims=True))


def _exponentials(exponent: parameters.Exponent, distance: Array) -> tuple[Array, Array]:
    """exp of each 8-bit distance in Q0.31, and each row's sum in Q12.19."""
    every = -np.arange(256)
    table = exp_of_negative(fixed.multiply(every, *exponent.scale), 5)
    powers = np.where(every >= exponent.least, table, 0)[-distance]
    return powers, shift_right(powers, 12).sum(axis=-1, keepdims=True)


def softmax(op: Op, x: Array) -> Array:
    source, result = op.input(0), op.output
    widening = (source.dtype, result.dtype) == (DType.INT8, DType.INT16)
    if is_float(op, source, source if widening else result):
        powers = tables.exp(_below_maximum(x) * np.float32(op.attrs_as(SoftmaxOptions).beta))
        return np.asarray(powers / ordered_sum(powers)[..., None])
    if source.dtype is DType.INT16:
        return _int16_softmax(op, _below_maximum(x))
    powers, total = _exponentials(parameters.exponent(op), _below_maximum(x))
    # TFLite Micro stops on a row whose sum reaches 512. Here the shift just grows past 31.
    inverse, top_bit = fixed.reciprocal(total)
    bits = top_bit - 19 + 31 - 8 * result.dtype.size_bytes
    share = shift_right(high_product(inverse, powers), bits)
    return clamped_result(op, share + result.dtype.limits[0])


def _int16_softmax(op: Op, distance: Array) -> Array:
    exp_table, inverse_table = tables.softmax_tables()
    scaled = fixed.multiply(distance, *parameters.int16_exponent(op))
    powers = tables.interpolate(exp_table, np.clip(scaled + 32767, -32768, 32767))
    total = powers.sum(axis=-1, keepdims=True)
    bits = fixed.bit_length(total) - 1
    normal = ((total << (30 - bits)) + (1 << 13)) >> 14
    inverse = tables.interpolate(inverse_table, np.clip(normal - (3 << 15), -32768, 32767))
    return np.asarray(np.clip((powers * inverse + (1 << (bits - 1))) >> bits, 0, 32767), np.int16)


def log_softmax(op: Op, x: Array) -> Array:
    floats = is_float(op, op.input(0), op.output, quantized=BYTES)
    distance = _below_maximum(x)
    if floats:
        total = ordered_sum(tables.exp(distance))[..., None]
        return np.asarray(distance - tables.in_double(np.log)(total))
    exponent = parameters.exponent(op)
    log_total = fixed.log_of_sum(_exponentials(exponent, distance)[1])
    underflow = fixed.multiply(
        log_total + fixed.INT32_MIN, *parameters.inverse_exponent(exponent.scale)
    )
    low, high = op.output.dtype.limits
    stored = shift_right(fixed.multiply(distance, *exponent.scale) - log_total, 22) + high
    counted = distance > np.maximum(underflow, exponent.least - 1)
    return clamped_result(op, np.where(counted, stored, low))


def l2_normalization(op: Op, x: Array) -> Array:
    require(op, op.activation == "NONE", "a fused activation")
    if is_float(op, op.input(0), op.output, quantized=BYTES):
        return np.asarray(x / np.maximum(np.sqrt(ordered_sum(x * x)), np.float32(1e-6))[..., None])
    x = centred(op.input(0), x)
    multiplier, shift = fixed.inverse_sqrt(np.square(x).sum(axis=-1, keepdims=True))
    if op.output.dtype is DType.UINT8:
        return clamped_result(op, fixed.multiply(x << 7, multiplier, shift) + 128)
    return clamped_result(op, fixed.multiply(x, multiplier, shift + 7))


def local_response_normalization(op: Op, x: Array) -> Array:
    """As in LiteRT's reference kernel, a window leaves out the channel `radius` ahead."""
    require_type(op, FLOAT, op.input(0), op.output)
    radius, bias, alpha, beta = op.attrs_as(LocalResponseNormalizationOptions)
    require(op, radius >= 0, "a negative radius")
    depth, squares, total = x.shape[-1], x * x, np.zeros_like(x)
    for shift in range(-min(radius, depth), min(radius, depth)):
        first, end = max(-shift, 0), min(depth - shift, depth)
        total[..., first:end] += squares[..., first + shift : end + shift]
    return np.asarray(x * tables.in_double(lambda base: base**-beta)(bias + alpha * total))


KERNELS: Kernels = {
    "L2_NORMALIZATION": l2_normalization,
    "LOCAL_RESPONSE_NORMALIZATION": local_response_normalization,
    "LOG_SOFTMAX": log_softmax,
    "SOFTMAX": softmax,
}
