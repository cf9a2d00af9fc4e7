"""The search's `CostModel` for an Ethos-U of any generation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from npuc.ir import Array
from npuc_ethosu.arch import COMMAND_BYTES
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import Allocation
from npuc_ethosu.scheduler.cascade.cost_model import WeightCost
from npuc_ethosu.scheduler.cascade.partition import Segment
from npuc_ethosu.scheduler.stage_costs import StageCosts
from npuc_ethosu.scheduler.storage import Storage
from npuc_ethosu.scheduler.weights.estimate import estimate_cycles
from npuc_ethosu.scheduler.weights.prefetch import Prefetcher


class NpuCosts(StageCosts):
    @cached_property
    def weights(self) -> list[WeightCost]:
        return [self._weight_cost(index) for index in range(len(self.problem.stages))]

    @property
    def command_bytes(self) -> int:
        return COMMAND_BYTES

    @property
    def fetch_cycles(self) -> float:
        return self.kernels.fetch_cycles

    def resident_bytes(self, extra_stripes: int) -> int:
        kernels = self.kernels
        if kernels.constants is not kernels.fast:
            return 0
        commands = len(self.problem.stages) + extra_stripes
        return kernels.distinct_load_bytes + commands * tuning.KERNEL_COMMAND_BYTES

    def whole_cycles(self, stage: int, storages: Sequence[Storage], prefetched: bool) -> float:
        return self.kernels.best(stage, storages, prefetched=prefetched).cost.cycles

    def striped_cycles(self, stage: int, height: int, prefetched: bool) -> float:
        return self.striped(stage, height, prefetched).cycles

    def estimate(
        self,
        partitions: Sequence[Sequence[Segment]],
        storages: Sequence[Storage],
        capacities: Array,
    ) -> Array:
        return estimate_cycles(self, partitions, storages, capacities)

    def simulate(self, allocation: Allocation, capacity: int) -> float:
        return Prefetcher(self, allocation, capacity).cycles()

    def _weight_cost(self, index: int) -> WeightCost:
        size_bytes = self.kernels.load_bytes[index]
        if not (size_bytes and self.kernels.can_prefetch):
            return WeightCost(size_bytes)
        share = min(tuning.BUFFERED_SLICES * self.kernels.least_slice(index), 1)
        buffer_bytes = int(share * size_bytes)
        return WeightCost(size_bytes, True, self.kernels.load_cycles(size_bytes), buffer_bytes)
