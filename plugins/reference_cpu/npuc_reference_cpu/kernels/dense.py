"""Fully connected layers and matrix products."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import BatchMatMulOptions, FullyConnectedOptions
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import FLOAT, is_float, require, require_shape, require_type
from npuc_reference_cpu.kernels.common import Kernels, centred, quantized_result
from npuc_reference_cpu.kernels.products import float_matmul, hybrid_matmul, integer_matmul, layer
from npuc_reference_cpu.parameters.hybrid import hybrid, is_hybrid
from npuc_reference_cpu.parameters.scaling import matmul_accumulation

_SIGNED = {DType.INT8, DType.INT16}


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
    if is_hybrid(*op.operands):
        return hybrid_matmul(left, right, hybrid(op, right.shape[-1]))
    if is_float(op, op.input(0), op.output, quantized=_SIGNED):
        require_type(op, FLOAT, op.input(1))
        return float_matmul(left, right)
    require_type(op, {op.output.dtype, DType.INT8, DType.INT4}, op.input(1))
    scaling = matmul_accumulation(op)
    weights = right.astype(np.int32) - scaling.weight_zero_point
    sums = integer_matmul(centred(op.input(0), left), weights)
    multiply = fixed.multiply_wide if scaling.wide else fixed.multiply
    return quantized_result(op, multiply(sums, *np.array(scaling.scales).T))


KERNELS: Kernels = {"BATCH_MATMUL": batch_matmul, "FULLY_CONNECTED": fully_connected}
