"""A first input that arrives in rows: whether a region can take it so, and the module in which it
does.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from npuc.backend import Streamed
from npuc.config.target import Layout
from npuc.ir import DType, Op, TensorType, Value
from npuc.ir.rewriter import clone_function
from npuc.partition.partitioner import Partition

_LEAST_STAGING_BYTES = 16  # a tensor with no bytes would get no place in the plan


class Feed(NamedTuple):
    """How the C gets its first input from `<name>_invoke_rows`.

    With an `obstacle` it gets all rows at once. Otherwise the input is not in the plan, and the
    module has a SLICE of `tensor` wherever rows are asked for. That is the input itself, or what
    `conversion` makes of it. A row to be converted arrives at `staging_offset` in the arena.
    """

    obstacle: str | None = None
    tensor: Value | None = None
    conversion: Op | None = None
    staging_offset: int = 0


class Streaming(NamedTuple):
    """In `partition`, the first parameter is a staging row. It stands for `input`, which its region
    reads as `tensor`: the result of `conversion`, if there is one.
    """

    partition: Partition
    input: Value
    tensor: Value
    conversion: Op | None


def row_count(value: Value) -> int:
    """A row is one index of the first two axes, such as a line of an NHWC image."""
    return math.prod(value.shape[:2])


def row_bytes(value: Value) -> int:
    return math.prod(value.shape[2:]) * value.dtype.size_bytes


def streaming(partition: Partition, layout: Layout) -> Streaming | str:
    """The partition with its first input streamed, or why that cannot be."""
    main = partition.module.main
    first = tensor = main.params[0]
    conversion = _only_user(first, partition)
    if conversion and conversion.kind == "QUANTIZE" and _is_row_by_row(conversion):
        tensor = conversion.output
    else:
        conversion = None
    reader = _only_user(tensor, partition)
    region = next((region for region in partition.regions if region.call is reader), None)
    if len(first.shape) not in (3, 4) or first.shape[0] != 1 or first.shape[1] < 2:
        return f"its shape, {list(first.shape)}, is not one image or sequence of several rows"
    if region is None or not region.backend.backend.streams:
        return "it is not read by the NPU alone, in one region"
    if layout.cache:
        return f"it lies in {layout.arena}, and dedicated SRAM need not outlast a driver call"
    staging_bytes = max(row_bytes(first) if conversion else 0, _LEAST_STAGING_BYTES)
    staging = Value(f"{first.name} (staging)", TensorType((staging_bytes,), DType.UINT8))
    inputs = tuple(staging if value is tensor else value for value in region.call.inputs)
    kept = [op for op in main.ops if op is not conversion]
    ops = [replace(op, inputs=inputs) if op is reader else op for op in kept]
    linked, _ = clone_function(replace(main, params=[staging, *main.params[1:]], ops=ops))
    calls = dict(zip(kept, linked.ops, strict=True))
    param = region.function.params[region.call.operands.index(tensor)]
    streamed = Streamed(param, row_bytes(tensor), staging_bytes)
    regions = [
        each._replace(
            call=calls.get(each.call, each.call), streamed=streamed if each is region else None
        )
        for each in partition.regions
    ]
    module = replace(partition.module, functions=[linked, *partition.module.functions[1:]])
    return Streaming(partition._replace(module=module, regions=regions), first, tensor, conversion)


def _only_user(value: Value, partition: Partition) -> Op | None:
    if len(value.users) != 1 or value.is_variable or value in partition.module.main.results:
        return None
    (user,) = value.users
    return user if user.operands.count(value) == 1 else None


def _is_row_by_row(op: Op) -> bool:
    quantization = op.output.type.quantization
    return bool(quantization and not quantization.per_channel)
