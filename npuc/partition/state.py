"""State that lasts from call to call."""

from __future__ import annotations

from itertools import takewhile

from npuc.ir import Device, DType, Function, Module, Op, TensorType, Value
from npuc.ir.attrs import ShapeOptions
from npuc.ir.operators import CUSTOM_PREFIX, REGION, callees
from npuc.ir.rewriter import Rewriter

# The kernels of TFLite Micro, its CMSIS-NN ones included, that ask for scratch in the arena.
_TAKE_SCRATCH = [
    "ADD_N",
    "AVERAGE_POOL_2D",
    "BATCH_MATMUL",
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "MEAN",
    "MIRROR_PAD",
    "REDUCE_ALL",
    "REDUCE_MAX",
    "REDUCE_MIN",
    "SUM",
    "SVDF",
    "TRANSPOSE_CONV",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
]


def planned_variables(function: Function, *, is_main: bool) -> list[Value]:
    """The variable tensors that need a place in the plan; the runtime keeps the others itself.

    An accelerator reaches only the plan. And outside the first subgraph, TFLite Micro looks at
    the wrong entry of the plan to tell if a variable is left to it, so there it must never be.
    """
    ops = [op for op in function.ops if op.kind == REGION or not is_main]
    return list(dict.fromkeys(value for op in ops for value in op.operands if value.is_variable))


def guard_variables(main: Function, device: Device) -> None:
    """Keep the scratch of TFLite Micro's own kernels off the variables in the plan.

    It takes a planned variable to be dead after its last reader. Up to the last region the
    accelerator's scratch tensor covers it. Past that, a SHAPE at the very end keeps it alive.
    """
    if not any(map(_may_take_scratch, takewhile(lambda op: op.kind != REGION, reversed(main.ops)))):
        return
    with Rewriter(main) as rw:
        for value in planned_variables(main, is_main=True):
            shape = Value(f"{value.name}_guard", TensorType((len(value.shape),), DType.INT32))
            rw.insert(Op("SHAPE", (value,), (shape,), ShapeOptions(), device=device))


def is_guard(op: Op) -> bool:
    return op.kind == "SHAPE" and not op.sources and op.input(0).is_variable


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


def _may_take_scratch(op: Op) -> bool:
    return op.kind in _TAKE_SCRATCH or op.kind.startswith(CUSTOM_PREFIX) or bool(callees(op))
