"""Decides which weights go through SRAM, in what slices, to which addresses and when.

Feature maps already have addresses, and weights take what is free between them. Layers that compute
for longer than they load build up a lead, and layers that load for longer use it up. So each
layer's choice is judged by when it ends and by the lead that it leaves.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from npuc_ethosu.arch import ALIGNMENT, BRICK_DEPTH, BlockConfig, round_up
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.allocation import Allocation
from npuc_ethosu.scheduler.kernel_costs import Configured
from npuc_ethosu.scheduler.stage_costs import StageCosts
from npuc_ethosu.scheduler.weights.free_list import IN_USE, Extent, FreeList
from npuc_ethosu.scheduler.weights.playback import Command, Playback, WeightBuffer

_IN_PLACE = 0  # as the channels in a slice: the weights are not loaded at all


class _Slicing(NamedTuple):
    """Slices of `channels`, and their outcome. `score` is the time, less what the lead may save."""

    score: float
    channels: int
    loads_scales: bool
    playback: Playback
    busy_cycles: float


class Prefetcher:
    """Weights may use what the feature maps leave of the first `capacity` bytes.

    Here `number` counts segments, `index` stages and `step` stripes.
    """

    def __init__(self, costs: StageCosts, allocation: Allocation, capacity: int) -> None:
        self._costs, self._kernels, self._problem = costs, costs.kernels, costs.problem
        self._allocation, self._unrolled, self._capacity = allocation, allocation.unrolled, capacity
        kernels = self._problem.kernels
        self.tables = costs.kernels.npu.table_uses(
            [kernels[stripe.stage] for stripe in self._unrolled.stripes]
        )
        self._storages = self._unrolled.storages
        self._claims = _claims(allocation, self._problem.fast, capacity)
        self._readers = Counter(costs.kernels.loaded)

    def cycles(self) -> float:
        """By the estimated sizes of the weights, so that most trials encode nothing."""
        return self._play(None).cycles

    def commands(self) -> list[Command]:
        """Every command in order, with weights of their true sizes."""
        commands: list[Command] = []
        self._play(commands)
        return commands

    def _play(self, log: list[Command] | None) -> Playback:
        kernels = self._kernels
        free_list = FreeList.empty(self._capacity)
        playback = Playback(free_list, kernels.constants, kernels.fast, kernels.npu, log)
        for number, segment in enumerate(self._allocation.segments):
            for claim in self._claims[number]:
                playback.free_list.claim(claim)
            if segment.heights is not None:
                self._play_cascade(playback, number)
            elif not (kernels.can_prefetch and kernels.load_bytes[segment.first]):
                self._play_whole(playback, number, _IN_PLACE)
            else:
                best = min(self._slicings(playback, number), key=lambda slicing: slicing.score)
                if log is None:
                    playback = best.playback
                else:
                    self._play_whole(playback, number, best.channels, best.loads_scales)
        return playback

    def _slicings(self, before: Playback, number: int) -> Iterator[_Slicing]:
        """Ever finer slices, while the score improves; then no loading at all."""
        index = self._allocation.segments[number].first
        wanted, slack = self._costs.lead_demands[index]

        def played(channels: int, loads_scales: bool = True) -> _Slicing:
            playback = before.copy()
            busy_cycles = self._play_whole(playback, number, channels, loads_scales)
            saved = tuning.VALUE_OF_LEAD * min(playback.lead_after(slack) - slack, wanted)
            return _Slicing(playback.cycles - saved, channels, loads_scales, playback, busy_cycles)

        depth, load_bytes = self._depth(index), self._kernels.load_bytes[index]
        room = self._capacity - self._allocation.live_bytes[number]
        scores: list[float] = []
        for channels in _slice_depths(depth) if self._kernels.least_slice(index) < 1 else [depth]:
            if load_bytes * channels / depth <= room * tuning.WEIGHT_SIZE_MARGIN:
                yield (tried := played(channels))
                if self._may_leave_scales(tried.playback, index, channels):
                    yield played(channels, loads_scales=False)
                scores.append(tried.score)
                ideal = before.cycles + tried.busy_cycles - tuning.VALUE_OF_LEAD * wanted
                if tried.score < ideal + 1 or min(scores) < min(scores[-2:]):
                    break
        yield played(_IN_PLACE)

    def _may_leave_scales(self, playback: Playback, index: int, channels: int) -> bool:
        """Scales that are read in place relieve the fast memory, which contended commands need."""
        kernels = self._kernels
        kernel = self._problem.kernels[index]
        if not kernel.weights or self._readers[kernel.weights] > 1 or kernels.homes.base(kernel):
            return False
        if not playback.loss(kernels.best(index, self._storages, None, channels).cost):
            return False
        cost = kernels.with_scales_in_place(index, self._storages, channels).cost
        return cost.busy_cycles[kernels.constants.name] <= tuning.SCALES_SHARE * cost.cycles

    def _play_whole(
        self, playback: Playback, number: int, channels: int, loads_scales: bool = True
    ) -> float:
        """Returns the cycles that its commands take, without any waits."""
        index, step = self._allocation.segments[number].first, self._unrolled.steps[number].start
        kernels, storages = self._kernels, self._storages
        depth, busy_cycles, prefetched = self._depth(index), 0.0, channels != _IN_PLACE
        self._load_table(playback, step)
        for start in range(0, depth, channels or depth):
            part = range(start, min(start + (channels or depth), depth))
            chosen = kernels.best(index, storages, None, len(part), prefetched)
            buffer = holder = None
            if prefetched:
                if self._readers[kernels.loaded[index]] > 1:
                    holder = kernels.load_key(index, part, chosen.config)
                if not loads_scales:
                    chosen = kernels.with_scales_in_place(index, storages, len(part))
                buffer = self._find(playback, index, part, chosen.config, holder, loads_scales)
            if prefetched and (buffer is None or playback.would_idle_for(buffer)):
                in_place = kernels.best(index, storages, None, len(part), False, chosen.config)
                saved = in_place.cost.cycles - chosen.cost.cycles
                if buffer is None or saved < kernels.load_cycles(buffer.size_bytes):
                    buffer, chosen = None, in_place
            playback.run(step, part, *chosen, buffer, self._lead(index, part, chosen.cost.cycles))
            if buffer:
                playback.free_list.claim(buffer.taken(playback.now, holder))
            busy_cycles += chosen.cost.cycles
        self._end_segment(playback, number, [playback.now])
        return busy_cycles

    def _lead(self, index: int, part: range, cycles: float) -> float:
        """What later slices and stages want when a slice that takes those `cycles` begins."""
        kernels, depth = self._kernels, self._depth(index)
        loading = kernels.load_cycles(kernels.load_bytes[index]) * (1 - part.stop / depth)
        computing = cycles * (depth - part.start) / len(part)
        return max(self._costs.lead_demands[index].wanted - computing + loading, 0)

    def _play_cascade(self, playback: Playback, number: int) -> None:
        buffers = self._hold(playback, number)
        chosen: dict[tuple[int, int], Configured] = {}
        ends = []
        for step in self._unrolled.steps[number]:
            index, first, last = self._unrolled.stripes[step]
            key, buffer = (index, last - first), buffers.get(index)
            if key not in chosen:
                chosen[key] = self._for_stripe(number, index, last - first, buffer is not None)
            self._load_table(playback, step)
            playback.run(step, range(self._depth(index)), *chosen[key], buffer, math.inf)
            if buffer and buffer.free_at is not None:
                buffers[index] = buffer._replace(free_at=None)
            ends.append(playback.now)
        self._end_segment(playback, number, ends)

    def _hold(self, playback: Playback, number: int) -> dict[int, WeightBuffer]:
        """Every stripe reads its weights anew, so those that gain most stay in SRAM throughout."""
        segment = self._allocation.segments[number]
        until = IN_USE + self._unrolled.steps[number].stop
        buffers, loaded_at = {}, playback.loaded_at
        for index, gain, _ in self._costs.prefetch_gains(segment.first, segment.heights or ()):
            cycles = self._kernels.load_cycles(self._kernels.load_bytes[index])
            if gain < min(cycles, loaded_at + cycles - playback.now):
                continue
            config = self._for_stripe(number, index, None, prefetched=True).config
            channels = range(self._depth(index))
            if buffer := self._find(playback, index, channels, config, None, is_held=True):
                playback.free_list.claim(buffer.taken(until, None))
                buffers[index], loaded_at = buffer, max(loaded_at, buffer.free_at or 0) + cycles
        return buffers

    def _for_stripe(
        self, number: int, index: int, rows: int | None, prefetched: bool
    ) -> Configured:
        """All stripes read one weight stream, whose order is that of the usual stripe."""
        segment = self._allocation.segments[number]
        assert segment.heights is not None
        usual_rows = segment.heights[index - segment.first]
        usual = self._kernels.best(index, self._storages, usual_rows, None, prefetched)
        if rows in (None, usual_rows):
            return usual
        return self._kernels.best(index, self._storages, rows, None, prefetched, like=usual.config)

    def _find(
        self,
        playback: Playback,
        index: int,
        channels: range,
        config: BlockConfig,
        holder: Hashable,
        loads_scales: bool = True,
        is_held: bool = False,
    ) -> WeightBuffer | None:
        """Encoding is slow, so a trial does it only to settle a close fit.

        Weights that a cascade holds are read in place by every stripe if they do not fit after
        all, so for those every fit counts as close.
        """
        margin, overhead = tuning.WEIGHT_SIZE_MARGIN, tuning.SLICE_OVERHEAD_BYTES
        estimate = self._kernels.load_bytes[index] * len(channels) // self._depth(index)
        if not loads_scales:
            estimate -= self._kernels.npu.scale_bytes(len(channels))
        least = int(estimate / tuning.WEIGHT_SIZE_ERROR) - overhead
        buffer = None
        if playback.log is None and not is_held:
            buffer = playback.find(round_up(int(estimate * margin) + overhead, ALIGNMENT), holder)
        if not buffer and playback.find(least, holder):
            encoded = self._kernels.encoded(index, channels, config)
            left_bytes = 0 if loads_scales else encoded.scale_bytes
            buffer = playback.find(len(encoded.data) - left_bytes, holder)
        return buffer if loads_scales else buffer and buffer._replace(has_scales=False)

    def _load_table(self, playback: Playback, step: int) -> None:
        use = self.tables[step]
        if use.table and use.idle_from is not None:
            playback.load_table(len(use.table), must_wait=use.idle_from == step)

    def _end_segment(self, playback: Playback, number: int, ends: list[float]) -> None:
        wanted = self._costs.lead_demands[self._allocation.segments[number].last].wanted
        playback.limit_lead(tuning.LEAD_FACTOR * wanted + tuning.SPARE_LEAD_CYCLES)
        playback.free_list.settle(self._unrolled.steps[number].start, ends, playback.loaded_at)

    def _depth(self, index: int) -> int:
        return self._problem.kernels[index].ofm.shape.depth


def _claims(allocation: Allocation, memory: str, capacity: int) -> list[list[Extent]]:
    """For each segment, the bytes that feature maps take from some step of it on."""
    steps = allocation.unrolled.steps
    segment_of = [number for number, span in enumerate(steps) for _ in span] or [0]
    claimed = [FreeList.empty(capacity) for _ in range(segment_of[-1] + 1)]
    for buffer, offset in zip(allocation.unrolled.buffers, allocation.offsets, strict=True):
        for start, end, low, high in buffer.spans if buffer.memory == memory else ():
            low, high = (offset + low) // ALIGNMENT * ALIGNMENT, round_up(offset + high, ALIGNMENT)
            if low < high:
                claimed[segment_of[start]].claim(Extent(low, high, IN_USE + end))
    return [[extent for extent in each.extents if extent.free_at] for each in claimed]


def _slice_depths(depth: int) -> Iterator[int]:
    """The whole depth, then even slices of whole bricks, each about half the one before."""
    channels = depth
    while channels > BRICK_DEPTH:
        yield channels
        # Two bricks make a full burst of input channels, and the usual block.
        unit = 2 * BRICK_DEPTH if channels > 4 * BRICK_DEPTH else BRICK_DEPTH
        channels = round_up(-(-channels // 2), unit)
    yield channels
