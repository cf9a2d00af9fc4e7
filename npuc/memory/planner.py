"""The arena planner.

Buffers are placed one after another, each at the lowest address that the earlier ones leave it, so
a plan is an order. A few promising orders are tried, and the best is improved by local search.
"""

from __future__ import annotations

import bisect
import heapq
import random
from collections.abc import Iterator, Sequence

from npuc.memory.footprints import (
    Conflicts,
    Footprint,
    conflicts,
    count_pairs,
    footprints,
    live_bytes,
    roots,
)
from npuc.memory.problem import Buffer, Plan

_MOST_PAIRS_EACH = 100  # past this, comparing every pair would make planning quadratic
_CLOSE_ENOUGH = 1.002  # of the live bytes; alignment alone often keeps a plan above them


def plan(buffers: Sequence[Buffer], effort: int = 100_000, enough_bytes: int = 0) -> Plan:
    """Give every buffer an offset.

    `effort` bounds the search, in comparisons of two buffers. It also stops once a memory needs no
    more than `enough_bytes`.
    """
    placed: dict[int, int] = {}
    sizes = {}
    for memory in dict.fromkeys(buffer.memory for buffer in buffers):
        by_root = footprints(buffers, memory)
        items = list(by_root.values())
        offsets = _plan_memory(items, effort, enough_bytes) if items else []
        placed.update(zip(by_root, offsets, strict=True))
        sizes[memory] = _top(items, offsets)
    return Plan(tuple(placed[root] + shift for root, shift in roots(buffers)), sizes)


def _top(items: Sequence[Footprint], offsets: Sequence[int]) -> int:
    return max((at + item.size_bytes for item, at in zip(items, offsets, strict=True)), default=0)


def _plan_memory(items: list[Footprint], effort: int, enough_bytes: int) -> list[int]:
    if count_pairs(items) > _MOST_PAIRS_EACH * len(items):
        return _sweep(items)
    near = conflicts(items)
    bound = max(int(live_bytes(items).max()), *(item.size_bytes for item in items))
    hinted_top = max((i.hint + i.size_bytes for i in items if i.hint is not None), default=0)
    enough = max(int(bound * _CLOSE_ENOUGH), hinted_top, enough_bytes)
    if hinted_top:
        hinted = _follow_hints(items, near)
        if _top(items, hinted) <= enough:
            return hinted
    packings = []
    for order in _orders(items, near):
        packings.append(_Packing(items, near, order))
        if packings[-1].top <= enough:
            break
    best = min(packings, key=lambda packing: packing.excess(bound))
    plans = [best.improve(bound, enough, effort), *(packing.offsets for packing in packings)]
    return min([*plans, hinted] if hinted_top else plans, key=lambda offsets: _top(items, offsets))


def _lowest_fit(barred: list[tuple[int, int, int]], alignment: int) -> tuple[int, int]:
    """The lowest offset outside some open intervals, and whose interval it rests on (or -1)."""
    offset, support = 0, -1
    for low, high, other in sorted(barred):
        if offset <= low:
            break
        if offset < high:
            offset, support = high + -high % alignment, other
    return offset, support


def _follow_hints(items: list[Footprint], near: Conflicts) -> list[int]:
    at: dict[int, int] = {}
    for index in sorted(range(len(items)), key=lambda i: (items[i].hint is None, items[i].start)):
        barred = [(at[o] - below, at[o] + above, o) for o, below, above in near[index] if o in at]
        hint = items[index].hint
        if hint is None or hint % items[index].alignment or any(a < hint < b for a, b, _ in barred):
            hint = _lowest_fit(barred, items[index].alignment)[0]
        at[index] = hint
    return [at[index] for index in range(len(items))]


def _orders(items: list[Footprint], near: Conflicts) -> Iterator[list[int]]:
    indices = range(len(items))
    if any(item.hint is not None for item in items):
        yield sorted(indices, key=lambda i: -1 if (hint := items[i].hint) is None else hint)
    # The bytes saved by going under a neighbour rather than over it: large for a tensor that grows
    # into the rows that another gives up.
    sinking = [
        sum(
            items[i].size_bytes - below - (items[o].size_bytes - above)
            for o, below, above in near[i]
        )
        for i in indices
    ]
    by_size = sorted(indices, key=lambda i: -items[i].size_bytes)
    yield sorted(by_size, key=lambda i: _rank(sinking[i], items[i].size_bytes))
    yield by_size
    yield _two_ended(items, near, sinking)
    yield sorted(by_size, key=lambda i: items[i].start - items[i].end)


def _rank(sinking: int, size_bytes: int) -> int:
    if 4 * abs(sinking) < size_bytes:
        return 2
    return 0 if sinking > 0 else 1


def _two_ended(items: list[Footprint], near: Conflicts, sinking: list[int]) -> list[int]:
    """Send each buffer to the end of the arena away from its largest earlier neighbour.

    A chain of layers then needs no more than its largest two neighbours.
    """
    high: dict[int, bool] = {}
    for index in sorted(range(len(items)), key=lambda i: (items[i].start, -items[i].size_bytes)):
        earlier = [other for other, _, _ in near[index] if other in high]
        if _rank(sinking[index], items[index].size_bytes) < 2 or not earlier:
            high[index] = sinking[index] < 0
        else:
            high[index] = not high[max(earlier, key=lambda other: items[other].size_bytes)]
    return sorted(high, key=lambda i: (high[i], -items[i].size_bytes))


class _Packing:
    """The offsets that follow from an order, kept up to date as the order changes."""

    def __init__(self, items: list[Footprint], near: Conflicts, order: list[int]) -> None:
        self.items, self.near = items, near
        self.turn = [0.0] * len(items)
        for turn, index in enumerate(order):
            self.turn[index] = turn
        self.offsets = [0] * len(items)
        self.supports = [-1] * len(items)
        self.work = 0
        for index in order:
            self.offsets[index], self.supports[index] = self._fit(index)

    @property
    def top(self) -> int:
        return _top(self.items, self.offsets)

    def excess(self, bound: int) -> int:
        return sum(self._excess(index, at, bound) for index, at in enumerate(self.offsets))

    def _excess(self, index: int, offset: int, bound: int) -> int:
        """Cubed, so that the highest buffer matters most while the next highest still count."""
        over = offset + self.items[index].size_bytes - bound
        return over * over * over if over > 0 else 0

    def _fit(self, index: int) -> tuple[int, int]:
        turn, at, mine = self.turn, self.offsets, self.turn[index]
        self.work += len(self.near[index]) + 4
        barred = [(at[o] - b, at[o] + a, o) for o, b, a in self.near[index] if turn[o] < mine]
        return _lowest_fit(barred, self.items[index].alignment)

    def improve(self, bound: int, enough: int, effort: int) -> list[int]:
        """Move buffers of the tallest stack about in the order; return the best offsets seen."""
        chance = random.Random(0)
        best, best_top = list(self.offsets), self.top
        highest, excess = self._highest(), self.excess(bound)
        for _ in range(30 * len(self.items)):
            if best_top <= enough or self.work > effort:
                break
            after = self._try_move(*self._propose(highest, chance), bound, excess)
            if after is not None:
                highest, excess = self._highest(), after
                top = self.offsets[highest] + self.items[highest].size_bytes
                if top < best_top:
                    best, best_top = list(self.offsets), top
        return best

    def _highest(self) -> int:
        self.work += len(self.items) // 2
        tops = [at + item.size_bytes for at, item in zip(self.offsets, self.items, strict=True)]
        return tops.index(max(tops))

    def _propose(self, highest: int, chance: random.Random) -> tuple[int, float]:
        stack = [highest]
        while self.supports[stack[-1]] >= 0:
            stack.append(self.supports[stack[-1]])
        index = chance.choice(stack)
        neighbours = [other for other, _, _ in self.near[index]] or [index]
        if chance.random() < 0.3:
            index, neighbours = chance.choice(neighbours), [index]
        elif chance.random() < 0.5:
            neighbours = stack
        turn = self.turn[chance.choice(neighbours)]
        step = 0.01 + chance.random()
        return index, turn - step if turn <= self.turn[index] else turn + step

    def _try_move(self, moved: int, new_turn: float, bound: int, excess: int) -> int | None:
        """The new excess; or None, and nothing is moved, if it would be above the old `excess`."""
        turn, offsets, supports, near = self.turn, self.offsets, self.supports, self.near
        old_turn, turn[moved] = turn[moved], new_turn
        first, last = sorted((old_turn, new_turn))
        queued = {moved, *(o for o, _, _ in near[moved] if first <= turn[o] <= last)}
        queue = sorted((turn[index], index) for index in queued)
        undo, added, removed = [], 0, 0
        # Once the buffers that moved exceed by more than all did before, the rest cannot mend it.
        while queue and added <= excess:
            mine, index = heapq.heappop(queue)
            before = offsets[index]
            undo.append((index, before, supports[index]))
            offsets[index], supports[index] = self._fit(index)
            if offsets[index] != before:
                added += self._excess(index, offsets[index], bound)
                removed += self._excess(index, before, bound)
                for other, _, _ in near[index]:
                    if turn[other] > mine and other not in queued:
                        queued.add(other)
                        heapq.heappush(queue, (turn[other], other))
        if added <= removed and all(turn[other] != new_turn for other, _, _ in near[moved]):
            return excess + added - removed
        turn[moved] = old_turn
        for index, offset, support in undo:
            offsets[index], supports[index] = offset, support
        return None


def _sweep(items: list[Footprint]) -> list[int]:
    """Allocate and free in time order, best fit first, for when very many buffers live at once."""
    offsets = [0] * len(items)
    heap = _Heap()
    live: list[tuple[int, int, int]] = []
    for index in sorted(range(len(items)), key=lambda i: (items[i].start, -items[i].size_bytes)):
        item = items[index]
        while live and live[0][0] <= item.start:
            heap.release(*heapq.heappop(live)[1:])
        size_bytes = item.size_bytes + -item.size_bytes % 16
        size_bytes += 0 if 16 % item.alignment == 0 else item.alignment + -item.alignment % 16
        low = heap.take(size_bytes)
        offsets[index] = low + -low % item.alignment
        heapq.heappush(live, (item.end, low, low + size_bytes))
    return offsets


class _Heap:
    """Free ranges below `top`, found by size or by either end."""

    def __init__(self) -> None:
        self.top = 0
        self.by_size: list[tuple[int, int]] = []
        self.high_of: dict[int, int] = {}
        self.low_of: dict[int, int] = {}

    def take(self, size_bytes: int) -> int:
        position = bisect.bisect_left(self.by_size, (size_bytes, 0))
        if position == len(self.by_size):
            self.top += size_bytes
            return self.top - size_bytes
        low = self.by_size[position][1]
        self.release(low + size_bytes, self._remove(low))
        return low

    def release(self, low: int, high: int) -> None:
        if low == high:
            return
        if low in self.low_of:
            low = self.low_of[low]
            self._remove(low)
        if high in self.high_of:
            high = self._remove(high)
        if high == self.top:
            self.top = low
        else:
            self.high_of[low], self.low_of[high] = high, low
            bisect.insort(self.by_size, (high - low, low))

    def _remove(self, low: int) -> int:
        high = self.high_of.pop(low)
        del self.low_of[high], self.by_size[bisect.bisect_left(self.by_size, (high - low, low))]
        return high
