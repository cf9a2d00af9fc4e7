"""The Pareto front of SRAM against cycles: one set of trials, from which every budget chooses.

Which trials there are does not depend on the budget, so a larger one chooses from all that a
smaller one does. They are only run when they are needed.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic

import numpy as np

from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.grid import Grid
from npuc_ethosu.scheduler.cascade.search import Search, Trial


class Front(Generic[Model]):
    """The trials `given`, and one at each of a series of stops from `least_bytes` up.

    `measure` tells the cycles by which they are judged. No stop's cost may be above `limit`.
    """

    def __init__(
        self,
        searches: Sequence[Search[Model]],
        given: Sequence[Trial[Model]],
        measure: Callable[[Trial[Model]], float],
        least_bytes: int,
        limit: float,
    ) -> None:
        self._grid, self._given, self._measure, self._limit = Grid(searches), given, measure, limit
        stages = max(len(search.model.problem.stages) for search in searches)
        coarseness = max(stages / tuning.FINELY_STOPPED_STAGES, 1)
        self._stops = list(_stops(self._grid, least_bytes, coarseness))
        self._trials: dict[int, Trial[Model] | None] = {}

    def within(self, budget: int) -> Trial[Model] | None:
        """The quickest that fits; of equally quick ones, the smallest."""
        found = [trial for trial in self._given if trial.capacity <= budget]
        for column in reversed(self._stops):
            best = min(map(self._measure, found), default=math.inf)
            if self._grid.capacities[column] > budget or self._bound(column) > best:
                continue
            if column not in self._trials:
                self._trials[column] = self._trial_at(column)
            if trial := self._trials[column]:
                found.append(trial)
        return min(found, key=lambda trial: (self._measure(trial), trial.capacity), default=None)

    def _bound(self, column: int) -> float:
        """No trial of the front is quicker at this stop, so it is safe to pass it over."""
        return float(self._grid.least_cycles[column]) / tuning.ESTIMATE_ERROR

    def _trial_at(self, column: int) -> Trial[Model] | None:
        """The best of those with the best estimates.

        One that beats the bound is left out: a larger budget might not come to try it.
        """
        grid, trials = self._grid, list[Trial[Model]]()
        capacity, costs = int(grid.capacities[column]), grid.costs[:, column]
        for row in np.argsort(costs, kind="stable")[: tuning.ALLOCATIONS_AT_A_STOP].tolist():
            best = min((trial.cost for trial in trials), default=math.inf)
            if len(trials) == tuning.TRIALS_AT_A_STOP or costs[row] >= tuning.WORTH_A_TRIAL * best:
                break
            if grid.size_bytes(row) <= capacity:
                trials.append(grid.trial(row, capacity))
        trial = min(trials, key=lambda trial: trial.cost, default=None)
        if trial and trial.cost <= self._limit and self._measure(trial) >= self._bound(column):
            return trial
        return None


def _stops(grid: Grid[Model], least_bytes: int, coarseness: float) -> Iterator[int]:
    """The columns at which the estimate has fallen, or SRAM has grown, since the last stop.

    An estimate takes all free SRAM to be usable, so a little more can help where it promises
    nothing. Beyond that there is only the last column.
    """
    gain, growth = tuning.STOP_GAIN**coarseness, tuning.STOP_GROWTH**coarseness
    costs, capacities = grid.costs.min(axis=0), grid.capacities
    useful = capacities[np.argmax(costs * gain <= costs.min())] * tuning.USEFUL_GROWTH
    last_capacity, last_cost = 0, math.inf
    for column, (capacity, cost) in enumerate(zip(capacities, costs, strict=True)):
        is_due = cost < last_cost * gain or last_capacity * growth < capacity <= useful
        if capacity >= least_bytes and (is_due or column + 1 == len(costs)):
            yield column
            last_capacity, last_cost = capacity, cost
