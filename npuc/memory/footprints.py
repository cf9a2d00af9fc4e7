"""What each buffer occupies over time, and how close two buffers can therefore lie."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc.ir import Array
from npuc.memory.problem import Buffer, Span

_FAR = 1 << 60

# For each footprint: (other, how far below the other it must start, or how far above).
Conflicts = list[list[tuple[int, int, int]]]


class Footprint:
    """A buffer together with its views: they move as one, so the planner sees one thing."""

    def __init__(self, members: Sequence[tuple[Buffer, int]]) -> None:
        self.size_bytes = max(buffer.size_bytes + shift for buffer, shift in members)
        self.alignment = max(buffer.alignment for buffer, _ in members)
        hints = [b.hint - shift for b, shift in members if b.hint is not None and b.hint >= shift]
        self.hint = hints[0] if hints else None
        self.spans = _coalesce(
            [
                Span(span.start, span.end, span.low + shift, span.high + shift) if shift else span
                for buffer, shift in members
                for span in buffer.spans
                if span.start < span.end and span.low < span.high
            ]
        )
        self.start = self.spans[0].start if self.spans else 0
        self.end = max((span.end for span in self.spans), default=0)
        self._edges: tuple[Array, Array] | None = None

    def edges(self, start: int, end: int) -> tuple[Array, Array]:
        """The lowest byte in use at each of those steps, and one past the highest."""
        if self._edges is None:
            low = np.full(self.end - self.start, _FAR)
            high = -low
            reached = self.start
            for span in self.spans:
                steps = slice(span.start - self.start, span.end - self.start)
                if span.start >= reached:
                    low[steps], high[steps] = span.low, span.high
                else:
                    low[steps] = np.minimum(low[steps], span.low)
                    high[steps] = np.maximum(high[steps], span.high)
                reached = max(reached, span.end)
            self._edges = low, high
        steps = slice(start - self.start, end - self.start)
        return self._edges[0][steps], self._edges[1][steps]


def _coalesce(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span[2:] == merged[-1][2:] and span.start <= merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def roots(buffers: Sequence[Buffer]) -> list[tuple[int, int]]:
    """For each buffer, the one that owns its bytes, and its offset in that one."""
    found: dict[int, tuple[int, int]] = {}
    for index in range(len(buffers)):
        path = []
        while index not in found and (within := buffers[index].within) is not None:
            path.append((index, within[1]))
            index = within[0]
        root, shift = found.setdefault(index, (index, 0))
        for view, offset in reversed(path):
            shift += offset
            found[view] = root, shift
    return [found[index] for index in range(len(buffers))]


def footprints(buffers: Sequence[Buffer], memory: str) -> dict[int, Footprint]:
    """The footprints in one memory, by the index of the buffer that owns the bytes."""
    families: dict[int, list[tuple[Buffer, int]]] = {}
    for buffer, (root, shift) in zip(buffers, roots(buffers), strict=True):
        if buffers[root].memory == memory:
            families.setdefault(root, []).append((buffer, shift))
    return {root: Footprint(members) for root, members in families.items()}


def live_bytes(items: Sequence[Footprint]) -> Array:
    """The bytes in use at each step."""
    steps = max((item.end for item in items), default=0) + 1
    live, change = np.zeros(steps, np.int64), np.zeros(steps, np.int64)
    for item in items:
        if len(item.spans) == 1:
            start, end, first, last = item.spans[0]
            change[start] += last - first
            change[end] -= last - first
        elif item.spans:
            low, high = item.edges(item.start, item.end)
            live[item.start : item.end] += np.maximum(high - low, 0)
    return np.asarray(live + change.cumsum())


def usage(buffers: Sequence[Buffer], memory: str) -> Array:
    """The bytes of a memory that are in use at each step."""
    return live_bytes(list(footprints(buffers, memory).values()))


def peak(buffers: Sequence[Buffer], memory: str) -> tuple[int, int]:
    """The step at which most bytes of a memory are in use, and how many."""
    live = usage(buffers, memory)
    return int(live.argmax()), int(live.max())


def count_pairs(items: Sequence[Footprint]) -> int:
    """How many pairs of lifetimes meet."""
    starts = np.sort([item.start for item in items])
    ends = np.sort([item.end for item in items])
    return int((np.arange(len(items)) - np.searchsorted(ends, starts, "right")).sum())


def conflicts(items: Sequence[Footprint]) -> Conflicts:
    found: Conflicts = [[] for _ in items]
    active: list[int] = []
    for new in sorted(range(len(items)), key=lambda index: items[index].start):
        item = items[new]
        if not item.spans:
            continue
        active = [old for old in active if items[old].end > item.start]
        for old in active:
            below, above = _distances(item, items[old])
            if below > -_FAR // 2:
                found[new].append((old, below, above))
                found[old].append((new, above, below))
        active.append(new)
    return found


def _distances(item: Footprint, other: Footprint) -> tuple[int, int]:
    if len(item.spans) == 1 == len(other.spans):
        mine, theirs = item.spans[0], other.spans[0]
        return mine.high - theirs.low, theirs.high - mine.low
    start, end = max(item.start, other.start), min(item.end, other.end)
    low, high = item.edges(start, end)
    other_low, other_high = other.edges(start, end)
    return int((high - other_low).max()), int((other_high - low).max())
