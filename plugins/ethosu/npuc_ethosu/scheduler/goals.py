"""Turns a request, for speed or for size within a budget, into schedules."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator

from npuc.backend import Candidate, Context, Request
from npuc.ir import Function
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import allocate
from npuc_ethosu.scheduler.cascade.search import Trial
from npuc_ethosu.scheduler.cascade.size import smallest
from npuc_ethosu.scheduler.cascade.speed import next_budget, quickest_first, unbudgeted
from npuc_ethosu.scheduler.finish import finish
from npuc_ethosu.scheduler.npu_costs import NpuCosts
from npuc_ethosu.scheduler.variants import Variant, Variants


def candidates(region: Function, request: Request, context: Context) -> Iterator[Candidate]:
    """The schedule that best meets the request, then ever smaller ones down to the smallest."""
    variants, has_cache = Variants(region, request, context), bool(context.target.layout.cache)
    budget = request.free_bytes.get(context.target.layout.cache or context.target.layout.arena)
    floor, slowdown = request.floor_bytes, context.options.max_slowdown
    asked = variants.costs(Variant.FOR_SIZE if request.goal == "size" else Variant.FOR_SPEED)
    if not asked.problem.stages:
        yield finish(Trial(0, 0, 0, allocate(asked.problem, (), asked.problem.storages, 0), asked))
        return
    # Beside a slower arena any budget can be met, so there no schedule is too slow to offer.
    offer_slowdown = math.inf if has_cache else slowdown
    if request.goal == "speed":
        yield from map(finish, _for_speed(variants, budget, floor, offer_slowdown))
    small = _for_size(variants, slowdown, has_cache)
    least = small.capacity
    wanted = max(floor, least) if budget is None else min(max(floor, least), budget)
    if request.goal == "size" and (wanted > least or (wanted < least and has_cache)):
        for trial in _for_speed(variants, wanted, floor, offer_slowdown):
            if trial.capacity <= least < wanted:
                break
            yield finish(trial)
    yield finish(small)


def _for_size(variants: Variants, slowdown: float, has_cache: bool) -> Trial[NpuCosts]:
    tried = Variant.FOR_SIZE, Variant.FOR_SPEED, *variants.for_size[1:]
    searches = [variants.search(variant, tuning.FOR_SIZE, None) for variant in tried]
    limit = slowdown * max(search.baseline.cycles for search in searches[:2])
    return smallest(searches, limit, tuning.CACHE_EXPONENT if has_cache else tuning.SIZE_EXPONENT)


def _for_speed(
    variants: Variants, budget: int | None, floor: int, slowdown: float
) -> Iterator[Trial[NpuCosts]]:
    """The quickest schedule of any variant within a budget, then within ever smaller ones."""
    first = variants.search(Variant.FOR_SPEED, tuning.FOR_SPEED, budget)
    searches = [first]
    if budget is not None and budget < first.baseline.peak_bytes:
        # Operators that are lowered for size leave more ways to meet a tight budget.
        searches += [variants.search(v, tuning.FOR_TIGHT_BUDGET, budget) for v in variants.for_size]
    limit = slowdown * max(search.baseline.cycles for search in searches[:2])
    offers = [quickest_first(search, budget, floor, limit) for search in searches]
    if budget is not None and budget >= first.baseline.peak_bytes:
        # Loads are chosen greedily, so ample room can give a slower schedule than the default.
        offers.insert(0, iter([unbudgeted(first, floor, limit)]))
    for trial in heapq.merge(*offers, key=lambda trial: trial.cost):
        if budget is None or trial.capacity <= budget:
            yield trial
            budget = next_budget(trial.capacity)
