"""State that lasts from call to call."""

from __future__ import annotations

from npuc.ir import Module


def unplanned_state_bytes(module: Module) -> int:
    """The variable tensors and resource variables that the runtime keeps beside the plan."""
    sizes: dict[object, int] = {}
    for op in (op for function in module.functions for op in function.ops):
        for value in op.operands:
            if value.is_variable and value not in module.offsets:
                sizes[value] = value.type.size_bytes
        if op.kind == "ASSIGN_VARIABLE" and (handle := op.input(0).producer):
            sizes[handle.attrs] = op.input(1).type.size_bytes
    return sum(size + -size % 16 for size in sizes.values())
