"""Pools and resizes."""

from __future__ import annotations

import math

import numpy as np

from npuc.c import Argument, Code
from npuc.ir import DType, Op
from npuc.ir.windows import nearest_positions
from npuc_reference_cpu.c.common import Bindings, c_type, is_float, strides, use, window
from npuc_reference_cpu.parameters import resize as parameters
from npuc_reference_cpu.parameters.scaling import output_range, unquantized_range
from npuc_reference_cpu.parameters.windows import window_axes


def pool(op: Op, code: Code) -> None:
    source = op.input(0)
    batches, _, _, depth = source.shape
    slide = window(batches, depth, *window_axes(op))
    if is_float(source):
        low, high = unquantized_range(op)
        use(code, "pool_float")
        record = code.record(
            "npuc_pool_float_params", window=slide, pooling=f"NPUC_{op.kind}", low=low, high=high
        )
        code.call("npuc_pool_float", record, source, op.output)
    else:
        low, high = output_range(op)
        use(code, "pool")
        record = code.record("npuc_pool_params", window=slide, low=low, high=high)
        code.call(f"npuc_{op.kind.lower()}_{source.dtype}", record, source, op.output)


def _neighbours(op: Op, axis: int, step: int) -> Argument:
    """An `npuc_neighbours`, for an axis whose positions are `step` apart."""
    length = op.output.shape[axis]
    if op.kind == "RESIZE_NEAREST_NEIGHBOR":
        return length, (nearest_positions(op, axis) * step).astype(np.int32), None, None
    in_integers = op.output.dtype in (DType.INT8, DType.INT16)
    find = parameters.integer_neighbours if in_integers else parameters.float_neighbours
    before, after, weight = find(op, axis)
    offsets = [(positions * step).astype(np.int32) for positions in (before, after)]
    return length, *offsets, weight.astype(np.int32 if in_integers else np.float32)


def resize(op: Op, code: Code) -> None:
    source = op.input(0)
    nearest = op.kind == "RESIZE_NEAREST_NEIGHBOR"
    unit = source.dtype.size_bytes if nearest else 1
    _, row, pixel, _ = (step * unit for step in strides(source.shape))
    use(code, "resize")
    record = code.record(
        "npuc_resize_params",
        batches=source.shape[0],
        image=math.prod(source.shape[1:]) * unit,
        depth=pixel,
        type=c_type(source),
        y=_neighbours(op, 1, row),
        x=_neighbours(op, 2, pixel),
    )
    code.call(f"npuc_resize_{'nearest' if nearest else 'bilinear'}", record, source, op.output)


BINDINGS: Bindings = {
    "AVERAGE_POOL_2D": pool,
    "L2_POOL_2D": pool,
    "MAX_POOL_2D": pool,
    "RESIZE_BILINEAR": resize,
    "RESIZE_NEAREST_NEIGHBOR": resize,
}
