"""Judges a plan. It shares no code with the planner: a runtime accepts a bad plan silently."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence

from npuc.memory.problem import Buffer, Plan


def violations(buffers: Sequence[Buffer], plan: Plan) -> list[str]:
    """Everything that is wrong with a plan, as sentences."""
    if len(plan.offsets) != len(buffers):
        return [f"the plan has {len(plan.offsets)} offsets for {len(buffers)} buffers"]
    found = [line for index in range(len(buffers)) for line in _misplaced(buffers, plan, index)]
    for memory in plan.sizes:
        found += dict.fromkeys(_collisions(buffers, plan, memory))
    return found


def _misplaced(buffers: Sequence[Buffer], plan: Plan, index: int) -> Iterator[str]:
    buffer, offset = buffers[index], plan.offsets[index]
    if offset % buffer.alignment:
        yield f"{buffer.name!r} at {offset} is not aligned to {buffer.alignment} bytes"
    if offset < 0 or offset + buffer.size_bytes > plan.sizes.get(buffer.memory, 0):
        yield f"{buffer.name!r} at {offset} lies outside {buffer.memory}"
    if any(span.low < 0 or span.high > buffer.size_bytes for span in buffer.spans):
        yield f"{buffer.name!r} uses bytes outside itself"
    if buffer.within is not None:
        base, shift = buffer.within
        if offset != plan.offsets[base] + shift or buffer.memory != buffers[base].memory:
            yield f"{buffer.name!r} is not {shift} bytes into {buffers[base].name!r}"


def _collisions(buffers: Sequence[Buffer], plan: Plan, memory: str) -> Iterator[str]:
    """Replay the spans in time order over a map of who last claimed each byte, and until when."""
    claims = []
    owners: list[int] = []
    for index, (buffer, offset) in enumerate(zip(buffers, plan.offsets, strict=True)):
        owner = index
        while (within := buffers[owner].within) is not None:
            owner = owners[within[0]] if within[0] < index else within[0]
        owners.append(owner)
        claims += [
            (start, end, offset + low, offset + high, owner, index)
            for start, end, low, high in buffer.spans
            if buffer.memory == memory and start < end and low < high
        ]
    edges = [min((claim[2] for claim in claims), default=0)]
    holders = [(-1 << 62, -1, -1)]  # (until, owner, buffer), from each edge to the next
    for start, end, low, high, owner, index in sorted(claims):
        for edge in (low, high):
            position = bisect.bisect_right(edges, edge)
            if edges[position - 1] != edge:
                edges.insert(position, edge)
                holders.insert(position, holders[position - 1])
        first, last = bisect.bisect_left(edges, low), bisect.bisect_left(edges, high)
        pieces: list[tuple[int, tuple[int, int, int]]] = []
        for edge, held in zip(edges[first:last], holders[first:last], strict=True):
            if held[0] > start and held[1] != owner:
                names = f"{buffers[held[2]].name!r} and {buffers[index].name!r}"
                yield f"{names} share bytes of {memory} while both are in use"
            holder = held if held[0] > end else (end, owner, index)
            if not pieces or pieces[-1][1] != holder:
                pieces.append((edge, holder))
        edges[first:last] = [edge for edge, _ in pieces]
        holders[first:last] = [holder for _, holder in pieces]
