"""The arena that TFLite Micro needs for a compiled model, with its own bookkeeping.

The sizes are those of its reference kernels on a 64-bit host, rounded up. Every one is the same or
smaller on a 32-bit target.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from npuc import registry
from npuc.ir import DType, Function, Module, Op, Value
from npuc.ir.attrs import BatchMatMulOptions, VarHandleOptions
from npuc.ir.operators import CUSTOM_PREFIX, callees

if TYPE_CHECKING:
    from npuc.compilation import Compilation

_INTERPRETER_BYTES = 640  # allocators and planner, with the recording ones of the Python wheel
_SUBGRAPH_BYTES = 32
_TENSOR_BYTES = 24
_NODE_BYTES = 64
_OPENED_TENSOR_BYTES = 112  # a full TfLiteTensor, with quantization
_PLANNING_BYTES = 72  # for each tensor, until the plan is made
_REQUESTS_BYTES = 192  # the table of one operator's scratch requests
_RESOURCE_BYTES = 40

# An operator's options and what its kernel keeps, apart from what grows with its tensors.
_USUAL_KERNEL_BYTES = 128
_KERNEL_BYTES = {
    "BATCH_MATMUL": 320,
    "ELU": 288,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 768,
}
_INT16_SOFTMAX_TABLES_BYTES = 2 * 1040

_DETECTION = "CUSTOM:TFLite_Detection_PostProcess"
_PER_CHANNEL = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_REDUCTIONS = ("MEAN", "SUM", "REDUCE_ALL", "REDUCE_MAX", "REDUCE_MIN")


def arena_bytes(compilation: Compilation) -> int:
    """Enough for `AllocateTensors` and `Invoke`, in an arena that is aligned to 16 bytes."""
    module = compilation.module
    ops = [op for function in module.functions for op in function.ops]
    tensors = [value for function in module.functions for value in _tensors(function)]
    scratch = [_scratch(op) for op in ops]
    requests = sum(map(len, scratch))
    unplanned = [
        value
        for value in tensors
        if value not in module.offsets and (value.data is None or value.is_variable)
    ]
    planned_end = max((at + v.type.size_bytes for v, at in module.offsets.items()), default=0)
    # The front of the arena serves each of these in turn.
    running = _aligned(planned_end) + max((sum(map(_aligned, each)) for each in scratch), default=0)
    preparing = max((sum(map(_opened, (*op.operands, *op.outputs))) for op in ops), default=0)
    planning = _PLANNING_BYTES * (len(tensors) + requests) + _SUBGRAPH_BYTES * len(module.functions)
    front = max(running, max(preparing, planning) + _REQUESTS_BYTES + 16 * requests)
    kernel_bytes = _kernel_bytes()
    back = (
        _INTERPRETER_BYTES
        + _SUBGRAPH_BYTES * len(module.functions)
        + _TENSOR_BYTES * len(tensors)
        + 8 * requests
        + sum(_kept(op, kernel_bytes) for op in ops)
        + sum(_aligned(value.type.size_bytes) for value in unplanned)
        + _resources(ops)
        + sum(map(_opened, (*module.main.params, *module.main.results)))
    )
    return _aligned(front + back)


def unknown_kernels(module: Module) -> list[str]:
    """The custom operators whose kernels may need more than `arena_bytes` counts for them."""
    kinds = {op.kind for function in module.functions for op in function.ops}
    unknown = kinds.difference(_kernel_bytes(), [_DETECTION])
    return sorted(k.removeprefix(CUSTOM_PREFIX) for k in unknown if k.startswith(CUSTOM_PREFIX))


def resource_count(module: Module) -> int:
    """How many variables `MicroResourceVariables::Create` must make room for."""
    ops = (op for function in module.functions for op in function.ops)
    return len({op.attrs_as(VarHandleOptions) for op in ops if op.kind == "VAR_HANDLE"})


def unplannable(module: Module) -> list[Function]:
    """The subgraphs that make `AllocateTensors` crash, whatever the arena.

    It prepares every subgraph, but places scratch only in those that the first one can call.
    """
    reached = [0]
    for position in reached:
        called = {callee for op in module.functions[position].ops for callee in callees(op)}
        reached += called.difference(reached)
    others = (f for position, f in enumerate(module.functions) if position not in reached)
    return [function for function in others if any(map(_scratch, function.ops))]


def _aligned(size_bytes: int) -> int:
    return size_bytes + -size_bytes % 16


def _tensors(function: Function) -> set[Value]:
    values = {*function.params, *function.results}
    for op in function.ops:
        values.update(op.operands, op.outputs, op.intermediates)
    return values


def _channels(value: Value) -> int:
    return len(value.type.quantization.scales) if value.type.quantization else 0


def _opened(value: Value) -> int:
    return _OPENED_TENSOR_BYTES + 4 * _channels(value)


def _kernel_bytes() -> dict[str, int]:
    owners = registry.region_owners().items()
    stated = {kind: backend.convention.tflm_kernel_bytes for kind, backend in owners}
    return _KERNEL_BYTES | {kind: size for kind, size in stated.items() if size is not None}


def _kept(op: Op, kernel_bytes: dict[str, int]) -> int:
    size = _NODE_BYTES + kernel_bytes.get(op.kind, _USUAL_KERNEL_BYTES)
    if op.kind in _PER_CHANNEL and (op.kind != "FULLY_CONNECTED" or _channels(op.input(1)) > 1):
        size += 2 * _aligned(4 * sum(op.output.shape[-1:]))
    elif op.kind == "BATCH_MATMUL":
        attrs = op.attrs_as(BatchMatMulOptions)
        transposed = zip(op.operands, (attrs.adj_x, not attrs.adj_y), strict=True)
        size += sum(_aligned(value.type.size_bytes) for value, needed in transposed if needed)
    elif op.kind == "SOFTMAX" and op.input(0).dtype is DType.INT16:
        size += _INT16_SOFTMAX_TABLES_BYTES
    return size


def _resources(ops: list[Op]) -> int:
    """A variable's buffer is made where it is first assigned."""
    sizes = {}
    for op in ops:
        if op.kind == "ASSIGN_VARIABLE":
            handle = op.input(0).producer
            key = (
                handle.attrs_as(VarHandleOptions) if handle and handle.kind == "VAR_HANDLE" else op
            )
            sizes[key] = _aligned(op.input(1).type.size_bytes) + _RESOURCE_BYTES
    return sum(sizes.values()) + 32 * bool(sizes)


def _scratch(op: Op) -> list[int]:
    """The buffers that a kernel asks for, which TFLite Micro places among the planned tensors."""
    sizes = [value.type.elements for value in op.operands if value.dtype is DType.INT4]
    if op.kind in _REDUCTIONS:
        sizes += [32, 4 * op.input(1).type.elements, 4 * op.output.type.elements]
    elif op.kind == "TRANSPOSE_CONV":
        sums = {DType.INT8: 4, DType.INT16: 8}.get(op.output.dtype, 0)
        sizes += [sums * op.output.type.elements, 8 * sum(op.output.shape[-1:])]
    elif op.kind == "SVDF":
        filters = sum(op.input(0).shape[:1]) * sum(op.input(1).shape[:1])
        sizes += [4 * filters, 4 * op.output.type.elements]
    elif op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        sizes += [op.input(19).type.size_bytes] * 4
    elif op.kind in ("ADD_N", "MIRROR_PAD"):
        sizes += [8 * len(op.inputs), 32, 32]
    elif op.kind == _DETECTION:
        sizes += _detection_scratch(op)
    elif op.kind.startswith(CUSTOM_PREFIX):
        # An accelerator's kernel keeps an address and a size for each operand.
        sizes += [8 * (len(op.inputs) + len(op.outputs))] * 2
    return sizes


def _detection_scratch(op: Op) -> list[int]:
    """The outputs have a slot for each detection, and the scores a column for each class."""
    *_, boxes, classes = 0, 0, *(size for scores in op.operands[1:2] for size in scores.shape)
    most = op.output.type.elements // 4
    per_box = [
        1,
        16,
        4 * classes,
        4,
        4,
        4,
        4 * most,
        4 * most,
        4 * most,
        4 * max(classes, most),
        4 * most,
    ]
    return [boxes * size for size in per_box]
