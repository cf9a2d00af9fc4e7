"""The SRAM and cycles of every strategy for every short run of stages.

The bytes are an estimate, quick enough to make for all runs at once. The partitions that the search
picks are then unrolled and allocated exactly.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc.ir import Array
from npuc.schedule import Stage, dependants, dependencies, feeds_in_stripes
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import CostModel
from npuc_ethosu.scheduler.cascade.partition import Segment
from npuc_ethosu.scheduler.cascade.stripe_heights import StripePlans
from npuc_ethosu.scheduler.storage import Storage

# A stage can run whole, with its weights read in place or prefetched. Strategy _STRIPED + n is a
# cascade with the heights of stripe plan n.
_IN_PLACE, _PREFETCHED, _STRIPED = range(3)


class CostTable:
    """Arrays are indexed [last stage, stages before it in the run, strategy].

    `storages` may keep some tensors out of the fast memory. Inside a cascade they still use it.
    """

    def __init__(self, model: CostModel, plans: StripePlans, storages: Sequence[Storage]) -> None:
        problem = model.problem
        self.plans, self.storages = plans, storages
        self._problem = problem
        self._count = count = len(problem.stages)
        self._span = min(count, tuning.LONGEST_CASCADE)
        self._firsts = np.array([life.first for life in problem.live_ranges])
        self._lasts = np.array([life.last for life in problem.live_ranges])
        self._sizes = np.array(
            [s.size_bytes * (s.tensor.data is None and s.memory == problem.fast) for s in storages]
        )
        self._starts = np.maximum(np.arange(count)[:, None] - np.arange(self._span), 0)
        shape = count, self._span, _STRIPED + len(plans.heights)
        self.map_bytes, self.weight_bytes = np.zeros(shape), np.zeros(shape)
        self.cycles = np.full(shape, np.inf)
        self._iterations = np.array([stage.iterations for stage in problem.stages])
        # A stage on its own has no neighbour to keep in step with, so its stripes can be even.
        granules = np.array([stage.granule for stage in problem.stages])
        even = np.ceil(self._iterations / np.ceil(self._iterations / plans.heights) / granules)
        self._even_heights = np.minimum(even.astype(int) * granules, plans.heights)
        self._spills = self._spill_cycles(model)
        live = self._live_bytes()
        self._add_whole(model, live[:, 0])
        self._add_striped(live)

    def segment(self, last: int, before: int, strategy: int) -> Segment:
        first, at = last - before, (last, before, strategy)
        heights = None
        if strategy >= _STRIPED:
            table = self.plans.heights if before else self._even_heights
            heights = tuple(table[strategy - _STRIPED, first : last + 1].tolist())
        sizes = int(self.map_bytes[at]), int(self.weight_bytes[at])
        return Segment(first, last, heights, *sizes, float(self._spills[last, before, 0]), strategy)

    def whole_layers(self) -> tuple[Segment, ...]:
        return tuple(self.segment(index, 0, _IN_PLACE) for index in range(self._count))

    def correct_live_bytes(self, segment: Segment, map_bytes: int) -> None:
        """Record what a cascade really needs. Its other stripe plans are taken to err alike."""
        sizes = self.map_bytes[segment.last, segment.last - segment.first]
        if segment.heights is not None and map_bytes > sizes[segment.strategy]:
            sizes[_STRIPED:] += map_bytes - sizes[segment.strategy]

    def correct_packing(self, segment: Segment, total_bytes: int) -> None:
        """Record that a segment packs badly with its neighbours, as larger ones would too."""
        run = segment.last, segment.last - segment.first
        sizes, weights = self.map_bytes[run], self.weight_bytes[run]
        is_larger = sizes >= sizes[segment.strategy]
        sizes[is_larger] = np.maximum(sizes, total_bytes - weights)[is_larger]

    def _add_whole(self, model: CostModel, live: Array) -> None:
        for index, weights in enumerate(model.weights):
            reused = self._problem.overwritable(index, self.storages)
            self.map_bytes[index, 0] = live[index] - (0 if reused is None else self._sizes[reused])
            cycles = self.cycles[index, 0]
            cycles[_IN_PLACE] = model.whole_cycles(index, self.storages, prefetched=False)
            if weights.can_prefetch:
                compute = model.whole_cycles(index, self.storages, prefetched=True)
                cycles[_PREFETCHED] = max(compute, weights.load_cycles)
                self.weight_bytes[index, 0, _PREFETCHED] = weights.buffer_bytes

    def _add_striped(self, live: Array) -> None:
        plans, striped = self.plans, slice(_STRIPED, None)
        rolls = np.array([self._problem.takes_room(n) for n in range(len(self._sizes))])
        lasting = self._inside((plans.rolling_bytes * (rolls & ~plans.is_transient)).T)
        whole = live[:, :, None] - self._inside(self._sizes[:, None])
        self.map_bytes[:, :, striped] = (
            whole + lasting + self._transient_bytes() - self._overlap_bytes()
        )
        self.weight_bytes[:, :, striped] = self._over_runs(plans.weight_bytes.T)
        cycles = self._over_runs(plans.cycles.T) + self._spills
        is_short = np.arange(self._span)[:, None] < plans.longest
        is_valid = self._can_cascade()[:, :, None] & is_short
        self.cycles[:, :, striped] = np.where(is_valid, cycles, np.inf)

    def _live_bytes(self) -> Array:
        """The whole size of the tensors that are live at some point of each run."""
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

    def _transient_bytes(self) -> Array:
        """Buffers that empty after each stripe share room: count the fullest stage's alone."""
        sizes = (self.plans.rolling_bytes * self.plans.is_transient).T
        made = sizes[[stage.write.tensor for stage in self._problem.stages]]
        taken = sizes[[stage.reads[0].tensor for stage in self._problem.stages]]
        most = np.zeros((self._count, self._span, sizes.shape[1]))
        middle = np.zeros(made.shape)  # by last stage, over the stages strictly inside the run
        for before in range(1, self._span):
            first = self._starts[:, before]
            most[:, before] = np.maximum(np.maximum(made[first], taken), middle)
            middle = np.maximum(middle, made[first] + taken[first])
        return most

    def _overlap_bytes(self) -> Array:
        """The bytes saved as a run's largest output grows into its largest input."""
        problem, count = self._problem, self._count
        # Each holds size * count + the stage that frees the input, or that starts the output.
        freed = np.zeros((count, self._span), np.int64)  # by last stage
        grown = np.zeros((count, self._span), np.int64)  # by first stage
        for number, life in enumerate(problem.live_ranges):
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
        unshared = ((self.plans.heights + halos) / self._iterations).T[reader]
        unshared[:, 0] = ((self._even_heights + halos) / self._iterations).T
        share = np.maximum(1 - unshared * (reader >= writer)[:, :, None], 0)
        return np.asarray(np.minimum(freed_bytes, grown_bytes)[:, :, None] * share)

    def _spill_cycles(self, model: CostModel) -> Array:
        """Stripe plans assume all tensors in the fast memory: add what the rest cost."""
        problem = self._problem
        by_stage, by_tensor = np.zeros((self._count, 1)), np.zeros((len(self.storages), 1))
        mixed = list(problem.storages)
        for number, (life, storage) in enumerate(
            zip(problem.live_ranges, self.storages, strict=True)
        ):
            if storage.memory == mixed[number].memory:
                continue
            for index in (*life.readers, *life.writers):
                before = model.whole_cycles(index, mixed, prefetched=True)
                mixed[number] = storage
                extra = model.whole_cycles(index, mixed, prefetched=True) - before
                mixed[number] = problem.storages[number]
                by_stage[index] += extra
                by_tensor[number] += extra
        return np.asarray(self._over_runs(by_stage) - self._inside(by_tensor))

    def _can_cascade(self) -> Array:
        """The runs that make a valid cascade."""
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
        return np.asarray(valid & self._problem.may_cascade)


def _is_swept(stage: Stage, number: int) -> bool:
    return all(access.stride for access in (*stage.reads, stage.write) if access.tensor == number)


def _halo(stage: Stage) -> float:
    """The iterations' worth of input above a stripe that it still reads."""
    access = stage.reads[0]
    return max(access.extent - access.stride, 0) / (2 * access.stride) if access.stride else 0.0
