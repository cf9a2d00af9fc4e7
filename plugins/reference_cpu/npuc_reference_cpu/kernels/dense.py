"""Fully connected layers and matrix products."""

from __future__ import annotations

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import BatchMatMulOptions, FullyConnectedOptions
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import is_float, require, require_shape
from npuc_reference_cpu.kernels.common import Kernels, centred, quantized_result
from npuc_reference_cpu.kernels.products import float_matmul, integer_matmul, layer
from npuc_reference_cpu.parameters.scaling import product_scale


def fully_connected(op: Op, x: Array, weights: Array, bias: Array | None = None) -> Array:
    require(op, op.attrs_as(FullyConnectedOptions).weights_format == "DEFAULT", "shuffled weights")
    dense = layer(op, op.input(0), x, weights, op.optional(2))
    units, depth = weights.shape
    rows = dense.source.reshape(-1, depth)
    require_shape(op, (len(rows), units))
    sums = dense.zeros(len(rows), units)
    dense.add_matmul(sums, rows, dense.weights.T)
    return dense.finish(sums, bias)


def batch_matmul(op: Op, left: Array, right: Array) -> Array:
    options = op.attrs_as(BatchMatMulOptions)
    left = left.mT if options.adj_x else left
    right = right.mT if options.adj_y else right
    if is_float(op, *op.operands, op.output, quantized={DType.INT8, DType.INT16}):
        return float_matmul(left, right)
    sums = integer_matmul(centred(op.input(0), left), centred(op.input(1), right))
    multiply = fixed.multiply_wide if op.output.dtype is DType.INT16 else fixed.multiply
    scale = product_scale(op.input(0), op.input(1), op.output.scale)
    return quantized_result(op, multiply(sums, *scale))


KERNELS: Kernels = {"BATCH_MATMUL": batch_matmul, "FULLY_CONNECTED": fully_connected}
