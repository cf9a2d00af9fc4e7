"""Turns a request, for speed or for size within a budget, into schedules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from npuc.backend import Candidate, Context, LateRefusalError, Request
from npuc.ir import Function
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import allocate
from npuc_ethosu.scheduler.cascade.front import Front, stops_above, stops_below
from npuc_ethosu.scheduler.cascade.grid import Grid, is_heavy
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
    key = region, request.preserved, request.streamed, request.weight_homes
    if key not in context.cache:
        variants = Variants(
            region, request.preserved, context, request.streamed, request.weight_homes
        )
        context.cache[key] = _Goals(variants, context, measure)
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
        self.for_size, self.for_speed = cache(self._for_size), cache(self._for_speed)
        self._speed_grid = cache(self._new_speed_grid)
        self._below, self._above = cache(self._front_below), cache(self._front_above)

    @cached_property
    def least(self) -> Trial[NpuCosts]:
        exponent = tuning.CACHE_EXPONENT if self._has_cache else tuning.SIZE_EXPONENT
        return smallest(self._size_searches, self._limit, exponent)

    def within(self, budget: int, floor: int) -> Trial[NpuCosts] | None:
        """The front has two parts, which meet at the choice for speed."""
        if budget >= self.for_speed(floor).capacity:
            return self._above(floor).within(budget)
        if budget < self.least.capacity and not self._has_cache:
            return None
        return self._below(floor).within(budget)

    def _for_size(self, floor: int) -> Trial[NpuCosts]:
        """The least, or a quicker one in the floor."""
        least = self.least
        if floor <= least.capacity:
            return least
        roomy = quickest_within(Grid(self._size_searches, [floor]), floor)
        return roomy if roomy and roomy.cost < least.cost else least

    def _for_speed(self, floor: int) -> Trial[NpuCosts]:
        """The choice when there is no budget, or the one for size if that is quicker.

        That search takes longer than all the rest, so it is left out where it has no chance.
        """
        grid, first = self._speed_grid(floor), self._speed_searches[0]
        best = unbudgeted(grid, first.baseline.peak_bytes, floor, first.model.resident_bytes(0))
        in_little_sram = grid.least_cycles[grid.column(max(floor, grid.least_bytes))]
        margin = tuning.SURE_MARGIN if self.variants.is_small else tuning.LIKELY_MARGIN
        if best.cycles < in_little_sram * margin:
            return best
        small = self.for_size(floor)
        if small.cycles > best.cycles * tuning.SIMULATION_ERROR:
            return best
        return min(small, best, key=self._measure)

    def _new_speed_grid(self, floor: int) -> Grid[NpuCosts]:
        return Grid(self._speed_searches, [self._speed_searches[0].baseline.peak_bytes, floor])

    def _front_above(self, floor: int) -> Front[NpuCosts]:
        grid, anchor = self._speed_grid(floor), self.for_speed(floor)
        return Front(grid, stops_above(grid, anchor), [anchor], self._measure)

    def _front_below(self, floor: int) -> Front[NpuCosts]:
        anchor, given = self.for_speed(floor), [self.least, self.for_size(floor)]
        searches = [*self._speed_searches, *self._size_searches]
        least_bytes, limit = self.least.capacity, self._limit
        if self._has_cache:
            # Beside a slower arena any budget can be met, so no schedule is too slow to offer.
            searches += self._size_searches[0].spilled()
            least_bytes, limit = 0, math.inf
        rungs = tuning.ROUND_CAPACITIES if self._has_cache or is_heavy(searches[0]) else ()
        grid = Grid(searches, [anchor.capacity, *(n for n in rungs if n < anchor.capacity)])
        stops = stops_below(grid, least_bytes, anchor, self._measure(anchor))
        return Front(grid, stops, given, self._measure, limit)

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
