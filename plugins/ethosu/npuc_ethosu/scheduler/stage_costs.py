"""The costs of whole stages, once the layouts of their tensors are chosen."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.kernel_costs import KernelCosts
from npuc_ethosu.scheduler.problem import Problem


class StripedCost(NamedTuple):
    """All stripes of a stage. For `reading_cycles` of them it reads the constants' memory."""

    cycles: float
    reading_cycles: float


class LeadDemand(NamedTuple):
    """How far prefetch should be ahead after a stage, in cycles of loading.

    With a lead of `wanted` no later stage would wait for its weights. Before those that need it,
    the lead grows by `slack` anyway, if there is room.
    """

    wanted: float
    slack: float


class Gain(NamedTuple):
    """What a stage in stripes saves of a `StripedCost` with its weights in SRAM."""

    stage: int
    cycles: float
    reading_cycles: float


class Rereads(NamedTuple):
    """The stages whose weights an earlier one has read, and the most such weights at a time."""

    stages: set[int]
    most_bytes: int


class StageCosts:
    def __init__(self, problem: Problem, kernels: KernelCosts) -> None:
        self.problem, self.kernels = problem, kernels
        self._striped: dict[tuple[int, int, bool], StripedCost] = {}

    @cached_property
    def lead_demands(self) -> list[LeadDemand]:
        kernels, found = self.kernels, [LeadDemand(0.0, 0.0)]
        for index in range(len(self.problem.stages) - 1, 0, -1):
            cycles = kernels.best(index, self.problem.storages).cost.cycles
            load, (wanted, slack) = kernels.load_cycles(kernels.load_bytes[index]), found[-1]
            slack = max(slack + cycles - load, 0) if wanted > cycles else 0
            found.append(LeadDemand(max(wanted - cycles, 0) + load, slack))
        return found[::-1]

    @cached_property
    def rereads(self) -> Rereads:
        previous: dict[Hashable, int] = {}
        stages, change = set(), [0] * len(self.problem.kernels)
        for index, loaded in enumerate(self.kernels.loaded):
            if loaded in previous:
                stages.add(index)
                change[previous[loaded]] += self.kernels.load_bytes[index]
                change[index] -= self.kernels.load_bytes[index]
            previous[loaded] = index
        return Rereads(stages, max(accumulate(change), default=0))

    def prefetch_gains(self, first: int, heights: Sequence[int]) -> list[Gain]:
        """For a cascade's stages that have weights to load, the most cycles for a byte first."""
        load_bytes, gains = self.kernels.load_bytes, []
        for index, height in enumerate(heights if self.kernels.can_prefetch else (), first):
            if load_bytes[index]:
                far, near = self.striped(index, height, False), self.striped(index, height, True)
                reading = far.reading_cycles - near.reading_cycles
                gains.append(Gain(index, far.cycles - near.cycles, reading))
        return sorted(gains, key=lambda gain: -gain.cycles / load_bytes[gain.stage])

    def striped(self, index: int, height: int, prefetched: bool) -> StripedCost:
        if (key := (index, height, prefetched)) not in self._striped:
            if index in self.problem.recomputed:
                self._striped[key] = self._recomputing(index, prefetched)
            else:
                self._striped[key] = self._in_stripes(*key)
        return self._striped[key]

    def _recomputing(self, index: int, prefetched: bool) -> StripedCost:
        """Its reader sets its stripes, and is taken to go row by row."""
        read = self.problem.stages[self.problem.recomputed[index]].reads[0]
        once = self._in_stripes(index, read.extent, prefetched)
        repeats = read.extent / max(read.stride, 1)
        return StripedCost(once.cycles * repeats, once.reading_cycles * repeats)

    def _in_stripes(self, index: int, height: int, prefetched: bool) -> StripedCost:
        kernels, (iterations, width, _) = self.kernels, self.problem.kernels[index].ofm.shape
        is_efficient = height > 1 and height * width >= tuning.EFFICIENT_STRIPE_PIXELS
        rows = iterations if is_efficient or height >= iterations else height
        cost = kernels.best(index, self.problem.storages, rows, None, prefetched).cost
        stripes = -(-iterations // height) + tuning.HALO_STRIPES * (1 < height < iterations)
        reading = cost.busy_cycles.get(kernels.constants.name, 0.0) * iterations / rows
        if not prefetched:
            reading = max(reading, stripes * kernels.load_cycles(kernels.load_bytes[index]))
        steady, start = cost.steady_cycles * iterations / rows, cost.cycles - cost.steady_cycles
        cycles = max(steady, reading) + stripes * start
        reading += stripes * kernels.fetch_cycles
        return StripedCost(max(cycles, reading), reading)
