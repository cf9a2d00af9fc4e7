"""Turns a request, for speed or for size within a budget, into schedules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from npuc.backend import Candidate, Context, LateRefusalError, Request
from npuc.ir import Function
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import allocate
from npuc_ethosu.scheduler.cascade.front import Front
from npuc_ethosu.scheduler.cascade.grid import Grid
from npuc_ethosu.scheduler.cascade.search import Search, Trial
from npuc_ethosu.scheduler.cascade.size import smallest
from npuc_ethosu.scheduler.cascade.speed import quickest_within, unbudgeted
from npuc_ethosu.scheduler.crowding import crowding_operators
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
    key = region, request.preserved
    if key not in context.cache:
        context.cache[key] = _Goals(Variants(region, request.preserved, context), context, measure)
    goals: _Goals = context.cache[key]
    asked = goals.variants.costs(Variant.FOR_SIZE if request.goal == "size" else Variant.FOR_SPEED)
    if not asked.problem.stages:
        yield finish(Trial(0, 0, 0, allocate(asked.problem, (), asked.problem.storages, 0), asked))
        return
    budget, floor = request.free_bytes.get(asked.problem.fast), request.floor_bytes
    offer = goals.for_size(floor) if request.goal == "size" else None
    if budget is None:
        offer = offer or goals.for_speed(floor)
    elif offer is None or offer.capacity > budget:
        offer = goals.within(budget, floor) or goals.least
        if offer.capacity > budget and (
            refusals := crowding_operators(region, request.preserved, offer, budget)
        ):
            raise LateRefusalError(*refusals)
    while offer:
        yield goals.finished(offer)
        offer = goals.within(offer.capacity - 1, floor)


class _Goals:
    """The trials that serve each goal, kept for when the host asks about the region again.

    None of them depends on a budget. A `floor` is SRAM that the model needs elsewhere anyway.
    """

    def __init__(
        self, variants: Variants, context: Context, measure: Callable[[Candidate], int]
    ) -> None:
        self.variants = variants
        self._slowdown: float = context.options.max_slowdown
        self._has_cache = bool(context.target.layout.cache)
        self.finished = cache(finish)
        self._measure = cache(lambda trial: measure(self.finished(trial)))
        self.for_size, self._default = cache(self._least_or_floor), cache(self._unbudgeted)
        self._front = cache(self._new_front)

    @cached_property
    def least(self) -> Trial[NpuCosts]:
        exponent = tuning.CACHE_EXPONENT if self._has_cache else tuning.SIZE_EXPONENT
        return smallest(self._size_searches, self._limit, exponent)

    def for_speed(self, floor: int) -> Trial[NpuCosts]:
        """The choice when there is no budget, or the one for size if that is quicker.

        That search takes longer than all the rest, so it is left out where it has no chance.
        """
        default, size_cycles = self._default(floor)
        margin = tuning.SURE_MARGIN if self.variants.is_small else tuning.LIKELY_MARGIN
        if default.cycles < size_cycles * margin:
            return default
        return min(self.for_size(floor), default, key=self._measure)

    def within(self, budget: int, floor: int) -> Trial[NpuCosts] | None:
        if budget < self.least.capacity and not self._has_cache:
            return None
        return self._front(floor).within(budget)

    def _least_or_floor(self, floor: int) -> Trial[NpuCosts]:
        least = self.least
        if floor <= least.capacity:
            return least
        roomy = quickest_within(Grid(self._size_searches, [floor]), floor)
        return roomy if roomy and roomy.cost < least.cost else least

    def _unbudgeted(self, floor: int) -> tuple[Trial[NpuCosts], float]:
        """With the estimated cycles in the least SRAM that the search for speed looks at."""
        first = self._speed_searches[0]
        peak_bytes, resident_bytes = first.baseline.peak_bytes, first.model.resident_bytes(0)
        grid = Grid(self._speed_searches, [peak_bytes, floor])
        size_cycles = grid.least_cycles[grid.column(max(floor, grid.least_bytes))]
        return unbudgeted(grid, peak_bytes, floor, resident_bytes), size_cycles

    def _new_front(self, floor: int) -> Front[NpuCosts]:
        given = [self.least, self.for_size(floor), self._default(floor)[0]]
        searches = [*self._speed_searches, *self._size_searches]
        if self._has_cache:
            # Beside a slower arena any budget can be met, so no schedule is too slow to offer.
            searches += self._size_searches[0].spilled()
            return Front(searches, given, self._measure, 0, math.inf)
        return Front(searches, given, self._measure, self.least.capacity, self._limit)

    @cached_property
    def _limit(self) -> float:
        """The highest cost that `max_slowdown` allows."""
        return self._slowdown * self.variants.baseline_cycles

    @cached_property
    def _speed_searches(self) -> Sequence[Search[NpuCosts]]:
        return [self.variants.search(v, tuning.FOR_SPEED) for v in self.variants.for_speed]

    @cached_property
    def _size_searches(self) -> Sequence[Search[NpuCosts]]:
        return [self.variants.search(v, tuning.FOR_SIZE) for v in self.variants.for_size]
