"""simplify: remove operators that do nothing that their neighbours do not."""

from __future__ import annotations

from npuc.ir import (
    DeviceRewriter,
    DType,
    Module,
    Op,
    Rewriter,
    Value,
    constant,
    is_dynamic,
    rewrite,
)
from npuc.ir.analyses import RESHAPES, is_non_negative_constant
from npuc.ir.attrs import ReshapeOptions


def simplify(module: Module) -> bool:
    return rewrite(module, _merge_reshapes, _drop_idle_reshape, _drop_idle_relu)


def reshape_afresh(op: Op, source: Value, rw: Rewriter) -> Op:
    """Replace `op` with a RESHAPE from `source` to the shape that its output now has."""
    shape = constant(f"{op.output.name}/shape", op.output.shape, DType.INT32)
    reshape = Op("RESHAPE", (source, shape), op.outputs, ReshapeOptions())
    rw.replace([op], [reshape])
    return reshape


def _merge_reshapes(op: Op, rw: DeviceRewriter) -> None:
    """A reshape moves no bytes, so only the last shape of a chain matters."""
    inner = op.input(0).producer if op.kind in RESHAPES else None
    if inner is None or inner.kind not in RESHAPES or is_dynamic(op) or is_dynamic(inner):
        return
    if rw.device_of(inner.output) != rw.device_of(op):
        return
    merged = reshape_afresh(op, inner.input(0), rw)
    if not rw.is_used(inner.output):
        rw.absorb(merged, inner)
        rw.erase(inner)
    _drop_idle_reshape(merged, rw)


def _drop_idle_reshape(op: Op, rw: DeviceRewriter) -> None:
    if op.kind in RESHAPES:
        _bypass(op, rw)


def _drop_idle_relu(op: Op, rw: DeviceRewriter) -> None:
    """The maximum of anything and a non-negative constant is non-negative already."""
    inner = op.input(0).producer if op.kind == "RELU" else None
    if inner is not None and inner.kind == "MAXIMUM":
        # MAXIMUM compares stored values, so the constant must be on the output's scale.
        scale = inner.output.type.quantization
        if any(
            v.type.quantization == scale and is_non_negative_constant(v) for v in inner.operands
        ):
            _bypass(op, rw)


def _bypass(op: Op, rw: DeviceRewriter) -> None:
    """Remove an operator that copies its input, unless the copy itself is wanted."""
    source, copy = op.input(0), op.output
    is_wanted = rw.is_result(copy) or source.is_variable or rw.device_of(op) != rw.enclosing
    if source.type == copy.type and not is_wanted and not is_dynamic(op):
        rw.replace_uses(copy, source)
        rw.erase(op)
