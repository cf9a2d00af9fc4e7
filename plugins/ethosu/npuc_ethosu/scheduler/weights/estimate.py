"""A quick estimate of a cut's cycles, before anything has an address.

The constants' memory is treated as a tap that fills whatever SRAM is idle.
"""

from __future__ import annotations

from collections.abc import Sequence

from npuc_ethosu.arch.u55.hardware import BRICK_DEPTH
from npuc_ethosu.scheduler.cascade.cost_table import Segment
from npuc_ethosu.scheduler.pricing import Pricer
from npuc_ethosu.scheduler.storage import Storage

VALUE_OF_LEAD = 0.9  # the most of a lead that turns into cycles saved

_GAP_SHARE = 0.3  # of a slice, lost in gaps between buffers
_SLICES_IN_ROOM = 8
_SLICE_CYCLES = 150  # that each further slice of a layer adds
_CONTENTION = 0.05  # the share of reading in place that is lost to the loads beside it


def forecast(
    pricer: Pricer, segments: Sequence[Segment], storages: Sequence[Storage], capacity: int
) -> float:
    total = lead = 0.0  # the lead, like the room, is counted in the cycles that it takes to load
    for segment in segments:
        room = pricer.load_cycles(max(capacity - segment.map_bytes, 0)) * pricer.can_stage
        if segment.heights is None:
            cycles, lead = _whole(pricer, segment.first, storages, room, min(lead, room))
        else:
            cycles, lead = _group(pricer, segment, room, min(lead, room))
        total += cycles
    return total


def _whole(
    pricer: Pricer, index: int, storages: Sequence[Storage], room: float, lead: float
) -> tuple[float, float]:
    cost = pricer.price(index, storages, staged=False)[1]
    load = pricer.load_cycles(pricer.load_bytes[index])
    busy = cost.busy_cycles.get(pricer.constants.name, 0.0)
    in_place = cost.cycles + _CONTENTION * max(busy - load, 0), min(lead + cost.cycles - busy, room)
    depth = pricer.problem.kernels[index].ofm.shape.depth
    part = min(max(load * BRICK_DEPTH / depth, room / _SLICES_IN_ROOM), load)
    if not 0 < part <= room:
        return in_place
    compute = pricer.price(index, storages)[1].cycles + (load / part - 1) * _SLICE_CYCLES
    cycles = max(part - lead, 0) + compute
    if room < (2 + _GAP_SHARE) * part:  # the next slice waits for this one's room
        cycles += load - part
    cycles = max(cycles, load - lead + compute * part / load)
    staged = cycles, min(max(lead + cycles - load, 0), max(room - part * (1 + _GAP_SHARE), 0))
    wanted = pricer.outlooks[index].wanted
    return min(in_place, staged, key=lambda way: way[0] - VALUE_OF_LEAD * min(way[1], wanted))


def _group(pricer: Pricer, segment: Segment, room: float, lead: float) -> tuple[float, float]:
    assert segment.heights is not None
    cycles, reading, held = segment.spill_cycles, {}, 0.0
    for index, height in enumerate(segment.heights, segment.first):
        in_place, reading[index] = pricer.in_stripes(index, height, staged=False)
        cycles += in_place
    for index, gain in pricer.gains_of_holding(segment.first, segment.heights):
        load = pricer.load_cycles(pricer.load_bytes[index])
        wait = max(held + load - lead, 0) - max(held - lead, 0)
        if gain >= wait and held + load <= room:
            held, cycles, reading[index] = held + load, cycles + wait - gain, 0
    cycles += _CONTENTION * sum(reading.values())
    return cycles, max(min(lead + cycles - held - sum(reading.values()), room - held), 0)
