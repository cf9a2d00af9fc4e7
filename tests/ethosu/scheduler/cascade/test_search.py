"""The search's steps, against a toy cost model that knows no NPU, and against the real one."""

import math
import random

import numpy as np
import pytest

import npuc
from npuc.backend import Context
from npuc.target import load_target
from npuc_ethosu.options import Options
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.baseline import measure_baseline
from npuc_ethosu.scheduler.cascade.cost_model import WeightCost
from npuc_ethosu.scheduler.cascade.cost_table import CostTable
from npuc_ethosu.scheduler.cascade.front import Front, stops_above, stops_below
from npuc_ethosu.scheduler.cascade.grid import Grid
from npuc_ethosu.scheduler.cascade.pareto import pareto_front
from npuc_ethosu.scheduler.cascade.search import Search
from npuc_ethosu.scheduler.cascade.size import smallest
from npuc_ethosu.scheduler.cascade.speed import quickest_within, unbudgeted
from npuc_ethosu.scheduler.cascade.stripe_heights import plan_stripes
from npuc_ethosu.scheduler.variants import Variant, Variants
from support.builder import Net

ROWS, STAGES, INNER_BYTES = 32, 3, 32 * 32 * 64
ROW_CYCLES = 1000


class ToyCosts:
    """There are no weights. Each row takes ROW_CYCLES, and each stripe `start_cycles` more."""

    command_bytes = fetch_cycles = 0

    def __init__(self, problem, start_cycles):
        self.problem, self.start_cycles = problem, start_cycles
        self.weights = [WeightCost()] * len(problem.stages)

    def whole_cycles(self, stage, storages, prefetched):
        return self.striped_cycles(stage, ROWS, prefetched)

    def striped_cycles(self, stage, height, prefetched):
        return ROWS * ROW_CYCLES + math.ceil(ROWS / height) * self.start_cycles

    def resident_bytes(self, extra_stripes):
        return 0

    def estimate(self, partitions, storages, capacities):
        return np.array([[self.cycles(segments)] for segments in partitions]) + 0.0 * capacities

    def cycles(self, segments):
        heights = [height for segment in segments for height in segment.heights or [ROWS]]
        return sum(self.striped_cycles(n, height, False) for n, height in enumerate(heights))

    def simulate(self, allocation, capacity):
        return STAGES * ROWS * ROW_CYCLES + len(allocation.unrolled.stripes) * self.start_cycles


@pytest.fixture(scope="module")
def variants():
    """Three layers, with 8 KiB at both ends and 64 KiB twice in between."""
    net = Net()
    module = net.module(net.conv(net.depthwise(net.conv(net.input((1, ROWS, 32, 8)), 64, 1)), 8, 1))
    (region,) = npuc.compile(module, "ethos-u55-128").regions
    context = Context(load_target("ethos-u55-128"), Options(), module)
    return Variants(region.function, (), context)


def toy_search(variants, start_cycles):
    model = ToyCosts(variants.costs(Variant.FOR_SPEED).problem, start_cycles)
    return Search(model, measure_baseline(model), tuning.FOR_SIZE)


def fewest_cycles(table, budget, last):
    """For the stages up to `last`, by trying every partition."""
    if last < 0:
        return 0
    fits = table.map_bytes[last] + table.weight_bytes[last] <= budget
    return min(
        fewest_cycles(table, budget, last - before - 1) + cycles
        for before in range(last + 1)
        for cycles in np.where(fits[before], table.cycles[last, before], np.inf)
    )


def test_the_front_has_the_quickest_partition_for_each_budget(variants):
    model = toy_search(variants, start_cycles=100).model
    prices = 0.002 * 4.0 ** np.arange(6)
    plans = plan_stripes(model, [tuning.POWERS_OF_TWO], np.ones(STAGES, bool), prices, 0)
    table = CostTable(model, plans, model.problem.storages)
    front = pareto_front(table, 2 * INNER_BYTES, 12)
    assert fewest_cycles(table, min(front) - 1, STAGES - 1) == math.inf
    assert len(set(front.values())) >= 4
    for budget, segments in front.items():
        assert [n for s in segments for n in range(s.first, s.last + 1)] == list(range(STAGES))
        assert max(s.map_bytes + s.weight_bytes for s in segments) <= budget
        assert model.cycles(segments) == fewest_cycles(table, budget, STAGES - 1)


def test_cheap_stripes_give_one_cascade_of_single_rows(variants):
    trial = smallest([toy_search(variants, start_cycles=1)], math.inf, tuning.SIZE_EXPONENT)
    assert [segment.heights for segment in trial.allocation.segments] == [(1, 1, 1)]
    assert [s.rolling_rows for s in trial.allocation.unrolled.storages if s.rolling_rows] == [3, 1]


def test_a_limit_on_cycles_gives_taller_stripes(variants):
    searches = [toy_search(variants, start_cycles=1000) for _ in range(2)]
    limit = 1.3 * searches[0].baseline.cycles
    limited = smallest(searches[:1], limit, tuning.SIZE_EXPONENT)
    free = smallest(searches[1:], math.inf, tuning.SIZE_EXPONENT)
    assert limited.cycles <= limit < free.cycles
    assert free.capacity < limited.capacity < INNER_BYTES


def test_with_no_budget_dear_stripes_give_whole_layers_and_cheap_ones_a_cascade(variants):
    dear, cheap = (
        unbudgeted(Grid([toy_search(variants, cycles)]), 2 * INNER_BYTES, 0) for cycles in (9000, 1)
    )
    assert (len(dear.allocation.unrolled.stripes), dear.capacity) == (STAGES, 2 * INNER_BYTES)
    assert cheap.capacity < INNER_BYTES // 2


@pytest.mark.parametrize("error", [0.05, 0.5])
def test_a_larger_budget_is_no_slower_however_wrong_the_estimates(variants, error):
    def measure(trial):
        return trial.cycles * random.Random(trial.capacity).uniform(1 - error, 1 + error)

    def within(budget):
        grid = Grid([toy_search(variants, start_cycles=3000)])
        anchor = quickest_within(grid, INNER_BYTES)
        if budget >= anchor.capacity:
            return Front(grid, stops_above(grid, anchor), [anchor], measure).within(budget)
        stops = stops_below(grid, 0, anchor, measure(anchor))
        return Front(grid, stops, [], measure).within(budget)

    least, found = math.inf, set()
    for budget in range(INNER_BYTES // 3, 3 * INNER_BYTES, 7000):
        if trial := within(budget):
            assert trial.capacity <= budget and measure(trial) <= 1.01 * least
            least = min(least, measure(trial))
            found.add(trial.capacity)
    assert len(found) >= 3


def test_a_trial_changes_nothing(variants):
    search = variants.search(Variant.FOR_SIZE, tuning.FOR_SIZE)
    proposed = search.propose()
    forwards = [search.trial(partition, partition.budget).cycles for partition in proposed]
    assert len(set(forwards)) > 3
    assert [search.trial(p, p.budget).cycles for p in reversed(proposed)] == forwards[::-1]
    assert search.propose() == proposed


def test_a_correction_raises_the_bytes_that_are_proposed(variants, monkeypatch):
    search = toy_search(variants, start_cycles=1)
    least = search.propose()[0]
    larger = search.allocate(least)._replace(live_bytes=(least.budget + 1000,))
    monkeypatch.setattr(search, "allocate", lambda partition: larger)
    search.correct(least)
    assert search.propose()[0].budget == pytest.approx(least.budget + 1000, abs=1)
