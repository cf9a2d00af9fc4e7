"""The steps of a search over one program: propose partitions, estimate, allocate, correct, try."""

from __future__ import annotations

import copy
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import Allocation, allocate
from npuc_ethosu.scheduler.cascade.baseline import Baseline, ideal_cycles
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.cost_table import CostTable
from npuc_ethosu.scheduler.cascade.pareto import least_bytes, pareto_front
from npuc_ethosu.scheduler.cascade.partition import Partition
from npuc_ethosu.scheduler.cascade.stripe_heights import plan_stripes
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage


@dataclass(frozen=True, eq=False)
class Trial(Generic[Model]):
    """An allocation that `model` has simulated in `capacity` bytes.

    Its `cost` is its cycles, plus the flash for its stripes counted as cycles.
    """

    cost: float
    cycles: float
    capacity: int
    allocation: Allocation
    model: Model


class Search(Generic[Model]):
    """It knows no budget. Its only state is a cost table, and only `correct` changes that."""

    def __init__(self, model: Model, baseline: Baseline, effort: tuning.Effort) -> None:
        self.model, self.baseline, self._effort = model, baseline, effort
        striped = baseline.live_bytes > effort.striped_share * baseline.peak_bytes
        lowest_price = baseline.cycles_per_byte * tuning.LOWEST_PRICE
        prices = lowest_price * tuning.PRICE_STEP ** np.arange(effort.prices)
        families, uniform = effort.height_families, effort.uniform_heights
        plans = plan_stripes(model, families, striped, prices, baseline.cycles_per_stripe, uniform)
        self._table = CostTable(model, plans, model.problem.storages)
        self._allocations: dict[Hashable, Allocation] = {}

    @cached_property
    def ideal_cycles(self) -> float:
        return ideal_cycles(self.model)

    def spilled(self) -> Iterator[Search[Model]]:
        """The same search with ever more of the tensors left out of a cache."""
        for storages in _spills(self.model.problem):
            other = copy.copy(self)
            other._table, other._allocations = (
                CostTable(self.model, self._table.plans, storages),
                {},
            )
            other._effort = self._effort._replace(budgets=tuning.SPILL_BUDGETS)
            yield other

    def whole_layers(self) -> Partition:
        """One layer after another, with weights prefetched: what Vela does when SRAM is ample."""
        return Partition(self.baseline.peak_bytes, self._table.whole_layers())

    def least_bytes(self) -> float:
        """What the cost table says that its smallest partition needs."""
        return least_bytes(self._table)

    def propose(self, useful_bytes: float = math.inf) -> list[Partition]:
        """The cost table's best partitions, from the least SRAM up to what whole layers need."""
        most_bytes = self.baseline.peak_bytes
        front = pareto_front(self._table, most_bytes, self._effort.budgets, useful_bytes)
        return [Partition(budget, segments) for budget, segments in front.items()]

    def estimate(self, partitions: Sequence[Partition], capacities: Array) -> Array:
        """The cycles of trials, indexed like `capacities`: [partition, any number for each]."""
        segments = [partition.segments for partition in partitions]
        return self.model.estimate(segments, self._table.storages, capacities)

    def flash_cost(self, partition: Partition) -> float:
        """The flash for its stripes, counted as cycles."""
        return self.extra_stripes(partition) * self.baseline.cycles_per_stripe

    def extra_stripes(self, partition: Partition) -> int:
        """About how many more commands it has than whole layers."""
        stages = self.model.problem.stages
        return sum(
            (stages[index].iterations - 1) // height
            for segment in partition.segments
            for index, height in enumerate(segment.heights or (), segment.first)
        )

    def allocate(self, partition: Partition) -> Allocation:
        key = partition.allocation_key
        if key not in self._allocations:
            self._allocations[key] = allocate(
                self.model.problem,
                partition.segments,
                self._table.storages,
                self._effort.planner_effort,
            )
        return self._allocations[key]

    def correct(self, partition: Partition) -> None:
        """Raise the cost table's bytes where the allocation shows that it underestimated them."""
        table, allocation = self._table, self.allocate(partition)
        pairs = list(zip(partition.segments, allocation.live_bytes, strict=True))
        expected = max(partition.budget, *(live + segment.weight_bytes for segment, live in pairs))
        fullest, highest = max(allocation.live_bytes), max(allocation.top_bytes)
        for (segment, live), top in zip(pairs, allocation.top_bytes, strict=True):
            table.correct_live_bytes(segment, live)
            # The fullest segment has the fewest alternatives, so its neighbours give way first.
            is_cause = live < fullest or top == highest
            if top > expected * tuning.PACKING_LOSS and segment.heights and is_cause:
                table.correct_packing(segment, top)

    def trial(self, partition: Partition, capacity: int) -> Trial[Model]:
        """In `capacity` bytes, or in more if its allocation needs them."""
        allocation = self.allocate(partition)
        capacity = max(capacity, allocation.size_bytes)
        cycles = self.model.simulate(allocation, capacity)
        return Trial(cycles + self.flash_cost(partition), cycles, capacity, allocation, self.model)


def _spills(problem: Problem) -> Iterator[list[Storage]]:
    """Placements that leave ever smaller tensors out of a cache, in the slower arena."""
    sizes = {n: s.size_bytes for n, s in enumerate(problem.storages) if problem.takes_room(n)}
    largest, counts = max(sizes.values(), default=0), {0}
    for most in [largest / tuning.SPILL_STEP**n for n in range(1, tuning.SPILL_STEPS)] + [0]:
        spilled = {number for number, size_bytes in sizes.items() if size_bytes > most}
        if len(spilled) not in counts:
            counts.add(len(spilled))
            yield [
                storage._replace(memory=problem.layout.arena) if number in spilled else storage
                for number, storage in enumerate(problem.storages)
            ]
