"""simplify: remove operators that do nothing that their neighbours do not."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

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
    return rewrite(module, _read_past_copies, _merge_reshapes)


def reshape_afresh(ops: Sequence[Op], source: Value, rw: Rewriter) -> None:
    """Replace `ops` with a RESHAPE from `source` to the shape that their last output now has."""
    output = ops[-1].output
    shape = constant(f"{output.name}/shape", output.shape, DType.INT32)
    rw.replace(ops, [Op("RESHAPE", (source, shape), (output,), ReshapeOptions())])


def _merge_reshapes(op: Op, rw: DeviceRewriter) -> None:
    """A reshape moves no bytes, so only the last shape of a chain matters."""
    if _inner_reshape(op, rw) is None or _is_passed_on(op, rw):
        return
    chain = [op]
    while inner := _inner_reshape(chain[-1], rw):
        chain.append(inner)
    unneeded = list(takewhile(lambda inner: _is_passed_on(inner, rw), chain[1:]))
    reshape_afresh([*reversed(unneeded), op], chain[-1].input(0), rw)


def _inner_reshape(op: Op, rw: DeviceRewriter) -> Op | None:
    """The reshape whose output the reshape `op` reads, if the two can be one."""
    inner = op.input(0).producer if op.kind in RESHAPES else None
    if inner is None or inner.kind not in RESHAPES or is_dynamic(op) or is_dynamic(inner):
        return None
    # State may change between the two.
    is_alike = rw.device_of(inner.output) == rw.device_of(op) and not inner.input(0).is_variable
    return inner if is_alike else None


def _is_passed_on(reshape: Op, rw: DeviceRewriter) -> bool:
    """Whether only the next reshape of its chain reads it."""
    output = reshape.output
    is_inner = len(output.users) == 1 and not rw.is_result(output)
    return is_inner and _inner_reshape(next(iter(output.users)), rw) is reshape


def _read_past_copies(op: Op, rw: DeviceRewriter) -> None:
    """Each reader is edited once, however many of its inputs are copies."""
    producers = (value.producer for value in op.operands)
    copies = {each.output: each for each in producers if each and _is_idle_copy(each, rw)}
    if copies:
        rw.set_inputs(op, (copies[v].input(0) if v in copies else v for v in op.inputs))
    for copy in copies.values():
        if not rw.is_used(copy.output):
            rw.erase(copy)


def _is_idle_copy(op: Op, rw: DeviceRewriter) -> bool:
    """Whether `op` only copies its input, and the copy itself is not wanted."""
    if op.kind not in RESHAPES and not _is_idle_relu(op):
        return False
    source, copy = op.input(0), op.output
    is_wanted = rw.is_result(copy) or source.is_variable or rw.device_of(op) != rw.enclosing
    return source.type == copy.type and not is_wanted and not is_dynamic(op)


def _is_idle_relu(op: Op) -> bool:
    """The maximum of anything and a non-negative constant is non-negative already."""
    inner = op.input(0).producer if op.kind == "RELU" else None
    if inner is None or inner.kind != "MAXIMUM":
        return False
    # MAXIMUM compares stored values, so the constant must be on the output's scale.
    scale = inner.output.type.quantization
    return any(v.type.quantization == scale and is_non_negative_constant(v) for v in inner.operands)
