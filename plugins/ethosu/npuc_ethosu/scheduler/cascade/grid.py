"""The estimated cost of every proposed partition in every amount of SRAM: what is worth a trial."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Generic

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch import ALIGNMENT
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.partition import Partition
from npuc_ethosu.scheduler.cascade.search import Search, Trial


class Grid(Generic[Model]):
    """`costs` is indexed [row, column]: a row is a partition, and a column one of `capacities`.

    A cost is infinite where the partition does not fit. Each search's first row is whole layers.
    The capacities rise in small steps from the least that fits to one that holds all weights, and
    include what each partition is estimated to need, what the first really does, and the
    `extra_capacities`.
    """

    def __init__(
        self, searches: Sequence[Search[Model]], extra_capacities: Iterable[int] = ()
    ) -> None:
        proposals = [_distinct([s.whole_layers(), *s.propose()]) for s in searches]
        pairs = list(zip(searches, proposals, strict=True))
        self._rows = [(search, partition) for search, found in pairs for partition in found]
        self.stages = max(len(search.model.problem.stages) for search in searches)
        self.is_heavy = is_heavy(searches[0])
        needs = _aligned([partition.size_bytes for _, partition in self._rows])
        ample_bytes = max(search.baseline.ample_bytes for search in searches)
        self.least_bytes = int(needs.min())
        steps = _steps(self.least_bytes, ample_bytes)
        sizes = [*needs, *steps, *extra_capacities, self.size_bytes(0)]
        self.capacities = np.array(sorted(set(_aligned(sizes))))
        cycles = np.vstack(
            [s.estimate(found, np.tile(self.capacities, (len(found), 1))) for s, found in pairs]
        )
        cycles[self.capacities < needs[:, None]] = math.inf
        self.least_cycles = cycles.min(axis=0)
        self.costs = cycles + [[search.flash_cost(partition)] for search, partition in self._rows]

    def column(self, capacity: float) -> int:
        """The last one within `capacity`; -1 if there is none."""
        return int(np.searchsorted(self.capacities, capacity, "right")) - 1

    def size_bytes(self, row: int) -> int:
        """What a row really needs, which takes an allocation to tell."""
        search, partition = self._rows[row]
        return search.allocate(partition).size_bytes

    def trial(self, row: int, capacity: int) -> Trial[Model]:
        search, partition = self._rows[row]
        return search.trial(partition, capacity)


def is_heavy(search: Search[Model]) -> bool:
    """Whether so many weights make each finished trial slow."""
    return sum(weights.size_bytes for weights in search.model.weights) >= tuning.HEAVY_WEIGHT_BYTES


def _distinct(partitions: Iterable[Partition]) -> list[Partition]:
    """Of those that unroll to the same stripes, the one that sets least aside for weights."""
    found: dict[Hashable, Partition] = {}
    for partition in partitions:
        other = found.setdefault(partition.key, partition)
        found[partition.key] = min(other, partition, key=lambda each: each.size_bytes)
    return list(found.values())


def _aligned(sizes: Sequence[float]) -> Array:
    return np.asarray(np.ceil(np.array(sizes) / ALIGNMENT) * ALIGNMENT, int)


def _steps(least: int, most: int) -> Array:
    least = max(least, tuning.LEAST_STEPPED_BYTES)
    count = math.ceil(math.log(max(most / least, 1), tuning.CAPACITY_STEP))
    return most / tuning.CAPACITY_STEP ** np.arange(count + 1)
