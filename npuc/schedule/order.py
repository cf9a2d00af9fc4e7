"""Chooses an order of work that keeps few bytes live: of stages, or of regions and operators."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import NamedTuple

from npuc.schedule.stages import Stage, dependants, dependencies


class Task(NamedTuple):
    """The tensors that a piece of work touches, each once, and the tasks that it must follow."""

    reads: Collection[int]
    writes: Collection[int]
    before: Sequence[int]


def lean_order(stages: Sequence[Stage], sizes: Sequence[int], kept: Collection[int]) -> list[int]:
    """The best of several topological orders, by the bytes live at its fullest steps.

    `sizes` gives each tensor's bytes, and `kept` the tensors that must outlive the stages. The
    given order stays unless another does better.
    """
    tasks = [
        Task({access.tensor for access in stage.reads}, (stage.write.tensor,), before)
        for stage, before in zip(stages, dependencies(stages), strict=True)
    ]
    return lean_task_order(tasks, sizes, kept)


def lean_task_order(
    tasks: Sequence[Task], sizes: Sequence[int], kept: Collection[int]
) -> list[int]:
    """As `lean_order`. The tasks' own order need not be one that works, but it breaks ties."""
    before = [task.before for task in tasks]
    if all(index - 1 in before[index] for index in range(1, len(tasks))):
        return list(range(len(tasks)))
    orders = [
        _greedy(tasks, [0] * len(sizes), kept),
        _on_demand(before, latest_first=False),
        _on_demand(before, latest_first=True),
        _greedy(tasks, sizes, kept),
    ]
    return min(orders, key=lambda order: _fullness(tasks, order, sizes, kept))


def _fullness(
    tasks: Sequence[Task], order: list[int], sizes: Sequence[int], kept: Collection[int]
) -> list[int]:
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    for step, index in enumerate(order):
        for tensor in tasks[index].reads:
            first.setdefault(tensor, 0)
            last[tensor] = step
        for tensor in tasks[index].writes:
            first.setdefault(tensor, step)
            last[tensor] = step
    change = [0] * (len(order) + 1)
    for tensor, step in first.items():
        change[step] += sizes[tensor]
        change[-1 if tensor in kept else last[tensor] + 1] -= sizes[tensor]
    return sorted(accumulate(change), reverse=True)


def _on_demand(before: Sequence[Sequence[int]], latest_first: bool) -> list[int]:
    """Depth first from the last tasks, so that nothing is computed long before it is needed."""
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


def _greedy(tasks: Sequence[Task], sizes: Sequence[int], kept: Collection[int]) -> list[int]:
    """Of the tasks that are ready, take the one that adds fewest bytes, as judged on arrival."""
    uses = Counter(tensor for task in tasks for tensor in task.reads)
    written: set[int] = set()

    def entry(index: int) -> tuple[int, int]:
        reads, writes, _ = tasks[index]
        freed = sum(sizes[t] for t in reads if uses[t] == 1 and t not in kept)
        return sum(sizes[t] for t in writes if t not in written) - freed, index

    after = dependants([task.before for task in tasks])
    waiting = [len(task.before) for task in tasks]
    ready = sorted(entry(index) for index, count in enumerate(waiting) if not count)
    order = []
    while ready:
        _, index = heapq.heappop(ready)
        order.append(index)
        written.update(tasks[index].writes)
        uses.subtract(tasks[index].reads)
        for other in after[index]:
            waiting[other] -= 1
            if not waiting[other]:
                heapq.heappush(ready, entry(other))
    return order
