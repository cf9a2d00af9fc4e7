"""Drives searches towards the least SRAM."""

from __future__ import annotations

import math
from collections.abc import Sequence

from npuc_ethosu.arch import ALIGNMENT, round_up
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.search import Search, Trial


def smallest(searches: Sequence[Search[Model]], limit: float, exponent: float) -> Trial[Model]:
    """The least bytes * cost ** exponent with a cost within `limit`, or else the nearest to it.

    Each round corrects the cost table, so that the next proposes what is more likely to fit.
    """

    def score(size_bytes: float, cost: float) -> tuple[float, float]:
        return max(cost, limit), max(size_bytes, 1) * cost**exponent

    best, best_score = None, (math.inf, math.inf)
    for search in searches:
        tried = set()
        for _ in range(tuning.SIZE_TRIALS):
            untried = [p for p in search.propose(search.baseline.peak_bytes) if p.key not in tried]
            if not untried:
                break
            partition = min(untried, key=lambda p: score(p.budget, p.cost))
            if score(partition.budget / tuning.WORTH_A_TRIAL, partition.cost) >= best_score:
                break
            tried.add(partition.key)
            allocation = search.allocate(partition)
            search.correct(partition, allocation)
            meant = round_up(partition.budget, ALIGNMENT)
            for capacity in sorted({allocation.size_bytes, max(allocation.size_bytes, meant)}):
                trial = search.trial(allocation, capacity)
                if score(capacity, trial.cost) < best_score:
                    best, best_score = trial, score(capacity, trial.cost)
    assert best is not None
    return best
