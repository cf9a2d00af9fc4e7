"""Decides which weights go through SRAM, in what slices, to which addresses and when.

Feature maps already have addresses, and weights take the gaps. Layers that compute for longer than
they load build up a lead, and layers that load for longer use it up. So each layer's choice is
judged by when it ends and by the lead that it leaves.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from npuc_ethosu.arch.u55.costs import KernelCost
from npuc_ethosu.arch.u55.hardware import ALIGNMENT, BRICK_DEPTH, round_up
from npuc_ethosu.arch.u55.stream.jobs import Blocking
from npuc_ethosu.arch.u55.tables import table_uses
from npuc_ethosu.scheduler.cascade.allocation import Draft
from npuc_ethosu.scheduler.pricing import SIZE_MARGIN, Pricer
from npuc_ethosu.scheduler.weights.estimate import VALUE_OF_LEAD
from npuc_ethosu.scheduler.weights.free_list import IN_USE, Gaps, Piece
from npuc_ethosu.scheduler.weights.playback import Command, Playback, Spot

_IN_PLACE = 0  # as the channels in a slice: the weights are not loaded at all
_STREAM_BYTES = 32  # of headers and padding, for each further slice
_SPARE_LEAD = 5000  # cycles


class _Way(NamedTuple):
    """Slices of `channels`, and their outcome. `hope` is the time, less what the lead may save."""

    hope: float
    channels: int
    playback: Playback
    busy_cycles: float


class Staging:
    """Weights may use what the feature maps leave of the first `capacity` bytes.

    `cycles` goes by the estimated sizes of the weights, so that most trials encode nothing.
    """

    def __init__(self, pricer: Pricer, draft: Draft, capacity: int) -> None:
        self.pricer, self.draft, self.capacity = pricer, draft, capacity
        kernels, stripes = pricer.problem.kernels, draft.unrolled.stripes
        self.tables = table_uses([kernels[s.stage].activation.table for s in stripes], pricer.npu)
        self._storages = draft.unrolled.storages
        self._claims = _claims(draft, pricer.problem.fast, capacity)
        self._readers = Counter(kernel.weights for kernel in kernels)
        self.cycles = self._play(None).cycles

    def commands(self) -> list[Command]:
        """Every command in order, with weights of their true sizes."""
        commands: list[Command] = []
        self._play(commands)
        return commands

    def _play(self, log: list[Command] | None) -> Playback:
        playback = Playback(Gaps.empty(self.capacity), self.pricer.constants, self.pricer.npu, log)
        for number, segment in enumerate(self.draft.segments):
            for claim in self._claims[number]:
                playback.gaps.claim(claim)
            if segment.heights is not None:
                self._play_group(playback, number)
            elif not (self.pricer.can_stage and self.pricer.load_bytes[segment.first]):
                self._play_whole(playback, number, _IN_PLACE)
            else:
                best = min(self._ways(playback, number), key=lambda way: way.hope)
                if log is None:
                    playback = best.playback
                else:
                    self._play_whole(playback, number, best.channels)
        return playback

    def _ways(self, before: Playback, number: int) -> Iterator[_Way]:
        """Ever finer slices, while they promise more; then no loading at all."""
        pricer, index = self.pricer, self.draft.segments[number].first
        load_bytes, (wanted, slack) = pricer.load_bytes[index], pricer.outlooks[index]

        def way(channels: int) -> _Way:
            playback = before.copy()
            busy_cycles = self._play_whole(playback, number, channels)
            hope = playback.cycles - VALUE_OF_LEAD * min(playback.lead_after(slack) - slack, wanted)
            return _Way(hope, channels, playback, busy_cycles)

        depth, room = self._depth(index), self.capacity - self.draft.live_bytes[number]
        hopes: list[float] = []
        for channels in _slicings(depth):
            if load_bytes * channels / depth <= room * SIZE_MARGIN:
                yield (tried := way(channels))
                hopes.append(tried.hope)
                is_ideal = (
                    tried.hope < before.cycles + tried.busy_cycles - VALUE_OF_LEAD * wanted + 1
                )
                if is_ideal or min(hopes) < min(hopes[-2:]):
                    break
        yield way(_IN_PLACE)

    def _play_whole(self, playback: Playback, number: int, channels: int) -> float:
        """Returns the cycles that its commands take, without any waits."""
        index, step = self.draft.segments[number].first, self.draft.unrolled.steps[number].start
        depth, busy_cycles = self._depth(index), 0.0
        self._load_table(playback, step)
        for start in range(0, depth, channels or depth):
            part = range(start, min(start + (channels or depth), depth))
            staged = channels != _IN_PLACE
            price = self.pricer.price(index, self._storages, None, len(part), staged)
            spot = holder = None
            if staged:
                if self._readers[self.pricer.problem.kernels[index].weights] > 1:
                    holder = self.pricer.stream_key(index, part, price[0])
                spot = self._find(playback, index, part, price[0], holder)
            if staged and (spot is None or playback.would_idle_for(spot)):
                other = self.pricer.price(index, self._storages, None, len(part), False, price[0])
                saved = other[1].cycles - price[1].cycles
                if spot is None or saved < self.pricer.load_cycles(spot.size_bytes):
                    spot, price = None, other
            playback.run(step, part, *price, spot)
            if spot:
                playback.gaps.claim(spot.taken(playback.now, holder))
            busy_cycles += price[1].cycles
        self._leave(playback, number, [playback.now])
        return busy_cycles

    def _play_group(self, playback: Playback, number: int) -> None:
        unrolled, spots = self.draft.unrolled, self._hold(playback, number)
        priced: dict[tuple[int, int], tuple[Blocking, KernelCost]] = {}
        ends = []
        for step in unrolled.steps[number]:
            index, first, last = unrolled.stripes[step]
            key, spot = (index, last - first), spots.get(index)
            if key not in priced:
                priced[key] = self._stripe_price(number, index, last - first, spot is not None)
            self._load_table(playback, step)
            playback.run(step, range(self._depth(index)), *priced[key], spot)
            if spot and spot.free_at is not None:
                spots[index] = spot._replace(free_at=None)
            ends.append(playback.now)
        self._leave(playback, number, ends)

    def _hold(self, playback: Playback, number: int) -> dict[int, Spot]:
        """Every stripe reads its weights anew, so those that gain most stay in SRAM throughout."""
        pricer, segment = self.pricer, self.draft.segments[number]
        until = IN_USE + self.draft.unrolled.steps[number].stop
        spots, loaded_at = {}, playback.loaded_at
        for index, gain in pricer.gains_of_holding(segment.first, segment.heights or ()):
            cycles = pricer.load_cycles(pricer.load_bytes[index])
            if gain < min(cycles, loaded_at + cycles - playback.now):
                continue
            blocking, _ = self._stripe_price(number, index, None, staged=True)
            if spot := self._find(playback, index, range(self._depth(index)), blocking, None):
                playback.gaps.claim(spot.taken(until, None))
                spots[index], loaded_at = spot, max(loaded_at, spot.free_at or 0) + cycles
        return spots

    def _stripe_price(
        self, number: int, index: int, rows: int | None, staged: bool
    ) -> tuple[Blocking, KernelCost]:
        """All stripes read one weight stream, whose order is that of the usual stripe."""
        segment = self.draft.segments[number]
        assert segment.heights is not None
        usual_rows = segment.heights[index - segment.first]
        usual = self.pricer.price(index, self._storages, usual_rows, None, staged)
        if rows in (None, usual_rows):
            return usual
        return self.pricer.price(index, self._storages, rows, None, staged, like=usual[0])

    def _find(
        self, playback: Playback, index: int, channels: range, blocking: Blocking, holder: Hashable
    ) -> Spot | None:
        """Encoding is slow, so a trial does it only to settle a close fit."""
        estimate = self.pricer.load_bytes[index] * len(channels) // self._depth(index)
        if playback.log is None:
            most = round_up(int(estimate * SIZE_MARGIN) + _STREAM_BYTES, ALIGNMENT)
            if spot := playback.find(most, holder):
                return spot
        if playback.find(int(estimate / SIZE_MARGIN) - _STREAM_BYTES, holder) is None:
            return None
        return playback.find(len(self.pricer.encoded(index, channels, blocking).data), holder)

    def _load_table(self, playback: Playback, step: int) -> None:
        table, _, idle_from = self.tables[step]
        if table and idle_from is not None:
            playback.load_table(len(table), must_wait=idle_from == step)

    def _leave(self, playback: Playback, number: int, ends: list[float]) -> None:
        wanted = self.pricer.outlooks[self.draft.segments[number].last].wanted
        playback.limit_lead(2 * wanted + _SPARE_LEAD)
        playback.gaps.settle(self.draft.unrolled.steps[number].start, ends, playback.loaded_at)

    def _depth(self, index: int) -> int:
        return self.pricer.problem.kernels[index].ofm.shape.depth


def _claims(draft: Draft, memory: str, capacity: int) -> list[list[Piece]]:
    """For each segment, the bytes that feature maps take from some step of it on."""
    steps = draft.unrolled.steps
    segment_of = [number for number, span in enumerate(steps) for _ in span] or [0]
    claimed = [Gaps.empty(capacity) for _ in range(segment_of[-1] + 1)]
    for buffer, offset in zip(draft.unrolled.buffers, draft.offsets, strict=True):
        for start, end, low, high in buffer.spans if buffer.memory == memory else ():
            low, high = (offset + low) // ALIGNMENT * ALIGNMENT, round_up(offset + high, ALIGNMENT)
            if low < high:
                claimed[segment_of[start]].claim(Piece(low, high, IN_USE + end))
    return [[piece for piece in gaps.pieces if piece.free_at] for gaps in claimed]


def _slicings(depth: int) -> Iterator[int]:
    """The whole depth, then even slices of whole bricks, each about half the one before."""
    channels = depth
    while channels > BRICK_DEPTH:
        yield channels
        # Two bricks make a full burst of input channels, and the usual block.
        unit = 2 * BRICK_DEPTH if channels > 4 * BRICK_DEPTH else BRICK_DEPTH
        channels = round_up(-(-channels // 2), unit)
    yield channels
