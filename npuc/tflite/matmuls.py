"""Spells a BATCH_MATMUL by weights with a scale for each column as dense layers.

AI Edge Quantizer writes these. TFLite Micro and LiteRT load them and then use one scale for all
columns, so neither gives what the quantizer meant. A per-channel FULLY_CONNECTED does.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from npuc.ir import Array, DType, Op, Shape, Value, constant
from npuc.ir.attrs import (
    BatchMatMulOptions,
    ConcatenationOptions,
    FullyConnectedOptions,
    ReshapeOptions,
)
from npuc.ir.shapes import batch_matmul
from npuc.tflite.faults import UnsupportedError

_PER_CHANNEL_VERSION = 12
_MOST_MATRICES = 1024


def has_channel_scales(op: Op) -> bool:
    if op.kind != "BATCH_MATMUL" or (len(op.operands), len(op.outputs)) != (2, 1):
        return False
    quantization = op.input(1).type.quantization
    return quantization is not None and quantization.per_channel


def as_dense_layers(op: Op) -> list[Op]:
    """`op` itself if its weights are computed, or its matrices cannot be taken one by one."""
    options = op.attrs_as(BatchMatMulOptions)
    x, weights, y = op.input(0), op.input(1), op.output
    (shape,) = batch_matmul(op) or [y.shape]
    quantization, rank = weights.type.quantization, len(weights.shape)
    assert quantization is not None
    is_one_matrix = math.prod(weights.shape[:-2]) == 1 and rank <= len(x.shape)
    if quantization.axis != rank - 1 - options.adj_y:
        raise UnsupportedError(
            f"a BATCH_MATMUL's {weights.name!r} has scales along axis {quantization.axis}, which "
            "is not that of the product's columns; quantize that operator per tensor"
        )
    is_few = 0 < math.prod(shape[:-2]) <= _MOST_MATRICES and not x.type.open_axes
    if weights.data is None or not (is_one_matrix or is_few):
        return [op]
    filters = weights.data if options.adj_y else weights.data.swapaxes(-1, -2)
    filters = filters.reshape(math.prod(filters.shape[:-2]), *filters.shape[-2:])
    ops: list[Op] = []

    def add(kind: str, inputs: list[Value | None], like: Value, to: Shape, attrs: object) -> Value:
        open_axes = like.type.open_axes if is_one_matrix else ()
        output = Value(f"{y.name}/{len(ops)}", replace(like.type, shape=to, open_axes=open_axes))
        ops.append(Op(kind, tuple(inputs), (output,), attrs))
        return output

    def numbers(*values: int) -> Value:
        return constant(f"{y.name}/{len(ops)}/{values}", values, DType.INT32)

    def dense(rows: Value, matrix: Array) -> Value:
        filter = constant(weights.name, matrix, weights.dtype, replace(quantization, axis=0))
        attrs = FullyConnectedOptions(
            keep_num_dims=True, asymmetric_quantize_inputs=options.asymmetric_quantize_inputs
        )
        output = add(
            "FULLY_CONNECTED", [rows, filter, None], y, (*rows.shape[:-1], shape[-1]), attrs
        )
        ops[-1].version = _PER_CHANNEL_VERSION
        return output

    if options.adj_x:
        *batch, last, before = range(len(x.shape))
        order = (*batch, before, last)
        x = add("TRANSPOSE", [x, numbers(*order)], x, tuple(x.shape[i] for i in order), None)
    if is_one_matrix:
        dense(x, filters[0])
    else:
        # Indices into each operand's matrices, broadcast as the matrices are.
        lefts, rights = np.broadcast_arrays(
            *(np.arange(math.prod(v.shape[:-2])).reshape(v.shape[:-2]) for v in (x, weights))
        )
        one = (1, *x.shape[-2:])
        stacked = (math.prod(x.shape[:-2]), *one[1:])
        x = add("RESHAPE", [x, numbers(*stacked)], x, stacked, ReshapeOptions())
        parts: list[Value | None] = [
            dense(
                add("SLICE", [x, numbers(left, 0, 0), numbers(*one)], x, one, None), filters[right]
            )
            for left, right in zip(lefts.flat, rights.flat, strict=True)
        ]
        joined = add("CONCATENATION", parts, y, (len(parts), *shape[-2:]), ConcatenationOptions())
        add("RESHAPE", [joined, numbers(*shape)], y, shape, ReshapeOptions())
    ops[-1].outputs = (y,)
    return ops
