"""Turns a request, for speed or for size within a budget, into schedules."""

from __future__ import annotations

import math
from collections.abc import Iterator

from npuc.backend import Candidate, Context, Request
from npuc.ir import Function
from npuc.memory.planner import plan
from npuc_ethosu.hardware import ALIGNMENT, accelerator, round_up
from npuc_ethosu.lower import lower
from npuc_ethosu.scheduler.explorer import Explorer, Point, Style
from npuc_ethosu.scheduler.finish import Draft, finish
from npuc_ethosu.scheduler.forms import choose_forms
from npuc_ethosu.scheduler.pricing import Pricer
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.unroll import unroll

_FOR_SPEED = Style(padding_price=0.01, striped_share=0.3, rungs=10, planning_effort=30_000)
_FOR_SIZE = Style(padding_price=0.3, striped_share=0.0, rungs=64, planning_effort=300_000)

# Speed minimises cycles * bytes ** this. With no budget, twice the SRAM must save 4% of the cycles;
# within a budget it only breaks ties.
_UNBUDGETED_EXPONENT = 0.06
_BUDGETED_EXPONENT = 0.001
_SIZE_TOLERANCE = 1.02  # schedules this close to the smallest count as equally small
_SIZE_DRAFTS = 6

_Choice = tuple[Draft, int]  # and the bytes of fast memory that it may use


def candidates(region: Function, request: Request, context: Context) -> Iterator[Candidate]:
    """The schedule that best meets the request, then ever smaller ones down to the smallest."""
    npu, target = accelerator(context.options.accelerator), context.target
    encodings = context.cache.setdefault("encoded weights", {})
    budget = request.free_bytes.get(target.layout.cache or target.layout.arena)
    budget = None if budget is None else max(budget, 0)
    floor = request.floor_bytes

    def pricer(for_size: bool) -> Pricer:
        staying = {*region.results, *request.preserved}
        formed = choose_forms(lower(region, npu, frugal=for_size), target, npu, for_size)
        return Pricer(Problem(formed, region.params, staying, target), target, npu)

    first = pricer(for_size=request.goal == "size")
    if not first.problem.stages:
        unrolled = unroll(first.problem, [], first.problem.storages)
        yield finish(first, Draft([], unrolled, plan(unrolled.buffers), []), 0, encodings)
        return
    # Beside a slower arena any budget can be met, so there no schedule is too slow to offer.
    slowdown = math.inf if target.layout.cache else context.options.max_slowdown
    if request.goal == "speed":
        quick = Explorer(first, _FOR_SPEED, budget)
        for draft, capacity in _quickest_first(quick, budget, floor, slowdown):
            yield finish(quick.pricer, draft, capacity, encodings)
            budget = _next_budget(capacity)
    small = Explorer(first if request.goal == "size" else pricer(for_size=True), _FOR_SIZE, None)
    smallest, least = _smallest(small, context.options.max_slowdown)
    if request.goal == "size":
        wanted = max(floor, least)
        budget = wanted if budget is None else min(budget, wanted)
    if budget != least:
        for draft, capacity in _quickest_first(small, budget, floor, slowdown):
            if capacity <= least and not target.layout.cache:
                break
            yield finish(small.pricer, draft, capacity, encodings)
    yield finish(small.pricer, smallest, least, encodings)


def _next_budget(capacity: int) -> int:
    return capacity - max(capacity // 32, ALIGNMENT)


def _cost_limit(explorer: Explorer, slowdown: float) -> float:
    return slowdown * min(point.cost for point in explorer.points(explorer.plain_bytes, rungs=2))


def _quickest_first(
    explorer: Explorer, budget: int | None, floor: int, slowdown: float
) -> Iterator[_Choice]:
    """The quickest schedule within a budget, then within ever smaller ones."""
    exponent = _UNBUDGETED_EXPONENT if budget is None else _BUDGETED_EXPONENT
    limit = math.inf if budget is None else _cost_limit(explorer, slowdown)
    if budget is None:
        budget = max(explorer.plain_bytes, floor)
    budget = aim = min(budget, explorer.ample_bytes)
    while aim >= 0:
        points = [p for p in explorer.points(aim) if p.budget <= aim and p.cost <= limit]
        if not points:
            return
        point = min(points, key=lambda p: p.cost * max(p.budget, floor, 1) ** exponent)
        # A cut that needs less leaves more room to load weights into.
        point = min(
            (explorer.within(p, point.budget) for p in points if p.budget <= point.budget),
            key=lambda p: p.cost,
        )
        draft = explorer.draft(point, enough_bytes=0)
        planned = _planned_bytes(explorer, draft)
        if planned > budget:
            aim = min(point.budget * budget // planned, _next_budget(point.budget))
            continue
        capacity = max(planned, point.budget if point.budget < aim else budget)
        yield draft, capacity
        budget = aim = _next_budget(capacity)
        exponent, limit = _BUDGETED_EXPONENT, _cost_limit(explorer, slowdown)


def _planned_bytes(explorer: Explorer, draft: Draft) -> int:
    return draft.plan.sizes.get(explorer.pricer.problem.fast, 0)


def _smallest(explorer: Explorer, slowdown: float) -> _Choice:
    """The least SRAM at no more than `slowdown` times the cycles, and the quickest way to it."""
    limit = _cost_limit(explorer, slowdown)
    cuts: dict[object, Point] = {}
    for point in explorer.points(explorer.plain_bytes):
        if point.cost <= limit and len(cuts) < _SIZE_DRAFTS:
            cuts.setdefault(tuple(segment[:3] for segment in point.segments), point)
    choices: list[tuple[int, float, Draft]] = []
    for point in cuts.values():
        if choices and point.budget > min(choices)[0] * 1.1:
            break
        draft = explorer.draft(point, enough_bytes=0)
        with_weights = max(
            live + segment.weight_bytes
            for live, segment in zip(draft.live_bytes, draft.segments, strict=True)
        )
        capacity = max(_planned_bytes(explorer, draft), round_up(with_weights, ALIGNMENT))
        cost = explorer.cost(draft.segments, draft.unrolled.storages, draft.rooms(capacity))
        choices.append((capacity, cost + len(choices) * 1e-6, draft))
    small_enough = min(choices)[0] * _SIZE_TOLERANCE
    capacity, _, draft = min((c for c in choices if c[0] <= small_enough), key=lambda c: c[1])
    return draft, capacity
