"""Layers on floats with integer weights, which stay a byte each in flash."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from npuc.c import Argument, Code
from npuc.ir import Array, Op
from npuc.ir.attrs import BatchMatMulOptions
from npuc_reference_cpu.c.common import (
    Bindings,
    biases,
    c_type,
    constant,
    require,
    use,
    walk,
    window,
)
from npuc_reference_cpu.c.products import matrix_axes
from npuc_reference_cpu.c.recurrent import float_clip, joined, sequence
from npuc_reference_cpu.parameters import recurrent
from npuc_reference_cpu.parameters.hybrid import Hybrid, hybrid, is_hybrid, signed
from npuc_reference_cpu.parameters.recurrent import BIASES, INPUT_WEIGHTS, RECURRENT_WEIGHTS
from npuc_reference_cpu.parameters.scaling import unquantized_range
from npuc_reference_cpu.parameters.windows import window_axes

_FLOAT_BYTES = 4
_UNBOUNDED = -math.inf, math.inf


def applies(op: Op) -> bool:
    """Whether `op` takes its binding from here."""
    return op.kind in BINDINGS and is_hybrid(op.output, op.input(1))


def _ends(scaling: Hybrid, bias: Array | None, bounds: Sequence[float]) -> Argument:
    """An `npuc_hybrid`."""
    added = np.zeros_like(scaling.scales) if bias is None else bias
    return scaling.asymmetric, scaling.scales_in_turn, scaling.scales, added, *bounds


def _layer_ends(op: Op, channels: int, bias_position: int = 2) -> Argument:
    bias = biases(op.optional(bias_position), channels, np.float32)
    return _ends(hybrid(op, channels), bias, unquantized_range(op))


def _dense(code: Code, ends: Argument, shape: Sequence[int], rows: int = 1) -> str:
    """An `npuc_hybrid_matmul_params`, for weights of shape [channels, depth]."""
    channels, depth = shape
    use(code, "hybrid")
    return code.record(
        "npuc_hybrid_matmul_params",
        hybrid=ends,
        rows=walk([(rows, depth, 0)]),
        depth=depth,
        step_a=1,
        step_b=1,
        channels=channels,
        channel_step=depth,
    )


def fully_connected(op: Op, code: Code) -> None:
    source, weights = op.operands[:2]
    units, depth = weights.shape
    record = _dense(code, _layer_ends(op, units), weights.shape, source.type.elements // depth)
    code.call("npuc_hybrid_matmul", record, source, weights, op.output, code.scratch(depth))


def batch_matmul(op: Op, code: Code) -> None:
    options = op.attrs_as(BatchMatMulOptions)
    a, b = op.operands
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    *outer_a, rows, (depth, step_a) = matrix_axes(a, options.adj_x, batch)
    *outer_b, (_, step_b), (channels, channel_step) = matrix_axes(b, options.adj_y, batch)
    axes = [(*axis, step) for axis, (_, step) in zip(outer_a, outer_b, strict=True)]
    use(code, "hybrid")
    record = code.record(
        "npuc_hybrid_matmul_params",
        hybrid=_layer_ends(op, channels),
        rows=walk([*axes, (*rows, 0)]),
        depth=depth,
        step_a=max(step_a, 1),
        step_b=step_b,
        channels=channels,
        channel_step=channel_step,
    )
    code.call("npuc_hybrid_matmul", record, a, b, op.output, code.scratch(depth))


def convolution(op: Op, code: Code) -> None:
    transposed = op.kind == "TRANSPOSE_CONV"
    source, filters = op.input(2 if transposed else 0), signed(constant(op.input(1), "weights"))
    if op.kind == "DEPTHWISE_CONV_2D":
        filters = filters.swapaxes(0, 3)
    use(code, "hybrid")
    record = code.record(
        "npuc_hybrid_conv_params",
        hybrid=_layer_ends(op, len(filters), 3 if transposed else 2),
        window=window(source.shape[0], source.shape[3], *window_axes(op)),
        transposed=transposed,
        channels=len(filters),
        group_depth=filters.shape[3],
        weights=filters.ravel(),
    )
    code.call(
        "npuc_hybrid_conv", record, source, op.output, code.scratch(math.prod(source.shape[1:]))
    )


def embedding_lookup(op: Op, code: Code) -> None:
    indices, table = op.operands
    quantization = table.type.quantization
    require(quantization, "a table that has no scale")
    assert quantization is not None
    use(code, "hybrid")
    record = code.record(
        "npuc_hybrid_lookup_params",
        picks=indices.type.elements,
        rows=table.shape[0],
        length=math.prod(table.shape[1:]),
        scale_step=quantization.per_channel,
        index_type=c_type(indices),
        table_type=c_type(table),
        scales=np.array(quantization.scales, np.float32),
    )
    code.call("npuc_hybrid_lookup", record, indices, table, op.output, failure="DATA")


def lstm(op: Op, code: Code) -> None:
    def product(name: str, positions: range, bias: Array | None) -> dict[str, Argument]:
        weights = signed(joined(op, positions))
        ends = _ends(recurrent.hybrid_gates(op, positions), bias, _UNBOUNDED)
        return {name: _dense(code, ends, weights.shape), f"{name}_weights": weights}

    use(code, "hybrid_recurrent")
    record = code.record(
        "npuc_hybrid_lstm_params",
        sequence=sequence(op),
        clip=float_clip(op),
        **product("input", INPUT_WEIGHTS, joined(op, BIASES)),
        **product("recurrent", RECURRENT_WEIGHTS, None),
    )
    source, units = op.input(0), op.output.shape[-1]
    scratch = code.scratch(2 * len(BIASES) * units * _FLOAT_BYTES + max(units, source.shape[-1]))
    state = op.input(recurrent.HIDDEN), op.input(recurrent.CELL)
    code.call("npuc_hybrid_lstm", record, source, *state, op.output, scratch)


def svdf(op: Op, code: Code) -> None:
    require(op.activation != "TANH", "a fused TANH")
    source, features, time, state = map(op.input, (0, 1, 2, 4))
    (filters, depth), units = features.shape, op.output.shape[-1]
    low, high = unquantized_range(op)
    use(code, "hybrid_recurrent")
    record = code.record(
        "npuc_hybrid_svdf_params",
        batches=source.shape[0],
        units=units,
        rank=filters // units,
        memory=time.shape[1],
        feature=_dense(code, _ends(hybrid(op, filters), None, _UNBOUNDED), features.shape),
        feature_weights=signed(constant(features, "weights")),
        time_weights=recurrent.float_time_weights(op, constant(time, "weights")),
        biases=biases(op.optional(3), units, np.float32),
        low=low,
        high=high,
    )
    scratch = code.scratch(filters * _FLOAT_BYTES + depth)
    code.call("npuc_hybrid_svdf", record, source, state, op.output, scratch)


BINDINGS: Bindings = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"), convolution),
    "BATCH_MATMUL": batch_matmul,
    "EMBEDDING_LOOKUP": embedding_lookup,
    "FULLY_CONNECTED": fully_connected,
    "SVDF": svdf,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm,
}
