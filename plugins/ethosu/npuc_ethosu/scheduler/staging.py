"""Decides which weights go through SRAM, and in what slices.

The constants' memory is treated as a tap that fills whatever SRAM is idle. Layers that compute for
longer than they load build up a lead, and layers that load for longer use it up.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from npuc_ethosu.hardware import BRICK_DEPTH, round_up
from npuc_ethosu.scheduler.menu import Segment
from npuc_ethosu.scheduler.pricing import Pricer
from npuc_ethosu.scheduler.profiles import striped_cycles
from npuc_ethosu.scheduler.storage import Storage

_SLICES_IN_ROOM = 3  # one in use, one arriving, and one to spare for gaps between buffers
_WORTH_A_SLICE = 1000  # cycles of waiting
_VALUE_OF_LEAD = 0.8  # the share of a lead that later layers are expected to turn into cycles saved


class Forecast(NamedTuple):
    """`slices` gives the channels in a slice for each stage whose weights go through SRAM."""

    cycles: float
    slices: dict[int, int]


class _Outcome(NamedTuple):
    cycles: float
    lead_bytes: float
    slices: dict[int, int]


def forecast(
    pricer: Pricer, segments: Sequence[Segment], storages: Sequence[Storage], rooms: Sequence[int]
) -> Forecast:
    """`rooms` are the bytes that each segment's feature maps leave free."""
    total, lead, slices = 0.0, 0.0, {}
    for segment, room in zip(segments, rooms, strict=True):
        room = max(room, 0) * pricer.can_stage
        lead = min(lead, room)
        if segment.heights is None:
            outcome = _whole(pricer, segment.first, storages, room, lead)
        else:
            outcome = _group(pricer, segment, room, lead)
        total, lead = total + outcome.cycles, outcome.lead_bytes
        slices.update(outcome.slices)
    return Forecast(total, slices)


def _whole(
    pricer: Pricer, index: int, storages: Sequence[Storage], room: int, lead: float
) -> _Outcome:
    rate, load = pricer.constants.bytes_per_cycle, pricer.load_bytes[index]
    cost = pricer.price(index, storages, staged=False)[1]
    idle = cost.cycles - cost.busy_cycles.get(pricer.constants.name, 0.0)
    direct = _Outcome(cost.cycles, min(lead + idle * rate, room), {})
    depth = pricer.problem.kernels[index].ofm.shape.depth
    if not load or room < load * min(BRICK_DEPTH / depth, 1):
        return direct
    blocking, cost = pricer.price(index, storages)
    most = room / _SLICES_IN_ROOM
    if min(cost.cycles, (load - lead) / rate) > 4 * _WORTH_A_SLICE:
        most = min(most, max(lead, load / 4))  # start on the first slice while the rest arrive
    channels = _slice_channels(depth, int(depth * most / load), blocking.block.depth)
    share = channels / depth
    compute = float(cost.cycles)
    if channels < depth:
        compute = pricer.price(index, storages, channels=channels)[1].cycles / share
    wait = max(load * share - lead, 0) / rate
    if room < 2 * load * share:
        cycles = wait + compute + load * (1 - share) / rate
    else:
        cycles = max(wait + compute, (load - lead) / rate + compute * share)
    lead = max(min(lead + cycles * rate - load, room - load * share), 0)
    staged = _Outcome(cycles, lead, {index: channels})
    return min(direct, staged, key=lambda o: o.cycles - _VALUE_OF_LEAD * o.lead_bytes / rate)


def _slice_channels(depth: int, most: int, block_depth: int) -> int:
    """Even slices of about `most` channels or fewer: whole blocks if possible, else bricks."""
    if most >= depth:
        return depth
    unit = block_depth if block_depth <= most and block_depth % BRICK_DEPTH == 0 else BRICK_DEPTH
    count = -(-depth // max(most - most % unit, unit))
    return min(round_up(-(-depth // count), unit), depth)


def _group(pricer: Pricer, segment: Segment, room: int, lead: float) -> _Outcome:
    """Every stripe reads its weights anew, so those that gain most stay in SRAM throughout."""
    assert segment.heights is not None
    rate, loads = pricer.constants.bytes_per_cycle, pricer.load_bytes
    cycles, reading, gains = 0.0, 0.0, {}
    for index, height in enumerate(segment.heights, segment.first):
        direct = striped_cycles(pricer, index, height, staged=False)
        cycles += direct
        if loads[index] and pricer.can_stage:
            gains[index] = direct - striped_cycles(pricer, index, height, staged=True)
    slices, held = {}, 0
    for index in sorted(gains, key=lambda index: -gains[index] / loads[index]):
        wait = (max(held + loads[index] - lead, 0) - max(held - lead, 0)) / rate
        if gains[index] >= wait / 2 and held + loads[index] <= room:
            slices[index] = pricer.problem.kernels[index].ofm.shape.depth
            held += loads[index]
            cycles += wait - gains[index]
        else:
            stripes = (
                pricer.problem.stages[index].iterations / segment.heights[index - segment.first]
            )
            reading += loads[index] * max(stripes, 1)
    lead = max(min(lead + cycles * rate - held - reading, room - held), 0)
    return _Outcome(cycles, lead, slices)
