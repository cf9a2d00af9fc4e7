"""Turns a request, for speed or for size within a budget, into schedules."""

from __future__ import annotations

import math
from collections.abc import Iterator

from npuc.backend import Candidate, Context, Request
from npuc.ir import Function
from npuc_ethosu.hardware import ALIGNMENT, accelerator, round_up
from npuc_ethosu.lower import lower
from npuc_ethosu.scheduler.draft import make_draft
from npuc_ethosu.scheduler.explorer import Explorer, Point, Style, Trial
from npuc_ethosu.scheduler.finish import finish
from npuc_ethosu.scheduler.forms import choose_forms
from npuc_ethosu.scheduler.pricing import Pricer
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.staging import Staging

_FOR_SPEED = Style(padding_price=0.01, striped_share=0.3, rungs=10, planning_effort=30_000)
_FOR_SIZE = Style(padding_price=0.3, striped_share=0.0, rungs=64, planning_effort=300_000)

# Speed minimises cycles * bytes ** this. With no budget, twice the SRAM must save 2% of the cycles;
# within a budget it only breaks ties.
_UNBUDGETED_EXPONENT = 0.03
_BUDGETED_EXPONENT = 0.001
_NEGLIGIBLE_SHARE = 1 / 8  # of what whole layers need; less SRAM than that earns nothing more
_SPEED_TRIALS = 3
_SIZE_TOLERANCE = 1.02  # schedules this close to the smallest count as equally small
_SIZE_TRIALS = 6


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
        return Pricer(Problem(formed, region.params, staying, target), target, npu, encodings)

    first = pricer(for_size=request.goal == "size")
    if not first.problem.stages:
        yield finish(Staging(first, make_draft(first.problem, [], first.problem.storages, 0), 0))
        return
    # Beside a slower arena any budget can be met, so there no schedule is too slow to offer.
    slowdown = math.inf if target.layout.cache else context.options.max_slowdown
    if request.goal == "speed":
        quick = Explorer(first, _FOR_SPEED, budget)
        for _, staging in _quickest_first(quick, budget, floor, slowdown):
            yield finish(staging)
            budget = _next_budget(staging.capacity)
    small = Explorer(first if request.goal == "size" else pricer(for_size=True), _FOR_SIZE, None)
    smallest = _smallest(small, context.options.max_slowdown)
    least = smallest.staging.capacity
    if request.goal == "size":
        wanted = max(floor, least)
        budget = wanted if budget is None else min(budget, wanted)
    if budget != least:
        for _, staging in _quickest_first(small, budget, floor, slowdown):
            if staging.capacity <= least and not target.layout.cache:
                break
            yield finish(staging)
    yield finish(smallest.staging)


def _next_budget(capacity: int) -> int:
    return capacity - max(capacity // 32, ALIGNMENT)


def _cost_limit(explorer: Explorer, slowdown: float) -> float:
    return slowdown * min(point.cost for point in explorer.points(explorer.plain_bytes, rungs=2))


def _quickest_first(
    explorer: Explorer, budget: int | None, floor: int, slowdown: float
) -> Iterator[Trial]:
    """The quickest schedule within a budget, then within ever smaller ones."""
    exponent = _UNBUDGETED_EXPONENT if budget is None else _BUDGETED_EXPONENT
    limit = math.inf if budget is None else _cost_limit(explorer, slowdown)
    if budget is None:
        budget = max(explorer.plain_bytes, floor)
    budget = aim = min(budget, explorer.ample_bytes) // ALIGNMENT * ALIGNMENT
    free = max(floor, explorer.plain_bytes * _NEGLIGIBLE_SHARE, 1)
    while aim >= 0:
        points = [p for p in explorer.points(aim) if p.budget <= aim and p.cost <= limit]
        if not points:
            return
        point = min(points, key=lambda p: p.cost * max(p.budget, free) ** exponent)
        capacity = budget if point.budget == aim else round_up(point.budget, ALIGNMENT)
        trial = _quickest(
            explorer, [p for p in points if p.budget <= point.budget], capacity, budget
        )
        if trial is None:
            aim = _next_budget(point.budget)
            continue
        yield trial
        budget = aim = _next_budget(trial.staging.capacity) // ALIGNMENT * ALIGNMENT
        exponent, limit = _BUDGETED_EXPONENT, _cost_limit(explorer, slowdown)


def _quickest(explorer: Explorer, points: list[Point], capacity: int, budget: int) -> Trial | None:
    """Try the most promising cuts. One that needs less leaves more room to load weights into."""
    cuts = {point.cut: point for point in points}.values()
    forecasts = [explorer.point(point.segments, point.storages, capacity) for point in cuts]
    best = None
    for point in sorted(forecasts, key=lambda point: point.cost)[:_SPEED_TRIALS]:
        if best and point.cost > 0.99 * best.cost:
            break
        draft = explorer.draft(point)
        if draft.planned_bytes <= budget:
            trial = explorer.trial(draft, max(capacity, draft.planned_bytes))
            best = trial if best is None or trial.cost < best.cost else best
    return best


def _smallest(explorer: Explorer, slowdown: float) -> Trial:
    """The least SRAM at no more than `slowdown` times the cycles, and the quickest way to it."""
    limit = _cost_limit(explorer, slowdown)
    cuts: dict[object, Point] = {}
    for point in explorer.points(explorer.plain_bytes):
        if point.cost <= limit and len(cuts) < _SIZE_TRIALS:
            cuts.setdefault(point.cut, point)
    drafts = []
    for point in cuts.values():
        if drafts and point.budget > min(capacity for capacity, _ in drafts) * 1.1:
            break
        draft = explorer.draft(point)
        with_weights = max(
            live + segment.weight_bytes
            for live, segment in zip(draft.live_bytes, draft.segments, strict=True)
        )
        drafts.append((max(draft.planned_bytes, round_up(with_weights, ALIGNMENT)), draft))
    small_enough = min(capacity for capacity, _ in drafts) * _SIZE_TOLERANCE
    trials = (explorer.trial(draft, size) for size, draft in drafts if size <= small_enough)
    return min(trials, key=lambda trial: trial.cost)
