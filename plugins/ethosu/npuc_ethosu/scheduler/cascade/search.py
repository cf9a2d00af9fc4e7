"""Explores one region's trade between SRAM and cycles."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler.cascade.allocation import Draft, make_draft
from npuc_ethosu.scheduler.cascade.cost_table import Menu, Segment
from npuc_ethosu.scheduler.cascade.pareto import Frontier
from npuc_ethosu.scheduler.cascade.stripe_heights import make_profiles
from npuc_ethosu.scheduler.layouts import choose_layouts
from npuc_ethosu.scheduler.pricing import COMMAND_BYTES, Pricer
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage
from npuc_ethosu.scheduler.weights.estimate import forecast
from npuc_ethosu.scheduler.weights.prefetch import Staging

_FLASH_WEIGHT = 0.4  # 1% more flash for commands counts as this many per cent more cycles
_FILE_OVERHEAD_BYTES = 4096
_PACKING_LOSS = 1.01  # that a plan may add to the bytes alive before other cuts are sought
_PRICE_STEP = 2.5
_LOWEST_PRICE = _PRICE_STEP**-4  # of a byte of SRAM, as a share of the model's cycles for each byte
_SPILL_STEP = 3  # the ratio between the sizes tried as the largest tensor that stays in the cache


class Style(NamedTuple):
    """How hard to look.

    `padding_price` is what a byte of brick padding costs, as a share of the model's cycles for each
    byte. Stages with less than `striped_share` of the SRAM alive are only ever run whole.
    `heights` are families of stripe heights, chosen at so many `prices` of a byte. `rungs` are the
    budgets tried, and `effort` is the planner's.
    """

    padding_price: float
    striped_share: float
    heights: Sequence[Sequence[int]]
    prices: int
    rungs: int
    effort: int


class Point(NamedTuple):
    """A cut of the stages, the SRAM it is meant for, and its forecast cost there, in cycles."""

    budget: int
    cost: float
    segments: Sequence[Segment]
    menu: Menu

    @property
    def cut(self) -> Hashable:
        return self.menu, *(segment[:3] for segment in self.segments)


class Trial(NamedTuple):
    """A cut that has been played through with real addresses, and what it cost."""

    cost: float
    staging: Staging


class Explorer:
    """`plain_bytes` and `plain_cycles` are what running one whole layer after another would take.

    The former has room for one layer's weights, and the latter reads them all in place.
    """

    def __init__(self, pricer: Pricer, style: Style, budget: int | None) -> None:
        self.pricer, self._style = pricer, style
        problem = pricer.problem
        bricked = list(problem.storages)
        for number in problem.brickable:
            bricked[number] = bricked[number]._replace(bricks=True)
        alive = _alive(problem, bricked)
        fullest = alive == alive.max()
        self.plain_bytes = int(alive.max() + max(np.array(pricer.load_bytes)[fullest]))
        self.ample_bytes = int(alive.max() + sum(pricer.load_bytes))
        cycles = sum(pricer.price(n, bricked)[1].cycles for n in range(len(problem.stages)))
        cycles_per_byte = cycles / max(alive.max(), 1)
        choose_layouts(pricer, style.padding_price * cycles_per_byte)
        stages = range(len(problem.stages))
        self.plain_cycles = sum(pricer.price(n, bricked, staged=False)[1].cycles for n in stages)
        flash_bytes = sum(pricer.load_bytes) + COMMAND_BYTES * len(problem.stages)
        share = COMMAND_BYTES / (flash_bytes + _FILE_OVERHEAD_BYTES)
        self._command_cycles = _FLASH_WEIGHT * share * cycles
        scale = self.plain_bytes if budget is None else min(budget, self.plain_bytes)
        wanted = alive > style.striped_share * scale
        prices = cycles_per_byte * _LOWEST_PRICE * _PRICE_STEP ** np.arange(style.prices)
        profiles = make_profiles(pricer, style.heights, wanted, prices, self._command_cycles)
        self._menus = [Menu(pricer, profiles, problem.storages)]
        if problem.layout.cache and budget is not None:
            self._menus += [
                Menu(pricer, profiles, storages) for storages in _spills(problem, scale)
            ]

    def points(self, most_bytes: int, rungs: int | None = None) -> list[Point]:
        """The best cuts from the least SRAM up to `most_bytes`; the least alone if that is more."""
        found = []
        for menu in self._menus:
            frontier = Frontier(menu, most_bytes, rungs or self._style.rungs)
            for budget, rung in {int(b): rung for rung, b in enumerate(frontier.budgets)}.items():
                found.append(self.point(frontier.segments(rung), menu, budget))
        return sorted(found, key=lambda point: point[:2])

    def point(self, segments: Sequence[Segment], menu: Menu, budget: int) -> Point:
        cycles = forecast(self.pricer, segments, menu.storages, budget)
        return Point(budget, cycles + self._cost_of_stripes(segments), segments, menu)

    def draft(self, point: Point) -> Draft:
        """Give a cut's feature maps addresses, and tell its menu where it was too hopeful."""
        problem, menu = self.pricer.problem, point.menu
        draft = make_draft(problem, point.segments, menu.storages, self._style.effort)
        pairs = list(zip(point.segments, draft.live_bytes, strict=True))
        expected = max(point.budget, *(live + segment.weight_bytes for segment, live in pairs))
        fullest, highest = max(draft.live_bytes), max(draft.tops)
        for (segment, live), top in zip(pairs, draft.tops, strict=True):
            menu.correct(segment, live)
            # The fullest segment has the fewest alternatives, so its neighbours give way first.
            is_blamed = live < fullest or top == highest
            if top > expected * _PACKING_LOSS and segment.heights and is_blamed:
                menu.discourage(segment, top)
        return draft

    def trial(self, draft: Draft, capacity: int) -> Trial:
        staging = Staging(self.pricer, draft, capacity)
        return Trial(staging.cycles + self._cost_of_stripes(draft.segments), staging)

    def _cost_of_stripes(self, segments: Sequence[Segment]) -> float:
        stages = self.pricer.problem.stages
        return self._command_cycles * sum(
            (stages[index].iterations - 1) // height
            for segment in segments
            for index, height in enumerate(segment.heights or (), segment.first)
        )


def _alive(problem: Problem, storages: Sequence[Storage]) -> Array:
    """The bytes of the fast memory in use at each stage, if all are run whole."""
    change = np.zeros(len(problem.stages) + 2, np.int64)
    for number, life in enumerate(problem.lives):
        if problem.takes_room(number) and life.first <= life.last:
            change[max(life.first, 0)] += storages[number].size_bytes
            change[life.last + 1] -= storages[number].size_bytes
    alive = change.cumsum()[:-2]
    for index in range(len(alive)):
        reused = problem.overwritable(index, storages)
        if reused is not None and problem.takes_room(reused):
            alive[index] -= storages[reused].size_bytes
    return alive


def _spills(problem: Problem, cache_bytes: int) -> Iterator[list[Storage]]:
    """Ways to leave the larger tensors out of a cache, in the slower arena."""
    sizes = {n: s.size_bytes for n, s in enumerate(problem.storages) if problem.takes_room(n)}
    counts = {0}
    for most in [cache_bytes // _SPILL_STEP**n for n in range(4)] + [0]:
        spilled = {number for number, size_bytes in sizes.items() if size_bytes > most}
        if len(spilled) not in counts:
            counts.add(len(spilled))
            yield [
                storage._replace(memory=problem.layout.arena) if number in spilled else storage
                for number, storage in enumerate(problem.storages)
            ]
