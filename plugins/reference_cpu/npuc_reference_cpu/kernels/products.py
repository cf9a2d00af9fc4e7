"""Sums of products, for convolutions and dense layers: exact, and in TFLite Micro's order."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import is_float, require
from npuc_reference_cpu.kernels.common import quantized_result, unquantized_result
from npuc_reference_cpu.kernels.hybrid import dequantize, quantize
from npuc_reference_cpu.parameters.hybrid import Hybrid, hybrid, is_hybrid, signed
from npuc_reference_cpu.parameters.scaling import Accumulation, accumulation

_WEIGHT_TYPES = {
    DType.FLOAT32: {DType.FLOAT32},
    DType.INT8: {DType.INT8, DType.INT4},
    DType.UINT8: {DType.UINT8},
    DType.INT16: {DType.INT8, DType.INT4},
}


def exact_type(left: Array, right: Array, terms: int) -> type[np.floating[Any]]:
    """The narrowest float in which any `terms` products of these integers sum without rounding.

    Floats reach BLAS, and integers do not. Tensors are too small for a sum to pass 2**53.
    """
    bound = terms * _magnitude(left) * _magnitude(right)
    return np.float32 if bound <= 1 << 24 else np.float64


def _magnitude(array: Array) -> int:
    return max(-int(array.min(initial=0)), int(array.max(initial=0)))


def integer_matmul(left: Array, right: Array) -> Array:
    dtype = exact_type(left, right, left.shape[-1])
    return np.asarray(left.astype(dtype) @ right.astype(dtype)).astype(np.int64)


def add_float_matmul(total: Array, left: Array, right: Array) -> None:
    """total += left @ right, a term at a time, so that it rounds alike on every machine."""
    for column, row in zip(np.moveaxis(left, -1, 0), np.moveaxis(right, -2, 0), strict=True):
        total += column[..., :, None] * row[..., None, :]


def float_matmul(left: Array, right: Array) -> Array:
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    total = np.zeros((*batch, left.shape[-2], right.shape[-1]), np.float32)
    add_float_matmul(total, left, right)
    return total


def hybrid_matmul(left: Array, right: Array, scaling: Hybrid) -> Array:
    """Floats times integer weights."""
    steps, scale = quantize(left, -1, asymmetric=scaling.asymmetric)
    return dequantize(integer_matmul(steps, signed(right)), scale, scaling)


class Layer(NamedTuple):
    """A weighted layer's operands as floats. `scaling` is None if that is what they were."""

    op: Op
    source: Array
    weights: Array
    scaling: Accumulation | Hybrid | None
    input_scale: Array | None = None

    def add_matmul(self, total: Array, left: Array, right: Array) -> None:
        if self.scaling is None:
            add_float_matmul(total, left, right)
        else:
            total += left @ right

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape, self.source.dtype)

    def finish(self, sums: Array, bias: Array | None) -> Array:
        """The result, from sums whose last axis is the output channel."""
        if isinstance(self.scaling, Hybrid):
            assert self.input_scale is not None
            sums = dequantize(sums, self.input_scale, self.scaling)
        if not isinstance(self.scaling, Accumulation):
            return unquantized_result(self.op, sums if bias is None else sums + bias.ravel())
        sums = sums.astype(np.int64)
        if bias is not None:
            sums += bias.ravel()
        if self.scaling.real_scales is not None:
            return quantized_result(self.op, fixed.round_away(sums * self.scaling.real_scales))
        multipliers, shifts = np.array(self.scaling.scales).T
        multiply = fixed.multiply_wide if self.scaling.wide else fixed.multiply
        return quantized_result(self.op, multiply(sums, multipliers, shifts))


def layer(op: Op, source: Value, x: Array, weights: Array, bias: Value | None) -> Layer:
    """Check the types of a layer whose weights are its second input, and remove zero points."""
    kernel = op.input(1)
    floats = is_float(op, source, op.output)
    mixture = f"{source.dtype} input and {kernel.dtype} weights"
    is_dense_16 = op.kind == "FULLY_CONNECTED" and source.dtype is kernel.dtype is DType.INT16
    is_usual = kernel.dtype in _WEIGHT_TYPES[source.dtype]
    require(op, is_usual or is_dense_16 or is_hybrid(source, kernel), mixture)
    if bias is not None:
        kind = bias.dtype.numpy.kind
        require(op, kind == "f" if floats else kind == "i", f"a bias of type {bias.dtype}")
    channels = kernel.shape[-1 if op.kind == "DEPTHWISE_CONV_2D" else 0]
    terms = weights.size // max(channels, 1)
    if is_hybrid(source, kernel):
        mode = hybrid(op, channels)
        rows = x.reshape(-1, terms) if op.kind == "FULLY_CONNECTED" else x
        steps, scale = quantize(rows, tuple(range(1, rows.ndim)), asymmetric=mode.asymmetric)
        dtype = exact_type(steps, signed(weights), terms)
        return Layer(op, steps.astype(dtype), signed(weights).astype(dtype), mode, scale)
    if floats:
        return Layer(op, x, weights, None)
    require(op, kernel.type.quantization, "weights that have no scale")
    scaling = accumulation(op, source, kernel, bias)
    x = x.astype(np.int32) - scaling.input_zero_point
    weights = weights.astype(np.int32) - scaling.weight_zero_point
    dtype = exact_type(x, weights, terms)
    return Layer(op, x.astype(dtype), weights.astype(dtype), scaling)
