"""Finds the one point of the Pareto front that is wanted, with as few trials as will do."""

from __future__ import annotations

import math

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.grid import Grid
from npuc_ethosu.scheduler.cascade.search import Trial


def unbudgeted(
    grid: Grid[Model], peak_bytes: int, floor: int, resident_bytes: int = 0
) -> Trial[Model]:
    """The quickest schedule whose SRAM pays for itself. The first `floor` bytes are free.

    Whole layers need `peak_bytes`. SRAM is cheap up to there, and dear beyond. The model's
    file takes `resident_bytes` of it as well.
    """
    free = max(floor, peak_bytes * tuning.NEGLIGIBLE_SHARE, 1)
    sizes = np.maximum(grid.capacities, free) + resident_bytes
    beyond = np.maximum(sizes / (max(peak_bytes, free) + resident_bytes), 1)
    best = _cheapest(grid, sizes**tuning.SPEED_EXPONENT * beyond**tuning.BEYOND_EXPONENT)
    assert best is not None
    column = grid.column(max(peak_bytes, grid.size_bytes(0)))
    is_whole = all(segment.heights is None for segment in best.allocation.segments)
    if is_whole and best.capacity >= grid.capacities[column]:
        return best
    if grid.costs[0, column] * tuning.SLOWER_THAN_WHOLE < best.cost:
        whole = grid.trial(0, int(grid.capacities[column]))
        return whole if whole.cost * tuning.SLOWER_THAN_WHOLE < best.cost else best
    return best


def quickest_within(grid: Grid[Model], capacity: int) -> Trial[Model] | None:
    """For SRAM that is there anyway. Unlike the front's, this answer may be slower in more."""
    is_last = np.arange(len(grid.capacities)) == grid.column(capacity)
    return _cheapest(grid, np.where(is_last, 1, math.inf))


def _cheapest(grid: Grid[Model], factors: Array) -> Trial[Model] | None:
    """The least cost * factor, with a factor for each column. Tries the best estimates first."""
    scores = grid.costs * factors
    best, best_score, trials = None, math.inf, 0
    for _ in range(len(scores) + tuning.SPEED_TRIALS):
        row, column = map(int, np.unravel_index(scores.argmin(), scores.shape))
        capacity, promised = int(grid.capacities[column]), scores[row, column]
        if trials == tuning.SPEED_TRIALS or promised >= tuning.WORTH_A_SPEED_TRIAL * best_score:
            break
        if (size_bytes := grid.size_bytes(row)) > capacity:
            scores[row, grid.capacities < size_bytes] = math.inf
            continue
        trial, trials = grid.trial(row, capacity), trials + 1
        score = trial.cost * factors[column]
        if score < best_score:
            best, best_score = trial, score
        # What the estimate missed here, it is likely to miss in all that are about this size.
        nearby = grid.capacities <= capacity * tuning.NEARBY_GROWTH
        scores[:, nearby] *= max(score / promised, 1) ** tuning.SHARED_ERROR
        scores[row, nearby] = np.maximum(scores[row, nearby], score)
    return best
