"""Moves views and conversions past each other, where that lets both be cheaper."""

from __future__ import annotations

from dataclasses import replace

from npuc.importers.onnx.graph import PICKING
from npuc.ir import DType, Function, Op, Rewriter, Value

_VIEWS = ("RESHAPE", "TRANSPOSE")
_ORDER_KEEPING = (*sorted(PICKING), "MAX_POOL_2D", "PAD")


def drop_unused(function: Function) -> None:
    with Rewriter(function) as rw:
        for op in reversed(function.ops):
            if not any(map(rw.is_used, op.outputs)):
                rw.erase(op)


def _sole_source(op: Op, rw: Rewriter) -> Op | None:
    """The producer of the first input, if nothing else reads that."""
    value = op.input(0)
    return value.producer if len(value.users) == 1 and not rw.is_result(value) else None


def _swap(first: Op, second: Op, middle: Value, rw: Rewriter) -> None:
    early = Op(second.kind, (first.input(0), *second.inputs[1:]), (middle,), second.attrs)
    late = Op(first.kind, (middle, *first.inputs[1:]), second.outputs, first.attrs)
    rw.replace([first, second], [early, late])


def _convert_later(conversion: Op, view: Op, rw: Rewriter) -> None:
    type = replace(conversion.input(0).type, shape=view.output.shape)
    _swap(conversion, view, Value(f"{view.output.name}/q/moved", type), rw)


def keep_views_in_integers(function: Function) -> None:
    """A view of floats would be one more operator on the CPU."""
    with Rewriter(function) as rw:
        for op in function.ops:
            source = _sole_source(op, rw) if op.kind in _VIEWS else None
            if source and source.kind == "DEQUANTIZE":
                _convert_later(source, op, rw)
    with Rewriter(function) as rw:
        for op in function.ops:
            source = _sole_source(op, rw) if op.kind == "QUANTIZE" else None
            if source and source.kind in _VIEWS and op.input(0).dtype is DType.FLOAT32:
                type = replace(op.output.type, shape=source.input(0).shape)
                _swap(source, op, Value(f"{op.output.name}/q/moved", type), rw)


def stay_unsigned(function: Function) -> None:
    """Between two uint8 layers, pools and views work on uint8 too, with no conversion."""
    with Rewriter(function) as rw:
        for op in function.ops:
            source = op.input(0).producer
            if source is None or not _changes_sign(source, DType.UINT8):
                continue
            is_alike = op.output.type.quantization == source.output.type.quantization
            if _changes_sign(op, DType.INT8) and not rw.is_result(op.output):
                rw.replace_uses(op.output, source.input(0))
            elif op.kind in _ORDER_KEEPING and is_alike and _sole_source(op, rw):
                _convert_later(source, op, rw)
    drop_unused(function)


def _changes_sign(op: Op, source: DType) -> bool:
    """Whether `op` is an exact conversion from `source` to the other 8-bit type."""
    if op.kind != "QUANTIZE" or op.input(0).dtype is not source:
        return False
    x, y = op.input(0), op.output
    is_shift = x.zero_point - x.dtype.limits[0] == y.zero_point - y.dtype.limits[0]
    return y.dtype.size_bytes == 1 and y.dtype is not source and is_shift and x.scale == y.scale
