"""Matrix products, and transposed and 3-D convolution."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc.c import Argument, Code
from npuc.ir import Array, Op, Shape, Value
from npuc.ir.attrs import BatchMatMulOptions
from npuc_reference_cpu.c.common import (
    Bindings,
    biases,
    broadcast_strides,
    constant,
    factor,
    is_float,
    require,
    result_range,
    use,
    walk,
    window,
)
from npuc_reference_cpu.parameters.scaling import (
    Accumulation,
    accumulation,
    matmul_accumulation,
    unquantized_range,
)
from npuc_reference_cpu.parameters.windows import volume_axes, window_axes


def channel_scales(scaling: Accumulation, channels: int) -> tuple[Array, Array]:
    multipliers, shifts = np.broadcast_to(scaling.scales, (channels, 2)).T
    require(shifts.max() < (15 if scaling.wide else 32), "an output scale this small")
    return multipliers.astype(np.int32), shifts.astype(np.int8)


def channel_finish(op: Op, scaling: Accumulation, bias: Array) -> Argument:
    """An `npuc_channels`."""
    return bias, *channel_scales(scaling, len(bias)), scaling.wide, result_range(op)


def _sums(
    op: Op,
    operands: Sequence[Value],
    length: int,
    steps: Sequence[int],
    scaling: Accumulation | None,
    bias: Array,
) -> dict[str, Argument]:
    """The fields that say how products are summed and finished. Floats have no `scaling`."""
    zero_points = scaling[:2] if scaling else (0, 0)
    product = length, *map(factor, operands, zero_points, steps)
    if scaling:
        fields: dict[str, Argument] = {"finish": channel_finish(op, scaling, bias)}
        if scaling.real_scales:
            fields["real_scales"] = np.resize(scaling.real_scales, len(bias)).view(np.int64)
        return {"product": product, **fields}
    low, high = unquantized_range(op)
    return {"product": product, "biases": bias, "low": low, "high": high}


def _weighted_sums(op: Op, source: Value, bias: Value | None) -> dict[str, Argument]:
    weights = op.input(1)
    scaling = None if is_float(source) else accumulation(op, source, weights, bias)
    stored = biases(bias, weights.shape[0], np.int64 if scaling else np.float32)
    return _sums(op, (source, weights), weights.shape[-1], (1, 1), scaling, stored)


def transpose_conv(op: Op, code: Code) -> None:
    batches, _, _, channels = op.output.shape
    use(code, "transpose_conv")
    record = code.record(
        "npuc_transpose_conv_params",
        window=window(batches, channels, *window_axes(op)),
        weights=constant(op.input(1), "weights"),
        **_weighted_sums(op, op.input(2), op.optional(3)),
    )
    code.call("npuc_transpose_conv", record, op.input(2), op.output)


def _matmul(op: Op, code: Code, **fields: Argument) -> None:
    use(code, "matmul")
    record = code.record("npuc_matmul_params", **fields)
    function = "npuc_matmul_float" if is_float(op.output) else "npuc_matmul"
    code.call(function, record, op.input(0), op.input(1), op.output)


def dense_as_matmul(op: Op, code: Code) -> None:
    source, (units, depth) = op.input(0), op.input(1).shape
    steps = walk([(source.type.elements // depth, depth, 0), (units, 0, depth)])
    _matmul(op, code, walk=steps, channels=units, **_weighted_sums(op, source, op.optional(2)))


def matrix_axes(value: Value, transposed: bool, batch: Shape) -> list[tuple[int, int]]:
    """The length and step of each axis of the broadcast batch, then of rows and of columns."""
    shape = (*batch, *value.shape[-2:])
    *outer, rows, columns = zip(shape, broadcast_strides(value.shape, shape), strict=True)
    return [*outer, columns, rows] if transposed else [*outer, rows, columns]


def batch_matmul(op: Op, code: Code) -> None:
    options = op.attrs_as(BatchMatMulOptions)
    a, b = op.operands
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    *outer_a, rows, (depth, step_a) = matrix_axes(a, options.adj_x, batch)
    *outer_b, (_, step_b), columns = matrix_axes(b, options.adj_y, batch)
    axes = [(*axis, step) for axis, (_, step) in zip(outer_a, outer_b, strict=True)]
    axes += [(*rows, 0), (columns[0], 0, columns[1])]
    scaling = None if is_float(a) else matmul_accumulation(op)
    no_bias = np.zeros(len(scaling.scales), np.int64) if scaling else np.zeros(1, np.float32)
    sums = _sums(op, (a, b), depth, (step_a, step_b), scaling, no_bias)
    _matmul(op, code, walk=walk(axes), channels=len(no_bias), **sums)


def conv_3d(op: Op, code: Code) -> None:
    transposed = op.kind == "CONV_3D_TRANSPOSE"
    source, weights = op.input(2 if transposed else 0), constant(op.input(1), "weights")
    channels, (low, high) = op.output.shape[4], unquantized_range(op)
    use(code, "conv_3d")
    record = code.record(
        "npuc_conv_3d_params",
        batches=source.shape[0],
        depth=source.shape[4],
        channels=channels,
        transposed=transposed,
        slides=volume_axes(op),
        weights=(weights.mT if transposed else weights).ravel(),
        biases=biases(op.optional(3 if transposed else 2), channels, np.float32),
        low=low,
        high=high,
    )
    code.call("npuc_conv_3d", record, source, op.output)


BINDINGS: Bindings = {
    "BATCH_MATMUL": batch_matmul,
    "CONV_3D": conv_3d,
    "CONV_3D_TRANSPOSE": conv_3d,
    "TRANSPOSE_CONV": transpose_conv,
}
