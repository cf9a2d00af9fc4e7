"""Every way to run every short run of stages, with its estimated SRAM and cycles.

The bytes are an estimate, quick enough to make for all runs at once. The schedule that the search
picks is then unrolled and planned exactly.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc.schedule import Stage, dependants, dependencies, feeds_in_stripes
from npuc_ethosu.arch.u55.hardware import BRICK_DEPTH
from npuc_ethosu.scheduler.cascade.stripe_heights import LONGEST_GROUP, Profiles
from npuc_ethosu.scheduler.pricing import Pricer
from npuc_ethosu.scheduler.storage import Storage

DIRECT, STAGED = 0, 1  # the ways to run one stage whole; way 2 + p is profile p, in stripes
_WHOLE_WAYS = 2


class Segment(NamedTuple):
    """Stages `first` to `last`, both included: in stripes of `heights`, or one whole stage."""

    first: int
    last: int
    heights: tuple[int, ...] | None
    map_bytes: int
    weight_bytes: int
    spill_cycles: float
    way: int


class Menu:
    """Arrays are indexed [last stage, stages before it in the run, way].

    `storages` may keep some tensors out of the fast memory. They still roll through it in a group.
    """

    def __init__(self, pricer: Pricer, profiles: Profiles, storages: Sequence[Storage]) -> None:
        problem = pricer.problem
        self.profiles, self.storages = profiles, storages
        self._problem = problem
        self._count = count = len(problem.stages)
        self._span = min(count, LONGEST_GROUP)
        self._firsts = np.array([life.first for life in problem.lives])
        self._lasts = np.array([life.last for life in problem.lives])
        self._sizes = np.array(
            [s.size_bytes * (s.tensor.data is None and s.memory == problem.fast) for s in storages]
        )
        self._starts = np.maximum(np.arange(count)[:, None] - np.arange(self._span), 0)
        shape = count, self._span, _WHOLE_WAYS + len(profiles.heights)
        self.map_bytes, self.weight_bytes = np.zeros(shape), np.zeros(shape)
        self.cycles = np.full(shape, np.inf)
        self._iterations = np.array([stage.iterations for stage in problem.stages])
        # A stage on its own has no neighbour to keep in step with, so its stripes can be even.
        granules = np.array([stage.granule for stage in problem.stages])
        even = np.ceil(self._iterations / np.ceil(self._iterations / profiles.heights) / granules)
        self._even_heights = np.minimum(even.astype(int) * granules, profiles.heights)
        self._spills = self._spill_cycles(pricer)
        alive = self._alive()
        self._add_whole(pricer, alive[:, 0])
        self._add_striped(pricer, alive)

    def segment(self, last: int, before: int, way: int) -> Segment:
        first, at = last - before, (last, before, way)
        heights = None
        if way >= _WHOLE_WAYS:
            table = self.profiles.heights if before else self._even_heights
            heights = tuple(table[way - _WHOLE_WAYS, first : last + 1].tolist())
        sizes = int(self.map_bytes[at]), int(self.weight_bytes[at])
        return Segment(first, last, heights, *sizes, float(self._spills[last, before, 0]), way)

    def correct(self, segment: Segment, map_bytes: int) -> None:
        """Learn what a segment really takes. Its other ways in stripes are taken to err alike."""
        sizes = self.map_bytes[segment.last, segment.last - segment.first]
        if segment.heights is not None and map_bytes > sizes[segment.way]:
            sizes[_WHOLE_WAYS:] += map_bytes - sizes[segment.way]

    def discourage(self, segment: Segment, total_bytes: int) -> None:
        """Learn that a segment packs badly with its neighbours, and so would larger ways."""
        run = segment.last, segment.last - segment.first
        sizes, weights = self.map_bytes[run], self.weight_bytes[run]
        is_larger = sizes >= sizes[segment.way]
        sizes[is_larger] = np.maximum(sizes, total_bytes - weights)[is_larger]

    def _add_whole(self, pricer: Pricer, alive: Array) -> None:
        for index, kernel in enumerate(self._problem.kernels):
            reused = self._problem.overwritable(index, self.storages)
            self.map_bytes[index, 0] = alive[index] - (0 if reused is None else self._sizes[reused])
            self.cycles[index, 0, DIRECT] = pricer.price(index, self.storages, staged=False)[
                1
            ].cycles
            if kernel.weights and pricer.can_stage:
                load, depth = pricer.load_bytes[index], kernel.ofm.shape.depth
                compute = pricer.price(index, self.storages)[1].cycles
                self.cycles[index, 0, STAGED] = max(compute, pricer.load_cycles(load))
                self.weight_bytes[index, 0, STAGED] = min(load, 2 * BRICK_DEPTH * load // depth)

    def _add_striped(self, pricer: Pricer, alive: Array) -> None:
        profiles, ways = self.profiles, slice(_WHOLE_WAYS, None)
        rolls = np.array([self._problem.takes_room(n) for n in range(len(self._sizes))])
        lasting = self._inside((profiles.ring_bytes * (rolls & ~profiles.is_brief)).T)
        whole = alive[:, :, None] - self._inside(self._sizes[:, None])
        self.map_bytes[:, :, ways] = whole + lasting + self._brief() - self._overlap()
        self.weight_bytes[:, :, ways] = self._over_runs(profiles.weight_bytes.T)
        cycles = self._over_runs(profiles.cycles.T) + self._spills
        self.cycles[:, :, ways] = np.where(self._groupable()[:, :, None], cycles, np.inf)

    def _alive(self) -> Array:
        """The whole size of the tensors that are alive at some point of each run."""
        born = np.bincount(self._firsts + 1, self._sizes, self._count + 2).cumsum()
        dead = np.bincount(self._lasts + 1, self._sizes, self._count + 2).cumsum()
        return np.asarray(born[1 : self._count + 1, None] - dead[self._starts])

    def _over_runs(self, by_stage: Array) -> Array:
        sums = np.vstack([np.zeros(by_stage.shape[1]), by_stage.cumsum(axis=0)])
        return np.asarray(sums[1:, None] - sums[self._starts])

    def _inside(self, by_tensor: Array) -> Array:
        """Sums over the tensors that live and die within each run."""
        lengths = self._lasts - self._firsts
        fits = (self._firsts >= 0) & (self._lasts < self._count) & (lengths < self._span)
        sums = np.zeros((self._count, self._span, by_tensor.shape[1]))
        np.add.at(sums, (self._lasts[fits], lengths[fits]), by_tensor[fits])
        sums = sums.cumsum(axis=1)
        for before in range(1, self._span):
            sums[1:, before] += sums[:-1, before - 1]
        return sums

    def _brief(self) -> Array:
        """Buffers that empty after each stripe share room: count the fullest stage's alone."""
        sizes = (self.profiles.ring_bytes * self.profiles.is_brief).T
        made = sizes[[stage.write.tensor for stage in self._problem.stages]]
        taken = sizes[[stage.reads[0].tensor for stage in self._problem.stages]]
        most = np.zeros((self._count, self._span, sizes.shape[1]))
        middle = np.zeros(made.shape)  # by last stage, over the stages strictly inside the run
        for before in range(1, self._span):
            first = self._starts[:, before]
            most[:, before] = np.maximum(np.maximum(made[first], taken), middle)
            middle = np.maximum(middle, made[first] + taken[first])
        return most

    def _overlap(self) -> Array:
        """The bytes saved as a run's largest output grows into its largest input."""
        problem, count = self._problem, self._count
        # Each holds size * count + the stage that frees the input, or that starts the output.
        freed = np.zeros((count, self._span), np.int64)  # by last stage
        grown = np.zeros((count, self._span), np.int64)  # by first stage
        for number, life in enumerate(problem.lives):
            for table, stage in (freed, life.last), (grown, life.first):
                if 0 <= stage < count and _is_swept(problem.stages[stage], number):
                    runs = table[stage, : life.last - life.first]
                    np.maximum(runs, self._sizes[number] * count + stage, out=runs)
        for before in range(1, self._span):
            freed[1:, before] = np.maximum(freed[1:, before], freed[:-1, before - 1])
            grown[:-1, before] = np.maximum(grown[:-1, before], grown[1:, before - 1])
        freed_bytes, reader = np.divmod(freed, count)
        grown_bytes, writer = np.divmod(grown[self._starts, np.arange(self._span)], count)
        # A stripe cannot overwrite its own input, so that much is not shared. A reader earlier in
        # the run has finished with its rows by the time the output is written.
        halos = np.array([_halo(stage) for stage in problem.stages])
        unshared = ((self.profiles.heights + halos) / self._iterations).T[reader]
        unshared[:, 0] = ((self._even_heights + halos) / self._iterations).T
        share = np.maximum(1 - unshared * (reader >= writer)[:, :, None], 0)
        return np.asarray(np.minimum(freed_bytes, grown_bytes)[:, :, None] * share)

    def _spill_cycles(self, pricer: Pricer) -> Array:
        """Profiles are priced with all tensors in the fast memory: add what the rest cost."""
        problem = self._problem
        by_stage, by_tensor = np.zeros((self._count, 1)), np.zeros((len(self.storages), 1))
        mixed = list(problem.storages)
        for number, (life, storage) in enumerate(zip(problem.lives, self.storages, strict=True)):
            for index in (
                (*life.readers, *life.writers) if storage.memory != mixed[number].memory else ()
            ):
                before = pricer.price(index, mixed)[1].cycles
                mixed[number] = storage
                extra = pricer.price(index, mixed)[1].cycles - before
                mixed[number] = problem.storages[number]
                by_stage[index] += extra
                by_tensor[number] += extra
        return np.asarray(self._over_runs(by_stage) - self._inside(by_tensor))

    def _groupable(self) -> Array:
        """The runs that make a valid compute-at group."""
        stages = self._problem.stages
        before = dependencies(stages)
        nearest = np.array([min(later, default=self._count) for later in dependants(before)])
        blocked = [
            max((o for o in earlier if not feeds_in_stripes(stages[o], stage)), default=-1)
            for stage, earlier in zip(stages, before, strict=True)
        ]
        valid = self._starts > np.maximum.accumulate(blocked)[:, None]
        valid &= np.arange(self._count)[:, None] >= np.arange(self._span)
        consumed = nearest[self._starts[:, 1:]] <= np.arange(self._count)[:, None]
        valid[:, 1:] &= np.logical_and.accumulate(consumed, axis=1)
        valid[:, 0] = [stage.divisible for stage in stages]
        return np.asarray(valid)


def _is_swept(stage: Stage, number: int) -> bool:
    return all(access.stride for access in (*stage.reads, stage.write) if access.tensor == number)


def _halo(stage: Stage) -> float:
    """The iterations' worth of input above a stripe that it still reads."""
    access = stage.reads[0]
    return max(access.extent - access.stride, 0) / (2 * access.stride) if access.stride else 0.0
