"""Decides which weights go through SRAM, and in what slices.

The constants' memory is treated as a tap that fills whatever SRAM is idle. Layers that compute for
longer than they load build up a lead, and layers that load for longer use it up. A slower choice
may leave a longer lead, so a few alternatives are carried from each layer to the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npuc_ethosu.hardware import BRICK_DEPTH, round_up
from npuc_ethosu.scheduler.menu import Segment
from npuc_ethosu.scheduler.pricing import COMMAND_BYTES, Pricer
from npuc_ethosu.scheduler.storage import Storage

_ALTERNATIVES = 3
_VALUE_OF_LEAD = 0.9  # the most of a lead that turns into cycles saved
_GAP_SHARE = 0.3  # of a slice, lost in gaps between buffers
_FINEST_SHARE = 1 / 12  # of the room; smaller slices gain nothing more
_CONTENTION = 0.05  # the share of reading in place that is lost to the loads beside it


class Forecast(NamedTuple):
    """`slices` gives the channels in a slice for each stage whose weights go through SRAM."""

    cycles: float
    slices: dict[int, int]


class _State(NamedTuple):
    """The cycles so far, the bytes loaded ahead, and the choices that led here."""

    cycles: float
    lead: float
    slices: dict[int, int] | None = None
    before: _State | None = None


class Forecaster:
    """Estimates whole schedules, with the loading that they can hide."""

    def __init__(self, pricer: Pricer) -> None:
        self._pricer, self._loads = pricer, pricer.load_bytes
        self._rate = pricer.constants.bytes_per_cycle
        # After each stage, the lead that would let all later ones run without waiting.
        self._wanted = [0.0] * len(self._loads)
        for index in range(len(self._loads) - 1, 0, -1):
            loaded = pricer.price(index, pricer.problem.storages)[1].cycles * self._rate
            self._wanted[index - 1] = max(self._wanted[index] - loaded, 0) + self._loads[index]

    def forecast(
        self, segments: Sequence[Segment], storages: Sequence[Storage], rooms: Sequence[int]
    ) -> Forecast:
        """`rooms` are the bytes that each segment's feature maps leave free."""
        states = [_State(0, 0)]
        for segment, room in zip(segments, rooms, strict=True):
            room = max(room, 0) * self._pricer.can_stage
            if segment.heights is None:
                following = self._whole(segment.first, storages, room, states)
            else:
                following = (self._group(segment, room, state) for state in states)
            states = self._best(following, self._wanted[segment.last])
        slices: dict[int, int] = {}
        state: _State | None = states[0]
        while state:
            slices.update(state.slices or {})
            state = state.before
        return Forecast(states[0].cycles, slices)

    def _best(self, states: Iterator[_State], wanted: float) -> list[_State]:
        """The quickest, then those whose extra lead could make up for their extra cycles."""
        kept: list[_State] = []
        least = float("inf")
        for state in sorted(states, key=lambda state: state.cycles):
            hope = state.cycles - _VALUE_OF_LEAD * min(state.lead, wanted) / self._rate
            if hope < least:
                least = hope
                kept.append(state)
        return kept[:1] + kept[1:][1 - _ALTERNATIVES :]

    def _whole(
        self, index: int, storages: Sequence[Storage], room: int, states: list[_State]
    ) -> Iterator[_State]:
        pricer, load, rate = self._pricer, self._loads[index], self._rate
        cost = pricer.price(index, storages, staged=False)[1]
        busy = cost.busy_cycles.get(pricer.constants.name, 0.0)
        cycles = cost.cycles + _CONTENTION * max(busy - load / rate, 0)
        for state in states:
            lead = min(state.lead + (cost.cycles - busy) * rate, room)
            yield _State(state.cycles + cycles, lead, None, state)
        depth = pricer.problem.kernels[index].ofm.shape.depth
        for channels in _slicings(depth) if load else ():
            slice_bytes = load * channels / depth
            if slice_bytes > room:
                continue
            each = pricer.price(index, storages, channels=channels)[1].cycles
            loading = load + ((depth - 1) // channels) * COMMAND_BYTES
            most_ahead = max(room - slice_bytes * (1 + _GAP_SHARE), 0)
            for state in states:
                lead = min(state.lead, room)
                cycles = max(slice_bytes - lead, 0) / rate + each * depth / channels
                if (
                    room < (2 + _GAP_SHARE) * slice_bytes
                ):  # the next slice waits for this one's room
                    cycles += (load - slice_bytes) / rate
                cycles = max(cycles, (loading - lead) / rate + each)
                lead = min(max(lead + cycles * rate - loading, 0), most_ahead)
                yield _State(state.cycles + cycles, lead, {index: channels}, state)
            lead = states[0].lead
            is_enough = lead >= load and most_ahead >= self._wanted[index]
            if is_enough or slice_bytes < min(room * _FINEST_SHARE, max(lead, load / 4)):
                return

    def _group(self, segment: Segment, room: int, state: _State) -> _State:
        """Every stripe reads its weights anew, so those that gain most stay in SRAM throughout."""
        assert segment.heights is not None
        pricer, loads, rate = self._pricer, self._loads, self._rate
        lead, cycles, gains, reading = min(state.lead, room), 0.0, {}, {}
        for index, height in enumerate(segment.heights, segment.first):
            direct, reading[index] = pricer.in_stripes(index, height, staged=False)
            direct += _CONTENTION * reading[index]
            cycles += direct
            if loads[index] and pricer.can_stage:
                gains[index] = direct - pricer.in_stripes(index, height, staged=True)[0]
        slices, held = {}, 0
        for index in sorted(gains, key=lambda index: -gains[index] / loads[index]):
            wait = (max(held + loads[index] - lead, 0) - max(held - lead, 0)) / rate
            if gains[index] >= wait and held + loads[index] <= room:
                slices[index] = pricer.problem.kernels[index].ofm.shape.depth
                held += loads[index]
                cycles += wait - gains[index]
                reading[index] = loads[index] / rate
        lead += (cycles - sum(reading.values())) * rate
        return _State(state.cycles + cycles, max(min(lead, room - held), 0), slices, state)


def _slicings(depth: int) -> Iterator[int]:
    """The whole depth, then even slices of whole bricks, each about half the one before."""
    channels = depth
    while channels > BRICK_DEPTH:
        yield channels
        # Two bricks make a full burst of input channels, and the usual block.
        unit = 2 * BRICK_DEPTH if channels > 4 * BRICK_DEPTH else BRICK_DEPTH
        channels = round_up(-(-channels // 2), unit)
    yield channels
