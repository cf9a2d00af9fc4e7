"""Turns a request, for speed or for size within a budget, into schedules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from npuc.backend import Candidate, Context, Request
from npuc.ir import Function
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import allocate
from npuc_ethosu.scheduler.cascade.front import Front
from npuc_ethosu.scheduler.cascade.grid import Grid
from npuc_ethosu.scheduler.cascade.search import Search, Trial
from npuc_ethosu.scheduler.cascade.size import smallest
from npuc_ethosu.scheduler.cascade.speed import quickest_within, unbudgeted
from npuc_ethosu.scheduler.finish import finish
from npuc_ethosu.scheduler.npu_costs import NpuCosts
from npuc_ethosu.scheduler.variants import Variant, Variants


def candidates(
    region: Function,
    request: Request,
    context: Context,
    measure: Callable[[Candidate], int],
) -> Iterator[Candidate]:
    """The schedule that best meets the request, then ever smaller ones down to the smallest.

    `measure` gives the cycles of a candidate's command stream, by which rivals are judged.
    """
    variants, layout = Variants(region, request, context), context.target.layout
    budget = request.free_bytes.get(layout.cache or layout.arena)
    asked = variants.costs(Variant.FOR_SIZE if request.goal == "size" else Variant.FOR_SPEED)
    if not asked.problem.stages:
        yield finish(Trial(0, 0, 0, allocate(asked.problem, (), asked.problem.storages, 0), asked))
        return
    finished = cache(finish)
    goals = _Goals(variants, request, context, cache(lambda trial: measure(finished(trial))))
    first: Trial[NpuCosts] | None = goals.for_size if request.goal == "size" else None
    if budget is None:
        first = first or goals.for_speed
    elif first is None or first.capacity > budget:
        first = goals.within(budget) or goals.least
    while first:
        yield finished(first)
        first = goals.within(first.capacity - 1)


class _Goals:
    """The trials that serve each goal. None of them depends on a budget."""

    def __init__(
        self,
        variants: Variants,
        request: Request,
        context: Context,
        measure: Callable[[Trial[NpuCosts]], int],
    ) -> None:
        self._variants, self._floor, self._measure = variants, request.floor_bytes, measure
        self._slowdown: float = context.options.max_slowdown
        self._has_cache = bool(context.target.layout.cache)

    @cached_property
    def least(self) -> Trial[NpuCosts]:
        exponent = tuning.CACHE_EXPONENT if self._has_cache else tuning.SIZE_EXPONENT
        return smallest(self._size_searches, self._limit, exponent)

    @cached_property
    def for_size(self) -> Trial[NpuCosts]:
        """The least, or a quicker one in SRAM that the model needs anyway."""
        least = self.least
        if self._floor <= least.capacity:
            return least
        roomy = quickest_within(Grid(self._size_searches, [self._floor]), self._floor)
        return roomy if roomy and roomy.cost < least.cost else least

    @cached_property
    def for_speed(self) -> Trial[NpuCosts]:
        """The choice when there is no budget, or the one for size if that is quicker."""
        default, size_cycles = self._default
        if default.cycles * tuning.CLEAR_OF_SIZE < size_cycles:
            return default
        return min(self.for_size, default, key=self._measure)

    def within(self, budget: int) -> Trial[NpuCosts] | None:
        if budget < self.least.capacity and not self._has_cache:
            return None
        return self._front.within(budget)

    @cached_property
    def _front(self) -> Front[NpuCosts]:
        given = [self.least, self.for_size, self._default[0]]
        searches = [*self._speed_searches, *self._size_searches]
        if self._has_cache:
            # Beside a slower arena any budget can be met, so no schedule is too slow to offer.
            searches += self._size_searches[0].spilled()
            return Front(searches, given, self._measure, 0, math.inf)
        return Front(searches, given, self._measure, self.least.capacity, self._limit)

    @cached_property
    def _default(self) -> tuple[Trial[NpuCosts], float]:
        """With the estimated cycles in the SRAM that size would take."""
        first = self._speed_searches[0]
        peak_bytes, resident_bytes = first.baseline.peak_bytes, first.model.resident_bytes(0)
        grid = Grid(self._speed_searches, [peak_bytes, self._floor])
        size_cycles = grid.least_cycles[grid.column(max(self._floor, grid.least_bytes))]
        return unbudgeted(grid, peak_bytes, self._floor, resident_bytes), size_cycles

    @cached_property
    def _limit(self) -> float:
        """The highest cost that `max_slowdown` allows."""
        return self._slowdown * self._variants.baseline_cycles

    @cached_property
    def _speed_searches(self) -> Sequence[Search[NpuCosts]]:
        return [self._variants.search(v, tuning.FOR_SPEED) for v in self._variants.for_speed]

    @cached_property
    def _size_searches(self) -> Sequence[Search[NpuCosts]]:
        return [self._variants.search(v, tuning.FOR_SIZE) for v in self._variants.for_size]
