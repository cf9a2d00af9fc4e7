"""The Pareto front of SRAM against the cost table's cycles, sampled at a series of budgets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_table import CostTable
from npuc_ethosu.scheduler.cascade.partition import Segment


def pareto_front(
    table: CostTable, most_bytes: int, count: int, useful_bytes: float = math.inf
) -> dict[int, tuple[Segment, ...]]:
    """The quickest segments within each of up to `count` budgets.

    The budgets rise from the least that any partition meets to `most_bytes`, if that is more.
    Those above `useful_bytes` are left out.
    """
    sizes = _sizes(table)
    least = _least_bytes(sizes)
    steps = np.linspace(0, 1, count) ** tuning.BUDGET_SPACING
    budgets = np.maximum(
        most_bytes * min((least + 1) / (most_bytes + 1), 1) ** (1 - steps), np.ceil(least)
    ).astype(int)
    budgets = budgets[budgets <= useful_bytes]
    if not len(budgets):
        return {}
    picks = _quickest(sizes, table.cycles, budgets)
    columns = {int(budget): column for column, budget in enumerate(budgets)}
    segment, by_column = cache(table.segment), picks.T.tolist()
    strategies = table.cycles.shape[2]
    return {b: _segments(segment, by_column[n], strategies) for b, n in columns.items()}


def least_bytes(table: CostTable) -> float:
    return _least_bytes(_sizes(table))


def _sizes(table: CostTable) -> Array:
    return np.where(np.isinf(table.cycles), np.inf, table.map_bytes + table.weight_bytes)


def _least_bytes(sizes: Array) -> float:
    by_length = sizes.min(axis=2)
    count, span = by_length.shape
    least = np.zeros(count + span)  # least[span + n - 1] is for the first n stages
    for last in range(count):
        least[span + last] = np.maximum(least[last : last + span][::-1], by_length[last]).min()
    return float(least[-1])


def _quickest(sizes: Array, cycles: Array, budgets: Array) -> Array:
    """Dynamic programming, for all budgets at once: the best segment to end at each stage."""
    count, _, strategies = sizes.shape
    columns = np.arange(len(budgets))
    best = np.zeros((count + 1, len(budgets)))
    picks = np.zeros((count, len(budgets)), int)
    for last in range(count):
        needs = sizes[last].ravel()
        (fitting,) = (needs <= budgets[-1]).nonzero()
        totals = best[last - fitting // strategies] + cycles[last].ravel()[fitting, None]
        totals[needs[fitting, None] > budgets] = np.inf
        if len(fitting):
            chosen = totals.argmin(axis=0)
            best[last + 1], picks[last] = totals[chosen, columns], fitting[chosen]
        else:
            best[last + 1] = np.inf
    return picks


def _segments(
    segment: Callable[[int, int, int], Segment], picks: Sequence[int], strategies: int
) -> tuple[Segment, ...]:
    found, last = [], len(picks) - 1
    while last >= 0:
        before, strategy = divmod(picks[last], strategies)
        found.append(segment(last, before, strategy))
        last -= before + 1
    return tuple(reversed(found))
