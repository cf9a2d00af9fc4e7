"""Takes an accelerator's state out of the plan, for the interpreter to keep.

Models may share TFLite Micro's arena, and then only what it allocates itself outlasts a call. A
payload can reach such a tensor as an input with an address of its own. Those are few, so a region's
variables that start from the same byte become parts of one tensor.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from npuc.backend import Context
from npuc.driver.choice import Choice
from npuc.ir import DType, Op, TensorType, Value
from npuc.memory.problem import Buffer, Plan
from npuc.partition import Partition
from npuc.partition.state import is_guard, planned_variables
from npuc.runtime.storage import initial_state

_ALIGNMENT = 16


class Separation(NamedTuple):
    """A choice whose plan lacks some variables, and the tensor that holds each of them instead."""

    choice: Choice
    holders: dict[Value, Value]


def separate_state(partition: Partition, choice: Choice, arena: str) -> Separation | None:
    """None if nothing can move. The plan shrinks by just what the interpreter then allocates."""
    regions = {region.call: region for region in partition.regions}
    groups: dict[tuple[str, int], list[Value]] = {}
    for value in planned_variables(partition.module.main, is_main=True):
        users = [regions.get(op) for op in value.users if not is_guard(op)]
        user = users[0] if len(users) == 1 else None
        if user and _separates(user.backend.context) and _stands_alone(choice, value, arena):
            key = user.function.name, initial_state(value)
            taken = sum(region == key[0] for region, _ in groups)
            if key in groups or taken < user.backend.backend.convention.state_inputs:
                groups.setdefault(key, []).append(value)
    if not groups:
        return None
    holders, offsets = {}, {}
    for number, ((region, fill), values) in enumerate(groups.items()):
        size_bytes = 0
        for value in values:
            offsets[value], size_bytes = size_bytes, size_bytes + _band_bytes(choice, value)
        type = TensorType((size_bytes,), DType.UINT8)
        if fill:
            type = TensorType((size_bytes,), DType.INT8, values[0].type.quantization)
        holder = Value(f"{region}_state_{number}", type, is_variable=True)
        holders.update(dict.fromkeys(values, holder))
    schedules = dict(choice.schedules)
    for call, schedule in choice.schedules.items():
        inputs = separated_inputs(call, holders)
        slots = {choice.timeline.tensors[v]: v for v in call.operands if v in holders}
        state = {
            index: (inputs.index(holders[slots[slot]]), offsets[slots[slot]])
            for index, slot in enumerate(choice.timeline.slots[call])
            if slot in slots
        }
        schedules[call] = replace(schedule, state=state)
    return Separation(_without(choice, list(holders), arena)._replace(schedules=schedules), holders)


def separated_inputs(call: Op, holders: Mapping[Value, Value]) -> tuple[Value, ...]:
    """The tensors that hold state come first, where the driver has addresses for them."""
    state = dict.fromkeys(holders[value] for value in call.operands if value in holders)
    return (*state, *(value for value in call.operands if value not in holders))


def _separates(context: Context) -> bool:
    """By default not beside dedicated SRAM, where drivers route such inputs to the wrong memory."""
    chosen = getattr(context.options, "separate_state", None)
    return context.target.layout.cache is None if chosen is None else bool(chosen)


def _band_bytes(choice: Choice, value: Value) -> int:
    size_bytes = choice.timeline.buffers[choice.timeline.tensors[value]].size_bytes
    return size_bytes + -size_bytes % _ALIGNMENT


def _stands_alone(choice: Choice, value: Value, arena: str) -> bool:
    """Whether no other buffer lies across its bytes, so that those above can all move down."""
    slot = choice.timeline.tensors[value]
    start = choice.plan.offsets[slot]
    end = start + _band_bytes(choice, value)
    placed = enumerate(zip(choice.timeline.buffers, choice.plan.offsets, strict=True))
    return all(
        (end - start) % buffer.alignment == 0 and not (at < end and start < at + buffer.size_bytes)
        for index, (buffer, at) in placed
        if index != slot and buffer.memory == arena
    )


def _without(choice: Choice, values: list[Value], arena: str) -> Choice:
    line = choice.timeline
    bands = {line.tensors[value]: _band_bytes(choice, value) for value in values}
    buffers, offsets = list(line.buffers), list(choice.plan.offsets)
    for slot, (buffer, at) in enumerate(zip(line.buffers, choice.plan.offsets, strict=True)):
        if slot in bands:
            buffers[slot], offsets[slot] = Buffer(buffer.name, 0, arena, ()), 0
        elif buffer.memory == arena:
            offsets[slot] -= sum(size for s, size in bands.items() if choice.plan.offsets[s] < at)
    sizes = {**choice.plan.sizes, arena: max(choice.plan.sizes[arena] - sum(bands.values()), 0)}
    return choice._replace(
        timeline=replace(line, buffers=buffers), plan=Plan(tuple(offsets), sizes)
    )
