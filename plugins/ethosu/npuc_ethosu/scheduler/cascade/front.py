"""The Pareto front of SRAM against cycles: one set of trials, from which every budget chooses.

Which trials there are does not depend on the budget, so a larger one chooses from all that a
smaller one does. Each stop has a bound that its trial cannot beat, as one that does is left out.
So a stop need not be tried if its bound is no better than what is known.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from operator import itemgetter
from typing import Generic, NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.grid import Grid
from npuc_ethosu.scheduler.cascade.search import Trial


class Stop(NamedTuple):
    """A column of a grid, and the fewest cycles that its trial may have."""

    column: int
    bound: float


class Front(Generic[Model]):
    """The trials `given`, and at most one at each of the `stops`.

    `measure` tells the cycles by which they are judged. No stop's cost may be above `limit`.
    """

    def __init__(
        self,
        grid: Grid[Model],
        stops: Sequence[Stop],
        given: Sequence[Trial[Model]],
        measure: Callable[[Trial[Model]], float],
        limit: float = math.inf,
    ) -> None:
        self._grid, self._stops, self._given = grid, stops, given
        self._measure, self._limit = measure, limit
        self._trial_at = cache(self._new_trial)
        self._simulation_error = (
            tuning.HEAVY_SIMULATION_ERROR if grid.is_heavy else tuning.SIMULATION_ERROR
        )

    def within(self, budget: int) -> Trial[Model] | None:
        """The quickest that fits, to within the tolerance; of equally quick ones, the smallest."""
        given = [trial for trial in self._given if trial.capacity <= budget]
        stops = [stop for stop in self._stops if self._grid.capacities[stop.column] <= budget]
        if not stops and len(set(given)) == 1:
            return given[0]
        entries: list[tuple[float, Stop | Trial[Model]]] = [
            *((trial.cycles / tuning.SIMULATION_ERROR, trial) for trial in given),
            *((stop.bound, stop) for stop in reversed(stops)),
        ]
        found, left_out = list[Trial[Model]](), list[Trial[Model]]()
        for bound, entry in sorted(entries, key=itemgetter(0)):
            to_beat = min(map(self._measure, found), default=math.inf) / tuning.TOLERANCE
            if bound >= to_beat:
                break
            if isinstance(entry, Trial):
                found.append(entry)
            elif trial := self._trial_at(entry):
                # A simulation sharpens the bound, which may spare the trial its encoding.
                bound = max(bound, trial.cycles / self._simulation_error)
                if bound < to_beat:
                    (found if self._measure(trial) >= bound else left_out).append(trial)
        found = found or left_out  # a budget that can be met never fails
        return min(found, key=lambda trial: (self._measure(trial), trial.capacity), default=None)

    def _new_trial(self, stop: Stop) -> Trial[Model] | None:
        """The best of those with the best estimates."""
        grid, trials = self._grid, list[Trial[Model]]()
        capacity, costs = int(grid.capacities[stop.column]), grid.costs[:, stop.column]
        for row in np.argsort(costs, kind="stable")[: tuning.ALLOCATIONS_AT_A_STOP].tolist():
            best = min((trial.cost for trial in trials), default=math.inf)
            if len(trials) == tuning.TRIALS_AT_A_STOP or costs[row] >= tuning.WORTH_A_TRIAL * best:
                break
            if grid.size_bytes(row) <= capacity:
                trials.append(grid.trial(row, capacity))
        trial = min(trials, key=lambda trial: trial.cost, default=None)
        return trial if trial and trial.cost <= self._limit else None


def stops_below(
    grid: Grid[Model], least_bytes: int, anchor: Trial[Model], anchor_cycles: float
) -> list[Stop]:
    """Those with less SRAM than `anchor`, which is measured to take `anchor_cycles`.

    None can beat it by more than the tolerance, so a budget that holds it need not know of them.
    """
    estimated = grid.least_cycles[grid.column(anchor.capacity)]
    slowdowns = grid.least_cycles / (estimated if estimated < math.inf else anchor.cycles)
    power, error = tuning.SURE_SLOWDOWN, tuning.ESTIMATE_ERROR
    if grid.is_heavy:
        power, error = tuning.HEAVY_SURE_SLOWDOWN, tuning.HEAVY_ESTIMATE_ERROR
    sure = np.maximum(slowdowns**power, slowdowns / error)
    bounds = anchor_cycles / tuning.TOLERANCE * np.maximum(sure, 1)
    columns = range(grid.column(least_bytes - 1) + 1, grid.column(anchor.capacity - 1) + 1)
    found = _sparse(grid, columns) if grid.is_heavy else _spaced(grid, columns, tuning.STOPS_BELOW)
    rounds = (n for n in columns if grid.capacities[n] in tuning.ROUND_CAPACITIES)
    return [Stop(n, bounds[n]) for n in sorted({*found, *rounds})]


def stops_above(grid: Grid[Model], anchor: Trial[Model]) -> list[Stop]:
    """Those with more SRAM than `anchor`, unless no estimate is any better than it."""
    fewest = grid.least_cycles
    if anchor.cycles <= fewest[-1] * tuning.TOLERANCE:
        return []
    # An estimate takes all free SRAM to be usable, so more can help where it promises nothing.
    flat_from = grid.capacities[np.argmax(fewest <= fewest[-1] * tuning.TOLERANCE)]
    useful = grid.column(max(flat_from, anchor.capacity) * tuning.USEFUL_GROWTH)
    columns = range(max(grid.column(anchor.capacity), 0), useful + 1)
    found = [*_spaced(grid, columns, tuning.STOPS_ABOVE)][1:]
    return [Stop(n, fewest[n] / tuning.ESTIMATE_ERROR) for n in sorted({*found, len(fewest) - 1})]


def _sparse(grid: Grid[Model], columns: range) -> Iterator[int]:
    """Those at which the estimate has fallen since the last one, and those of round capacities."""
    costs: Array = grid.costs.min(axis=0)
    gain, last_cost = min(tuning.HEAVY_GAIN, tuning.STOPS_BELOW.gain ** _coarseness(grid)), math.inf
    rounds = set(tuning.ROUND_CAPACITIES).intersection(grid.capacities[columns].tolist())
    for column in columns:
        capacity = grid.capacities[column]
        is_near = any(capacity < n < capacity * tuning.NEARBY_GROWTH for n in rounds)
        has_gained = costs[column] < last_cost * gain and not is_near
        if has_gained or capacity in rounds or column == columns.start:
            yield column
            last_cost = costs[column]


def _coarseness(grid: Grid[Model]) -> float:
    return min(max(grid.stages / tuning.FINELY_STOPPED_STAGES, 1), tuning.COARSEST_STOPS)


def _spaced(grid: Grid[Model], columns: range, spacing: tuning.Spacing) -> Iterator[int]:
    """Those at which the estimate has fallen, or SRAM has grown, since the last one."""
    costs: Array = grid.costs.min(axis=0)
    coarseness = _coarseness(grid)
    gain, growth = spacing.gain**coarseness, spacing.growth**coarseness
    last_capacity, last_cost = -1, math.inf
    for column in columns:
        capacity, cost = grid.capacities[column], costs[column]
        is_flat = cost > last_cost * tuning.FLAT_SHARE
        step = max(growth, tuning.FLAT_GROWTH) if is_flat else growth
        if cost < last_cost * gain or capacity > last_capacity * step:
            yield column
            last_capacity, last_cost = capacity, cost
