"""Drives searches towards the least SRAM."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from npuc_ethosu.arch import ALIGNMENT, round_up
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.partition import Partition
from npuc_ethosu.scheduler.cascade.search import Search, Trial

_Score = tuple[float, float]


def smallest(searches: Sequence[Search[Model]], limit: float, exponent: float) -> Trial[Model]:
    """The least bytes * cost ** exponent with a cost within `limit`, or else the nearest to it.

    Each round tries the most promising partition of any search, and corrects that search's cost
    table, so that it next proposes what is more likely to fit.
    """
    tried: set[object] = set()
    best, best_score = None, (math.inf, math.inf)

    def score(search: Search[Model], partition: Partition, capacity: int, cost: float) -> _Score:
        size_bytes = capacity + search.model.resident_bytes(search.extra_stripes(partition))
        return max(cost, limit), max(size_bytes, 1) * cost**exponent

    def useful_bytes(search: Search[Model]) -> float:
        """A partition in more could not beat the best, however quick it were."""
        fewest_cycles = max(search.baseline.ideal_cycles * tuning.QUICKEST_SHARE, 1)
        return best_score[1] / fewest_cycles**exponent if best_score[0] <= limit else math.inf

    def promise(search: Search[Model]) -> tuple[_Score, Partition | None]:
        proposed = search.propose(useful_bytes(search))
        untried = [p for p in proposed if (search, p.allocation_key) not in tried]
        if not untried:
            return (math.inf, math.inf), None
        costs = search.estimate(untried, np.array([[p.budget] for p in untried]))[:, 0]
        costs += [search.flash_cost(partition) for partition in untried]
        # One that is estimated just past the limit may be within it after all.
        costs = np.where(costs <= limit * tuning.NEAR_LIMIT, np.minimum(costs, limit), costs)
        scores = [score(search, p, p.budget, c) for p, c in zip(untried, costs, strict=True)]
        return min(zip(scores, untried, strict=True), key=lambda pair: pair[0])

    promises = {search: promise(search) for search in searches}
    for _ in range(_rounds(searches)):
        search = min(searches, key=lambda each: promises[each][0])
        (cost, product), partition = promises[search]
        if partition is None or (cost, product / tuning.WORTH_A_TRIAL) >= best_score:
            break
        tried.add((search, partition.allocation_key))
        least = search.allocate(partition).size_bytes
        for capacity in sorted({least, max(least, round_up(partition.budget, ALIGNMENT))}):
            trial = search.trial(partition, capacity)
            if (found := score(search, partition, capacity, trial.cost)) < best_score:
                best, best_score = trial, found
        if best_score > (cost, product / tuning.WORTH_A_TRIAL):
            search.correct(partition)
            promises[search] = promise(search)
    assert best is not None
    return best


def _rounds(searches: Sequence[Search[Model]]) -> int:
    stages = max(len(search.model.problem.stages) for search in searches)
    return min(tuning.SIZE_ROUNDS, max(tuning.SIZE_STAGE_ROUNDS // stages, 2))
