"""Reads and writes of a resource variable, which the host has made a variable tensor.

With a constant as a last input, the tensor holds the exclusive or of that and the value.
"""

from __future__ import annotations

from collections.abc import Sequence

from npuc.ir import DType, Op, Value
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.rules import INTEGERS, SHAPES, Lowering, require_one_type
from npuc_ethosu.lower.strided import Strided


def _read(op: Op, b: Builder) -> None:
    """A copy, since the value outlasts the next write. It is flat, so no cascade includes it."""
    state, *keys = op.operands
    require_one_type(*op.operands, op.output)
    source, target = (
        each.reshaped(state.type.elements) for each in (b.place(state), b.write(op.output))
    )
    _move(b, source, target, keys)


def _write(op: Op, b: Builder) -> None:
    state, value, *keys = op.operands
    require_one_type(*op.operands)
    SHAPES.require(state.is_variable and state.shape == value.shape, list(value.shape))
    _move(b, b.place(value), b.place(state), keys)


def _move(b: Builder, source: Strided, target: Strided, keys: Sequence[Value]) -> None:
    if not keys:
        b.copy(source, target)
        return
    source, key = b.packed(source).raw, b.place(keys[0]).reshaped(*source.shape).raw
    either, both = (
        b.binary(operation, source, key, b.temporary(source.shape, source.dtype))
        for operation in (Operation.OR, Operation.AND)
    )
    b.binary(Operation.AND_NOT, either, both, target.raw)


_METHOD = (
    "What {} becomes if only the main function uses the model's variables, and they start as"
    " constants: a copy from or to a variable tensor."
)

LOWERINGS = tuple(
    Lowering(
        (kind,),
        run,
        _METHOD.format(origin),
        types=(*INTEGERS, DType.BOOL),
        quantized=False,
        stateful=True,
        needs_resources=True,
    )
    for kind, run, origin in (
        ("CUSTOM:NPUC_READ_STATE", _read, "READ_VARIABLE"),
        ("CUSTOM:NPUC_WRITE_STATE", _write, "ASSIGN_VARIABLE"),
    )
)
