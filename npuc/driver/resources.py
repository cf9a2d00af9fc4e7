"""Resource variables as variable tensors, which an accelerator can read and write itself.

No interpreter has kernels for the two operators that stand for the accesses. So the rewritten
module is of use only if all of them end up in regions.

A variable tensor starts as one repeated byte. For a variable that starts otherwise, each access has
a constant as its last input, and the tensor holds the exclusive or of that and the value.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from npuc.ir import Function, Module, Op, Rewriter, Value, attrs
from npuc.ir.operators import callees
from npuc.ir.rewriter import clone
from npuc.partition.records import Placement
from npuc.runtime.storage import initial_state

READ_STATE, WRITE_STATE = "CUSTOM:NPUC_READ_STATE", "CUSTOM:NPUC_WRITE_STATE"
_ACCESSES = {"READ_VARIABLE": READ_STATE, "ASSIGN_VARIABLE": WRITE_STATE}


def with_state_tensors(module: Module) -> Module | None:
    """None unless every variable is the main function's alone, and starts as a constant."""
    if not _are_convertible(module):
        return None
    module = clone(module)
    first = _assigned(module.functions.pop())
    states = {
        name: Value(_title(name, number), value.type, is_variable=True)
        for number, (name, value) in enumerate(first.items())
    }
    keys = {name: _key(value) for name, value in first.items()}
    with Rewriter(module.main) as rw:
        for op in reversed(module.main.ops):
            if op.kind in _ACCESSES:
                inputs = states[_name(op)], *op.inputs[1:], *keys[_name(op)]
                access = Op(_ACCESSES[op.kind], inputs, op.outputs, attrs.CustomOptions())
                rw.replace([op], [access])
            elif op.kind in ("CALL_ONCE", "VAR_HANDLE"):
                rw.erase(op)
    return module


def strands_state(placements: Iterable[Placement]) -> bool:
    return any(each.region is None for each in placements if each.op.kind in _ACCESSES.values())


def _are_convertible(module: Module) -> bool:
    """As converters write it: the last function only sets the variables, before all else."""
    main, *others = module.functions
    if not (others and main.ops and main.ops[0].kind == "CALL_ONCE"):
        return False
    start, last = others.pop(), len(module.functions) - 1
    callers = [op for function in module.functions for op in function.ops if last in callees(op)]
    rest = [op for function in others for op in function.ops]
    if (
        callers != main.ops[:1]
        or any(op.kind == "CALL_ONCE" for op in main.ops[1:])
        or any(op.kind in ("VAR_HANDLE", *_ACCESSES) for op in rest)
        or any(op.kind not in ("VAR_HANDLE", "ASSIGN_VARIABLE") for op in start.ops)
        or any(signature.function == last for signature in module.signatures)
    ):
        return False
    first = _assigned(start)
    handles = [op.output for op in main.ops if op.kind == "VAR_HANDLE"]
    return (
        all(value.data is not None and value.data.dtype.kind in "iub" for value in first.values())
        and all(op.kind in _ACCESSES for handle in handles for op in handle.users)
        and not set(handles) & set(main.results)
        and all(_fits(op, first.get(_name(op))) for op in main.ops if op.kind in _ACCESSES)
    )


def _assigned(function: Function) -> dict[Hashable, Value]:
    return {_name(op): op.input(1) for op in function.ops if op.kind == "ASSIGN_VARIABLE"}


def _name(access: Op) -> Hashable:
    handle = access.input(0).producer
    return handle and handle.attrs


def _title(name: Hashable, number: int) -> str:
    return (isinstance(name, attrs.VarHandleOptions) and name.shared_name) or f"state_{number}"


def _key(first: Value) -> list[Value]:
    """The bits in which a variable's first value differs from a tensor's, if there are any."""
    assert first.data is not None
    bits = first.data ^ first.data.dtype.type(initial_state(first))
    return [Value(f"{first.name}_key", first.type, np.asarray(bits))] if bits.any() else []


def _fits(access: Op, first: Value | None) -> bool:
    value = access.output if access.outputs else access.input(1)
    return first is not None and (value.dtype, value.shape) == (first.dtype, first.shape)
