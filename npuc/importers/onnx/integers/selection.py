"""Operators whose results are among their operands: moves, maxima, clamps and padding."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from npuc.importers.onnx.graph import PICKING, quantized
from npuc.importers.onnx.integers.arithmetic import exact_constant
from npuc.importers.onnx.integers.conversion import Conversion, Held, same_type, wide
from npuc.ir import DType, Op, TensorType, Value

_CLAMPS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_0_TO_1": (0, 1), "RELU_N1_TO_1": (-1, 1)}
_KEEPING = (
    *sorted(PICKING),
    "MAX_POOL_2D",
    "PAD",
    "REDUCE_MAX",
    "REDUCE_MIN",
    "ARG_MAX",
    "ARG_MIN",
)


def is_exact(c: Conversion, op: Op) -> bool:
    """Whether the operator needs no scale but that of its operands."""
    if op.kind in _KEEPING or op.kind == "RELU" or _pads_for_a_maximum(op):
        return True
    types = [c.held[value].value.type if value in c.held else None for value in op.operands]
    is_alike = all(type and types[0] and same_type(type, types[0]) for type in types)
    return op.kind in ("CONCATENATION", "MAXIMUM", "MINIMUM") and is_alike


def _pads_for_a_maximum(op: Op) -> bool:
    return op.kind == "PADV2" and bool(np.all(op.input(2).data == -math.inf))


def _keep_type(c: Conversion, op: Op) -> Held | None:
    source = op.input(0)
    if source.dtype is not DType.FLOAT32:
        return None
    held = c.operand(source) if source.data is None else exact_constant(c, source, DType.INT8)
    if held is None or (op.kind.startswith("ARG") and held.error):
        return None
    x, rest = held.value, [c.plain(value) for value in op.operands[1:]]
    if op.kind.startswith("ARG"):
        return Held(c.add(op.kind, (x, *rest), op.attrs, op.output.type))
    if op.kind == "RESHAPE" and x.shape == op.output.shape:
        return held
    if _pads_for_a_maximum(op):
        rest[1] = c.rounded(np.array([-math.inf]), x.type)
    if x.dtype is DType.INT16 and op.kind.startswith(("MAX", "REDUCE")):
        # Some accelerators take no zero point in 16 bits, and a maximum needs none.
        x = c.relabelled(x, quantized(DType.INT16, x.scale))
    y = c.add(op.kind, (x, *rest), op.attrs, replace(x.type, shape=op.output.shape))
    return held._replace(value=c.relabelled(y, held.value.type))


def _clamp(c: Conversion, op: Op) -> Held:
    held = c.operand(op.input(0))
    if op.output in c.wanted:
        held = Held(c.stored_as(op.input(0), c.wanted[op.output]))
    x = held.value
    ends = c.rounded(np.array(_CLAMPS[op.kind]), x.type).data
    if ends is not None and tuple(ends) == x.dtype.limits:
        return held
    error = held.error if op.kind == "RELU" or op.output in c.wanted else max(held.error, x.scale)
    return Held(c.add(op.kind, (x,)), error)


def _share_type(c: Conversion, op: Op) -> Held | None:
    """All operands are brought to one type, since stored values are compared or copied."""
    if _pads_for_a_maximum(op):
        return _keep_type(c, op)
    floats = [value for value in op.operands if value.dtype is DType.FLOAT32]
    error = 0.0
    if op.output in c.wanted:
        stored = {value: c.stored_as(value, c.wanted[op.output]) for value in floats}
    else:
        held = {value: c.operand(value) for value in floats if value.data is None}
        type: TensorType = next(iter(held.values())).value.type
        error = max(each.error for each in held.values())
        if not is_exact(c, op):
            bounds = [float(np.abs(value.data).max()) for value in floats if value.data is not None]
            type = wide(max(*bounds, *(each.bound for each in held.values()), 0))
            error += Value("", type).scale / 2
        stored = {
            v: c.converted(held[v].value, type) if v.data is None else c.rounded(v.data, type)
            for v in floats
        }
    inputs = [stored.get(value) or c.plain(value) for value in op.operands]
    if op.kind in ("MAXIMUM", "MINIMUM") and inputs[1].data is not None:
        idle = inputs[0].dtype.limits[op.kind == "MINIMUM"]
        if (inputs[1].data == idle).all() and inputs[0].shape == op.output.shape:
            return Held(inputs[0], error)
    return Held(c.add(op.kind, inputs, op.attrs), error)


RULES = {
    **dict.fromkeys(_KEEPING, _keep_type),
    **dict.fromkeys(_CLAMPS, _clamp),
    **dict.fromkeys(("CONCATENATION", "MAXIMUM", "MINIMUM", "PADV2"), _share_type),
}
