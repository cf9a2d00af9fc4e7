"""Drives searches towards the least SRAM."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from npuc_ethosu.arch import ALIGNMENT, round_up
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.partition import Partition
from npuc_ethosu.scheduler.cascade.search import Search, Trial

_Score = tuple[float, float]


class _Promise(NamedTuple):
    """The estimated score of a search's best untried partition."""

    score: _Score = (math.inf, math.inf)
    partition: Partition | None = None


def smallest(searches: Sequence[Search[Model]], limit: float, exponent: float) -> Trial[Model]:
    """The least bytes * cost ** exponent with a cost within `limit`, or else the nearest to it.

    Each round tries the most promising partition of any search, and corrects that search's cost
    table, so that it next proposes what is more likely to fit.
    """
    judge = _Judge[Model](limit, exponent)
    promises = _without_twins({search: judge.promise(search) for search in searches})
    for _ in range(_rounds(searches)):
        search = min(promises, key=lambda each: promises[each].score)
        (cost, product), partition = promises[search]
        if partition is None or (cost, product / tuning.WORTH_A_TRIAL) >= judge.best_score:
            break
        judge.attempt(search, partition)
        if judge.best_score > (cost, product / tuning.WORTH_A_TRIAL):
            search.correct(partition)
            promises[search] = judge.promise(search)
    assert judge.best is not None
    if _stages(searches) > tuning.NEAR_TIE_STAGES:
        return judge.best
    # The estimates cannot tell a near tie, which matters where one side is much quicker.
    most_cost = judge.best.cost * tuning.QUICKER_SHARE
    rivals = {search: judge.promise(search, most_cost) for search in promises}
    search = min(rivals, key=lambda each: rivals[each].score)
    (cost, product), partition = rivals[search]
    if partition is not None and (cost, product / tuning.NEAR_TIE) < judge.best_score:
        judge.attempt(search, partition)
    return judge.best


class _Judge(Generic[Model]):
    """Scores estimates and trials alike, and keeps the `best` trial."""

    def __init__(self, limit: float, exponent: float) -> None:
        self._limit, self._exponent = limit, exponent
        self._tried: set[object] = set()
        self.best: Trial[Model] | None = None
        self.best_score: _Score = math.inf, math.inf

    def promise(self, search: Search[Model], most_cost: float = math.inf) -> _Promise:
        """With no trial to beat yet, the smallest partitions may well rule the others out."""
        useful_bytes = self._useful_bytes(search, self.best_score)
        if useful_bytes == math.inf:
            near_bytes = search.least_bytes() * tuning.FIRST_LOOK
            found = self._promise_within(near_bytes, search, most_cost)
            if (useful_bytes := self._useful_bytes(search, found.score)) <= near_bytes:
                return found
        return self._promise_within(useful_bytes, search, most_cost)

    def _promise_within(
        self, most_bytes: float, search: Search[Model], most_cost: float
    ) -> _Promise:
        proposed, limit = search.propose(most_bytes), self._limit
        untried = [p for p in proposed if (search, p.allocation_key) not in self._tried]
        if not untried:
            return _Promise()
        costs = search.estimate(untried, np.array([[p.budget] for p in untried]))[:, 0]
        costs += [search.flash_cost(partition) for partition in untried]
        # One that is estimated just past the limit may be within it after all.
        costs = np.where(costs <= limit * tuning.NEAR_LIMIT, np.minimum(costs, limit), costs)
        found = [
            _Promise(self._score(search, partition, partition.budget, cost), partition)
            for partition, cost in zip(untried, costs, strict=True)
            if cost <= most_cost
        ]
        return min(found, key=lambda promise: promise.score, default=_Promise())

    def attempt(self, search: Search[Model], partition: Partition) -> None:
        self._tried.add((search, partition.allocation_key))
        least = search.allocate(partition).size_bytes
        for capacity in sorted({least, max(least, round_up(partition.budget, ALIGNMENT))}):
            if capacity > self._useful_bytes(search, self.best_score):
                break
            trial = search.trial(partition, capacity)
            if (found := self._score(search, partition, capacity, trial.cost)) < self.best_score:
                self.best, self.best_score = trial, found

    def _score(
        self, search: Search[Model], partition: Partition, capacity: int, cost: float
    ) -> _Score:
        size_bytes = capacity + search.model.resident_bytes(search.extra_stripes(partition))
        return max(cost, self._limit), max(size_bytes, 1) * cost**self._exponent

    def _useful_bytes(self, search: Search[Model], score: _Score) -> float:
        """A partition in more could not beat that score, however quick it were."""
        cost, product = score
        fewest_cycles = max(search.ideal_cycles * tuning.QUICKEST_SHARE, 1)
        return product / fewest_cycles**self._exponent if cost <= self._limit else math.inf


def _without_twins(promises: dict[Search[Model], _Promise]) -> dict[Search[Model], _Promise]:
    """Of large programs that promise the very same bytes, only the best.

    They differ away from the layers that set the peak, so each would repeat the other's rounds.
    """
    kept: dict[object, Search[Model]] = {}
    for search in sorted(promises, key=lambda each: promises[each].score):
        partition = promises[search].partition
        is_large = len(search.model.problem.stages) > tuning.SMALL_STAGES
        kept.setdefault(partition.budget if partition and is_large else search, search)
    return {search: promise for search, promise in promises.items() if search in kept.values()}


def _rounds(searches: Sequence[Search[Model]]) -> int:
    return min(tuning.SIZE_ROUNDS, max(tuning.SIZE_STAGE_ROUNDS // _stages(searches), 2))


def _stages(searches: Sequence[Search[Model]]) -> int:
    return max(len(search.model.problem.stages) for search in searches)
