"""Chooses an order of stages that keeps few bytes alive."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate

from npuc.schedule.stages import Stage, dependants, dependencies


def lean_order(stages: Sequence[Stage], sizes: Sequence[int], kept: Collection[int]) -> list[int]:
    """The best of several topological orders, by the bytes alive at its fullest steps.

    `sizes` gives each tensor's bytes, and `kept` the tensors that must outlive the stages. The
    given order stays unless another does better.
    """
    before = dependencies(stages)
    given = list(range(len(stages)))
    if all(index - 1 in before[index] for index in given[1:]):
        return given
    orders = [
        given,
        _on_demand(before, latest_first=False),
        _on_demand(before, latest_first=True),
        _greedy(stages, before, sizes, kept),
    ]
    return min(orders, key=lambda order: _fullness(stages, order, sizes, kept))


def _fullness(
    stages: Sequence[Stage], order: list[int], sizes: Sequence[int], kept: Collection[int]
) -> list[int]:
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for step, index in enumerate(order):
        for access in stages[index].reads:
            first.setdefault(access.tensor, 0)
            last[access.tensor] = step
        first.setdefault(stages[index].write.tensor, step)
        last[stages[index].write.tensor] = step
    change = [0] * (len(order) + 1)
    for tensor, step in first.items():
        change[step] += sizes[tensor]
        change[-1 if tensor in kept else last[tensor] + 1] -= sizes[tensor]
    return sorted(accumulate(change), reverse=True)


def _on_demand(before: list[list[int]], latest_first: bool) -> list[int]:
    """Depth first from the last stages, so that nothing is computed long before it is needed."""
    needed = {other for earlier in before for other in earlier}
    stack = [(index, False) for index in range(len(before)) if index not in needed]
    if not latest_first:
        stack.reverse()
    order, seen = [], set()
    while stack:
        index, ready = stack.pop()
        if ready:
            order.append(index)
        elif index not in seen:
            seen.add(index)
            stack.append((index, True))
            stack += [(other, False) for other in before[index][:: 1 if latest_first else -1]]
    return order


def _greedy(
    stages: Sequence[Stage], before: list[list[int]], sizes: Sequence[int], kept: Collection[int]
) -> list[int]:
    """Of the stages that are ready, take the one that adds fewest bytes, as judged on arrival."""
    inputs = [{access.tensor for access in stage.reads} for stage in stages]
    uses = Counter(tensor for tensors in inputs for tensor in tensors)
    written: set[int] = set()

    def entry(index: int) -> tuple[int, int]:
        output = stages[index].write.tensor
        freed = sum(sizes[t] for t in inputs[index] if uses[t] == 1 and t not in kept)
        return (0 if output in written else sizes[output]) - freed, index

    after = dependants(before)
    waiting = [len(earlier) for earlier in before]
    ready = sorted(entry(index) for index, count in enumerate(waiting) if not count)
    order = []
    while ready:
        _, index = heapq.heappop(ready)
        order.append(index)
        written.add(stages[index].write.tensor)
        uses.subtract(inputs[index])
        for other in after[index]:
            waiting[other] -= 1
            if not waiting[other]:
                heapq.heappush(ready, entry(other))
    return order
