"""Live ranges: lays a module on one line of steps, and says when each tensor's bytes are in use.

Each function has steps of its own: one on entry, when its caller writes all its parameters, then
its operators', then one on exit, when its caller reads all its results. A CPU operator takes one
step, and a region as many as its schedule. Whatever is alive during a WHILE, IF or CALL_ONCE, its
inputs and outputs included, is also alive during the steps of every function that it may reach.
That is how TFLite Micro runs them: it copies tensors in and out of subgraphs that share its arena.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from npuc.backend import Candidate
from npuc.ir import Function, Module, Op, Value
from npuc.ir.attrs import RegionOptions
from npuc.ir.operators import REGION, callees
from npuc.memory.footprints import peak
from npuc.memory.problem import Buffer, Owner, Span
from npuc.partition.state import planned_variables

Steps = tuple[int, int]

_GRAIN = 16  # every buffer starts on a multiple of this


@dataclass
class Timeline:
    """A module's memory problem.

    `tensors` gives the index in `buffers` of each value in the arena, and `slots` that of each
    buffer of each region's schedule. `preserved` are the inputs that outlive a region.
    """

    length: int = 0
    steps: dict[Op, Steps] = field(default_factory=dict)
    buffers: list[Buffer] = field(default_factory=list)
    tensors: dict[Value, int] = field(default_factory=dict)
    slots: dict[Op, list[int]] = field(default_factory=dict)
    preserved: set[tuple[Op, Value]] = field(default_factory=set)


class _LiveRange(NamedTuple):
    """Positions among a function's operators: -1 is its entry, and their number its exit."""

    first: int
    last: int


def timeline(
    module: Module, schedules: Mapping[Op, Candidate], arena: str, alignment: int = _GRAIN
) -> Timeline:
    """The problem, given the schedule of each region. A region without one counts as one step.

    `alignment` is that of the module's tensors, and not of what regions keep to themselves.
    """
    line = Timeline()
    ranges = [_lay_out(function, schedules, line) for function in module.functions]
    for index, function in enumerate(module.functions):
        _add_tensors(
            function, ranges[index], _calls(function, module, ranges), schedules, line, arena
        )
        for value in planned_variables(function, is_main=index == 0):
            _add(line, value, arena, [(0, line.length)])
            line.preserved.update((op, value) for op in value.users)
    spans = [list(buffer.spans) for buffer in line.buffers]
    # A tensor takes the hint of the last region to give one, so the fullest region goes last.
    for call in sorted(schedules, key=lambda call: peak(schedules[call].buffers, arena)[1]):
        _splice(call, schedules[call], line, spans)
    line.buffers = [b._replace(spans=tuple(s)) for b, s in zip(line.buffers, spans, strict=True)]
    if alignment > _GRAIN:
        for index in set(line.tensors.values()):
            line.buffers[index] = _aligned(line.buffers[index], alignment)
    return line


def _aligned(buffer: Buffer, alignment: int) -> Buffer:
    """The buffer with padding after it, which its spans claim too."""
    size_bytes = buffer.size_bytes + -buffer.size_bytes % alignment
    spans = tuple(span._replace(high=span.high + -span.high % alignment) for span in buffer.spans)
    alignment = max(buffer.alignment, alignment)
    return buffer._replace(size_bytes=size_bytes, spans=spans, alignment=alignment)


def _lay_out(function: Function, schedules: Mapping[Op, Candidate], line: Timeline) -> Steps:
    entry = line.length
    line.length += 1
    for op in function.ops:
        start = line.length
        line.length += max(schedules[op].steps, 1) if op in schedules else 1
        line.steps[op] = (start, line.length)
    line.length += 1
    return entry, line.length


def _calls(function: Function, module: Module, ranges: list[Steps]) -> dict[int, list[Steps]]:
    """By position, the steps of all the functions that an operator may reach."""
    calls = {}
    for position, op in enumerate(function.ops):
        reached = list(dict.fromkeys(callees(op)))
        for index in reached:
            inner = (callee for op in module.functions[index].ops for callee in callees(op))
            reached += [callee for callee in dict.fromkeys(inner) if callee not in reached]
        if reached:
            calls[position] = [ranges[index] for index in reached]
    return calls


def _live_ranges(function: Function) -> dict[Value, _LiveRange]:
    live = dict.fromkeys(function.params, _LiveRange(-1, -1))
    for position, op in enumerate(function.ops):
        live.update({v: _LiveRange(live[v].first, position) for v in op.operands if v in live})
        live.update(dict.fromkeys(op.outputs, _LiveRange(position, position)))
    end = len(function.ops)
    live.update({v: _LiveRange(live[v].first, end) for v in function.results if v in live})
    return {value: span for value, span in live.items() if not value.is_variable}


def _add_tensors(
    function: Function,
    own: Steps,
    calls: dict[int, list[Steps]],
    schedules: Mapping[Op, Candidate],
    line: Timeline,
    arena: str,
) -> None:
    """A tensor is whole but in the regions that write it and last read it, whose schedules say."""
    ops, callers = function.ops, list(calls)
    for value, (first, last) in _live_ranges(function).items():
        start, end = own
        if first >= 0:
            start = line.steps[ops[first]][ops[first] in schedules]
        if last < 0:
            end = start + 1
        elif last < len(ops):
            end = line.steps[ops[last]][ops[last] not in schedules]
        crossed = callers[bisect_left(callers, first) : bisect_right(callers, last)]
        elsewhere = sorted({steps for position in crossed for steps in calls[position]})
        _add(line, value, arena, [(start, end), *elsewhere])
        last_reader = ops[last] if 0 <= last < len(ops) else None
        line.preserved.update(
            (op, value) for op in value.users if op.kind == REGION and op is not last_reader
        )


def _add(line: Timeline, value: Value, arena: str, times: Iterable[Steps]) -> None:
    size_bytes = value.type.size_bytes
    spans = tuple(Span(start, end, 0, size_bytes) for start, end in times if start < end)
    line.tensors[value] = len(line.buffers)
    name = value.name or (f"tensor {value.source.position}" if value.source else "")
    line.buffers.append(
        Buffer(name, size_bytes, arena, spans if size_bytes else (), owner=_owner(value))
    )


def _owner(value: Value) -> Owner:
    if value.is_variable:
        user = next(iter(value.users), None)
        if user and user.kind == REGION:
            inner = user.attrs_as(RegionOptions).function.params[user.operands.index(value)]
            user = next(iter(inner.users), None)
        return Owner(user.sources if user else (), value.source, is_state=True)
    maker = value.producer
    if maker and maker.kind == REGION:
        region = maker.attrs_as(RegionOptions).function
        maker = region.results[maker.outputs.index(value)].producer
    return Owner(maker.sources if maker else (), value.source)


def _splice(call: Op, schedule: Candidate, line: Timeline, spans: list[list[Span]]) -> None:
    """Add a schedule's buffers, merging those of its parameters and results with the caller's."""
    region = call.attrs_as(RegionOptions).function
    owners: dict[int, Value] = {}
    for inner, outer in zip(
        region.params + region.results, (*call.operands, *call.outputs), strict=True
    ):
        if outer in line.tensors:
            owner = owners.setdefault(schedule.values[inner], outer)
            if owner is not outer:
                index = line.tensors[outer]
                line.buffers[index] = line.buffers[index]._replace(within=(line.tensors[owner], 0))
    slots = line.slots[call] = []
    for index, buffer in enumerate(schedule.buffers):
        if index in owners:
            slots.append(line.tensors[owners[index]])
        else:
            slots.append(len(line.buffers))
            line.buffers.append(buffer)
            spans.append([])
    start = line.steps[call][0]
    for index, (buffer, slot) in enumerate(zip(schedule.buffers, slots, strict=True)):
        known = line.buffers[slot]
        line.buffers[slot] = known._replace(
            size_bytes=max(known.size_bytes, buffer.size_bytes),
            alignment=max(known.alignment, buffer.alignment),
            within=(slots[buffer.within[0]], buffer.within[1]) if buffer.within else known.within,
            hint=known.hint if buffer.hint is None else buffer.hint,
        )
        if (call, owners.get(index)) not in line.preserved:
            spans[slot] += [Span(s + start, e + start, lo, hi) for s, e, lo, hi in buffer.spans]
