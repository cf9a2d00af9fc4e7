"""Turns a request, for speed or for size within a budget, into schedules."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence

from npuc.backend import Candidate, Context, Request
from npuc.ir import Function
from npuc_ethosu.arch.u55.hardware import ALIGNMENT, round_up
from npuc_ethosu.scheduler.cascade.allocation import make_draft
from npuc_ethosu.scheduler.cascade.search import Explorer, Point, Style, Trial
from npuc_ethosu.scheduler.cascade.stripe_heights import POWERS_OF_TWO, TRIPLES
from npuc_ethosu.scheduler.finish import finish
from npuc_ethosu.scheduler.variants import Variant, Variants
from npuc_ethosu.scheduler.weights.prefetch import Staging

_FOR_SPEED = Style(
    padding_price=0.01,
    striped_share=0.3,
    heights=[POWERS_OF_TWO],
    prices=8,
    rungs=10,
    effort=30_000,
)
_FOR_TIGHT_SPEED = _FOR_SPEED._replace(
    padding_price=0.3, heights=[POWERS_OF_TWO, TRIPLES], prices=11
)
_FOR_SIZE = _FOR_TIGHT_SPEED._replace(striped_share=0.0, rungs=48, effort=100_000)

# With no budget, speed minimises cycles * bytes ** this: twice the SRAM must save 2% of the cycles.
_SPEED_EXPONENT = 0.03
_NEGLIGIBLE_SHARE = 1 / 8  # of what whole layers need; less SRAM than that earns nothing more
_SPEED_TRIALS = 3
# Past what whole layers need, SRAM may go to weights that are read again, as an LSTM's are.
_REREAD_EXPONENT = 0.3  # twice the SRAM must save 19% of the cycles
_REREAD_ROOM = 1.25  # for the gaps between them
# Or to margins that let the next layer's weights load, while 1% of SRAM saves 2% of the cycles.
_MARGIN, _MARGIN_EXPONENT = 0.02, 2.0

# Size minimises bytes * cycles ** this: 1% less SRAM may cost up to 10% more cycles.
_SIZE_EXPONENT = 0.1
_CACHE_EXPONENT = 1.0  # a cache buys only speed, so 1% less of it may cost only 1% more
_SIZE_TRIALS = 12
_WORTH_A_TRIAL = 0.99  # the most that a forecast may be of the best so far


def candidates(region: Function, request: Request, context: Context) -> Iterator[Candidate]:
    """The schedule that best meets the request, then ever smaller ones down to the smallest."""
    variants, has_cache = Variants(region, request, context), bool(context.target.layout.cache)
    budget = request.free_bytes.get(context.target.layout.cache or context.target.layout.arena)
    floor, slowdown = request.floor_bytes, context.options.max_slowdown
    asked = Variant.LEAN if request.goal == "size" else Variant.QUICK
    if not variants.problem(asked).stages:
        idle = variants.pricer(asked)
        yield finish(Staging(idle, make_draft(idle.problem, [], idle.problem.storages, 0), 0))
        return
    # Beside a slower arena any budget can be met, so there no schedule is too slow to offer.
    offer_slowdown = math.inf if has_cache else slowdown
    if request.goal == "speed":
        yield from map(finish, _quickest_first(variants, budget, floor, offer_slowdown))
    tried = Variant.LEAN, Variant.QUICK, *variants.small[1:]
    explorers = [Explorer(variants.pricer(variant), _FOR_SIZE, None) for variant in tried]
    limit = slowdown * max(explorer.plain_cycles for explorer in explorers[:2])
    smallest = _smallest(explorers, limit, _CACHE_EXPONENT if has_cache else _SIZE_EXPONENT)
    least = smallest.capacity
    wanted = max(floor, least) if budget is None else min(max(floor, least), budget)
    if request.goal == "size" and (wanted > least or (wanted < least and has_cache)):
        for staging in _quickest_first(variants, wanted, floor, offer_slowdown):
            if staging.capacity <= least < wanted:
                break
            yield finish(staging)
    yield finish(smallest)


def _quickest_first(
    variants: Variants, budget: int | None, floor: int, slowdown: float
) -> Iterator[Staging]:
    """The quickest schedule within a budget, then within ever smaller ones."""
    explorers = [Explorer(variants.pricer(Variant.QUICK), _FOR_SPEED, budget)]
    if budget is not None and budget < explorers[0].plain_bytes:
        # Operators that are lowered for size leave more ways to meet a tight budget.
        explorers += [
            Explorer(variants.pricer(v), _FOR_TIGHT_SPEED, budget) for v in variants.small
        ]
    limit = slowdown * max(explorer.plain_cycles for explorer in explorers[:2])
    offers = [_descend(explorer, budget, floor, limit) for explorer in explorers]
    if budget is not None and budget >= explorers[0].plain_bytes:
        # Loads are chosen greedily, so ample room can give a slower schedule than the default.
        offers.insert(0, iter([_unbudgeted(explorers[0], floor, limit)]))
    for _, staging in heapq.merge(*offers, key=lambda trial: trial.cost):
        if budget is None or staging.capacity <= budget:
            yield staging
            budget = _next_budget(staging.capacity)


def _next_budget(capacity: int) -> int:
    return capacity - round_up(capacity // 32 + 1, ALIGNMENT)


def _descend(explorer: Explorer, budget: int | None, floor: int, limit: float) -> Iterator[Trial]:
    if budget is None:
        first = _unbudgeted(explorer, floor, limit)
        yield first
        budget = _next_budget(first.staging.capacity)
    budget -= budget % ALIGNMENT
    aim = ample = round_up(explorer.ample_bytes, ALIGNMENT)
    while (aim := min(aim, budget)) >= 0:
        points = [p for p in explorer.points(aim) if p.budget <= aim and p.cost <= limit]
        if not points:
            return
        if trial := _quickest(explorer, points, min(budget, ample), budget):
            yield trial
            budget = _next_budget(trial.staging.capacity)
        aim = _next_budget(aim)


def _unbudgeted(explorer: Explorer, floor: int, limit: float) -> Trial:
    """The quickest schedule whose SRAM pays for itself."""
    most = round_up(max(explorer.plain_bytes, floor), ALIGNMENT)
    points = explorer.points(min(most, round_up(explorer.ample_bytes, ALIGNMENT)))
    points = [point for point in points if point.cost <= limit] or points
    free = max(floor, explorer.plain_bytes * _NEGLIGIBLE_SHARE, 1)
    best = min(points, key=lambda p: p.cost * max(p.budget, free) ** _SPEED_EXPONENT)
    capacity = round_up(best.budget, ALIGNMENT)
    points = [point for point in points if point.budget <= capacity]
    # If every plan has gaps that take it past `most`, that is no reason to take a slower one.
    trial = _quickest(explorer, points, capacity, most)
    trial = trial or _quickest(explorer, points, capacity, math.inf)
    assert trial is not None
    reread_bytes = explorer.pricer.reread_bytes * _REREAD_ROOM
    trial = _widened(explorer, trial, reread_bytes, _REREAD_EXPONENT) or trial
    while wider := _widened(explorer, trial, trial.staging.capacity * _MARGIN, _MARGIN_EXPONENT):
        trial = wider
    return trial


def _widened(explorer: Explorer, trial: Trial, extra_bytes: float, exponent: float) -> Trial | None:
    """The same cut with more room for weights, if that lowers cycles * bytes ** exponent."""
    if extra_bytes < ALIGNMENT:
        return None
    capacity = trial.staging.capacity
    wider = explorer.trial(trial.staging.draft, capacity + round_up(int(extra_bytes), ALIGNMENT))
    growth = wider.staging.capacity / max(capacity, 1)
    return wider if wider.cost * growth**exponent < trial.cost else None


def _quickest(
    explorer: Explorer, points: list[Point], capacity: int, budget: float
) -> Trial | None:
    """Try the most promising cuts. One that needs less leaves more room to load weights into."""
    cuts = {point.cut: point for point in points}.values()
    forecasts = [explorer.point(point.segments, point.menu, capacity) for point in cuts]
    best = None
    for point in sorted(forecasts, key=lambda point: point.cost)[:_SPEED_TRIALS]:
        if best and point.cost > _WORTH_A_TRIAL * best.cost:
            break
        draft = explorer.draft(point)
        if draft.planned_bytes <= budget:
            trial = explorer.trial(draft, max(capacity, draft.planned_bytes))
            best = trial if best is None or trial.cost < best.cost else best
    return best


def _smallest(explorers: Sequence[Explorer], limit: float, exponent: float) -> Staging:
    """The least SRAM within the limit on cycles. Each trial corrects the forecasts for the next."""

    def score(size_bytes: float, cost: float) -> tuple[float, float]:
        return max(cost, limit), max(size_bytes, 1) * cost**exponent

    best, best_score, tried = None, (math.inf, math.inf), set()
    for explorer in explorers:
        for _ in range(_SIZE_TRIALS):
            points = [p for p in explorer.points(explorer.plain_bytes) if p.cut not in tried]
            point = min(points, key=lambda p: score(p.budget, p.cost), default=None)
            if point is None or score(point.budget / _WORTH_A_TRIAL, point.cost) >= best_score:
                break
            tried.add(point.cut)
            draft = explorer.draft(point)
            meant = round_up(point.budget, ALIGNMENT)
            for capacity in sorted({draft.planned_bytes, max(draft.planned_bytes, meant)}):
                cost, staging = explorer.trial(draft, capacity)
                if score(capacity, cost) < best_score:
                    best, best_score = staging, score(capacity, cost)
    assert best is not None
    return best
