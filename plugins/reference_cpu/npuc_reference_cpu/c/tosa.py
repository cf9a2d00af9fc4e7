"""The operators that compute as TOSA does."""

from __future__ import annotations

import math

import numpy as np

from npuc.c import Argument, Code, Failure
from npuc.ir import Op, Value, tosa
from npuc_reference_cpu.c.common import (
    Bindings,
    broadcast_walk,
    c_type,
    constant,
    strides,
    use,
    walk,
    window,
)
from npuc_reference_cpu.parameters.windows import window_axes


def _operands(op: Op) -> tuple[Value, Value]:
    """A kernel for two operands is given a single one twice."""
    is_binary = tosa.name_of(op) in (*tosa.BINARY, "MATMUL")
    return op.input(0), op.input(is_binary)


def _record(op: Op, code: Code, struct: str, **fields: Argument) -> str:
    """A record that starts with the input stages and the output stage."""
    a, b, output, _, _ = tosa.options(op)
    multipliers, shifts = tosa.output_scales(op)
    axes_after = multipliers.shape[::-1].index(multipliers.size) if multipliers.ndim else 0
    inner = math.prod(op.output.shape[::-1][:axes_after])
    scales = multipliers.astype(np.int32).ravel(), shifts.astype(np.int8).ravel()
    rest = output.rounds_twice, output.zero_point, *tosa.output_bounds(op)
    first, second = _operands(op)
    use(code, "tosa_elementwise" if struct == "elementwise" else "tosa_layers")
    return code.record(
        f"npuc_tosa_{struct}_params",
        a=(c_type(first), *a),
        b=(c_type(second), *b),
        output=(c_type(op.output), multipliers.size, inner, *scales, *rest),
        **fields,
    )


def elementwise(op: Op, code: Code) -> None:
    name, (a, b) = tosa.name_of(op), _operands(op)
    steps, bits = broadcast_walk(a.shape, b.shape), 8 * min(op.output.dtype.size_bytes, 4)
    record = _record(op, code, "elementwise", walk=steps, function=f"NPUC_TOSA_{name}", bits=bits)
    failure: Failure | None = "DATA" if name == "DIV" else None
    code.call("npuc_tosa_elementwise", record, a, b, op.output, failure=failure)


def _window(op: Op, code: Code, **fields: Argument) -> str:
    batches, _, _, depth = op.input(0).shape
    return _record(op, code, "window", window=window(batches, depth, *window_axes(op)), **fields)


def convolution(op: Op, code: Code) -> None:
    source, weights, bias = op.operands[:3]
    record = _window(
        op,
        code,
        transposed=tosa.name_of(op) == "TRANSPOSE_CONV",
        filters=weights.shape[0],
        group_depth=weights.shape[3],
        bias_step=bias.type.elements > 1,
        bias_type=c_type(bias),
    )
    code.call("npuc_tosa_conv", record, source, weights, bias, op.output)


def pool(op: Op, code: Code) -> None:
    averages = tosa.name_of(op) == "AVERAGE_POOL"
    code.call("npuc_tosa_pool", _window(op, code), averages, op.input(0), op.output)


def resize(op: Op, code: Code) -> None:
    code.call("npuc_tosa_resize", _window(op, code), op.input(0), op.output)


def matmul(op: Op, code: Code) -> None:
    (batches, rows, depth), columns = op.input(0).shape, op.output.shape[2]
    kept = walk([(batches, rows * depth, depth * columns), (rows, depth, 0), (columns, 0, 1)])
    record = _record(op, code, "sum", kept=kept, reduced=walk([(depth, 1, columns)]))
    code.call("npuc_tosa_sum", record, *op.operands, op.output)


def total(op: Op, code: Code) -> None:
    shape = op.input(0).shape
    listed = constant(op.input(1), "axes") % len(shape)
    axes = [(size, step, 0) for size, step in zip(shape, strides(shape), strict=True)]
    kept = walk(each for axis, each in enumerate(axes) if axis not in listed)
    reduced = walk(each for axis, each in enumerate(axes) if axis in listed)
    record = _record(op, code, "sum", kept=kept, reduced=reduced)
    code.call("npuc_tosa_sum", record, op.input(0), None, op.output)


def table(op: Op, code: Code) -> None:
    record = _record(op, code, "table", elements=op.output.type.elements)
    code.call("npuc_tosa_table", record, *op.operands, op.output)


def indexed(op: Op, code: Code) -> None:
    batches, rows, depth = op.input(0).shape
    sizes = batches, rows, op.input(1).shape[1], depth * op.output.dtype.size_bytes
    use(code, "tosa_layers")
    code.call(
        "npuc_tosa_index", *sizes, *op.operands[:2], op.optional(2), op.output, failure="DATA"
    )


BINDINGS: Bindings = {
    **dict.fromkeys(map(tosa.kind, tosa.ELEMENTWISE), elementwise),
    tosa.kind("AVERAGE_POOL"): pool,
    tosa.kind("CONV"): convolution,
    tosa.kind("GATHER"): indexed,
    tosa.kind("MATMUL"): matmul,
    tosa.kind("MAX_POOL"): pool,
    tosa.kind("RESIZE"): resize,
    tosa.kind("SCATTER"): indexed,
    tosa.kind("SUM"): total,
    tosa.kind("TABLE"): table,
    tosa.kind("TRANSPOSE_CONV"): convolution,
}
