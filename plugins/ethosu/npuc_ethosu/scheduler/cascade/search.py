"""The steps of a search over one region: propose partitions, allocate, correct, and try."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple

import numpy as np

from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import Allocation, allocate
from npuc_ethosu.scheduler.cascade.baseline import Baseline
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.cost_table import CostTable
from npuc_ethosu.scheduler.cascade.pareto import pareto_front
from npuc_ethosu.scheduler.cascade.partition import Partition, Segment
from npuc_ethosu.scheduler.cascade.stripe_heights import plan_stripes
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage


class Trial(NamedTuple, Generic[Model]):
    """An allocation that `model` has simulated in `capacity` bytes. `cost` is as a partition's."""

    cost: float
    cycles: float
    capacity: int
    allocation: Allocation
    model: Model


class Search(Generic[Model]):
    """Its only state is a cost table for each placement, and only `correct` changes those."""

    def __init__(
        self, model: Model, baseline: Baseline, effort: tuning.Effort, budget: int | None
    ) -> None:
        self.model, self.baseline, self._effort = model, baseline, effort
        problem = model.problem
        sram_bytes = baseline.peak_bytes if budget is None else min(budget, baseline.peak_bytes)
        striped = baseline.live_bytes > effort.striped_share * sram_bytes
        lowest_price = baseline.cycles_per_byte * tuning.LOWEST_PRICE
        prices = lowest_price * tuning.PRICE_STEP ** np.arange(effort.prices)
        plans = plan_stripes(
            model, effort.height_families, striped, prices, baseline.cycles_per_stripe
        )
        placements: list[Sequence[Storage]] = [problem.storages]
        if problem.layout.cache and budget is not None:
            placements += _spills(problem, sram_bytes)
        self._tables = [CostTable(model, plans, storages) for storages in placements]

    def propose(self, most_bytes: int) -> list[Partition]:
        """The best partitions from the least SRAM up to `most_bytes`, or the least alone."""
        found = [
            self._estimated(segments, placement, budget)
            for placement, table in enumerate(self._tables)
            for budget, segments in pareto_front(table, most_bytes, self._effort.budgets).items()
        ]
        return sorted(found, key=lambda partition: (partition.budget, partition.cost))

    def with_budget(self, partition: Partition, budget: int) -> Partition:
        """The same segments, estimated with another amount of room for weights."""
        return self._estimated(partition.segments, partition.placement, budget)

    def allocate(self, partition: Partition) -> Allocation:
        storages = self._tables[partition.placement].storages
        effort = self._effort.planner_effort
        return allocate(self.model.problem, partition.segments, storages, effort)

    def correct(self, partition: Partition, allocation: Allocation) -> None:
        """Raise the cost table's bytes where the allocation shows that it underestimated them."""
        table = self._tables[partition.placement]
        pairs = list(zip(partition.segments, allocation.live_bytes, strict=True))
        expected = max(partition.budget, *(live + segment.weight_bytes for segment, live in pairs))
        fullest, highest = max(allocation.live_bytes), max(allocation.top_bytes)
        for (segment, live), top in zip(pairs, allocation.top_bytes, strict=True):
            table.correct_live_bytes(segment, live)
            # The fullest segment has the fewest alternatives, so its neighbours give way first.
            is_cause = live < fullest or top == highest
            if top > expected * tuning.PACKING_LOSS and segment.heights and is_cause:
                table.correct_packing(segment, top)

    def trial(self, allocation: Allocation, capacity: int) -> Trial[Model]:
        cycles = self.model.simulate(allocation, capacity)
        cost = cycles + self._cost_of_stripes(allocation.segments)
        return Trial(cost, cycles, capacity, allocation, self.model)

    def _estimated(self, segments: tuple[Segment, ...], placement: int, budget: int) -> Partition:
        cycles = self.model.estimate(segments, self._tables[placement].storages, budget)
        return Partition(budget, cycles + self._cost_of_stripes(segments), segments, placement)

    def _cost_of_stripes(self, segments: Sequence[Segment]) -> float:
        stages = self.model.problem.stages
        return self.baseline.cycles_per_stripe * sum(
            (stages[index].iterations - 1) // height
            for segment in segments
            for index, height in enumerate(segment.heights or (), segment.first)
        )


def _spills(problem: Problem, cache_bytes: int) -> Iterator[list[Storage]]:
    """Placements that leave the larger tensors out of a cache, in the slower arena."""
    sizes = {n: s.size_bytes for n, s in enumerate(problem.storages) if problem.takes_room(n)}
    counts = {0}
    for most in [cache_bytes // tuning.SPILL_STEP**n for n in range(tuning.SPILL_STEPS)] + [0]:
        spilled = {number for number, size_bytes in sizes.items() if size_bytes > most}
        if len(spilled) not in counts:
            counts.add(len(spilled))
            yield [
                storage._replace(memory=problem.layout.arena) if number in spilled else storage
                for number, storage in enumerate(problem.storages)
            ]
