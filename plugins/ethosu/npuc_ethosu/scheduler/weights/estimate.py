"""A quick estimate of partitions' cycles in any amount of SRAM, before anything has an address.

Weights are taken to load at a steady rate into whatever SRAM the feature maps leave free. That
`room`, and the `lead` by which loading is ahead, are both counted in the cycles they take to load.
Arrays are indexed [partition, capacity], so a segment that partitions share is worked out once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.partition import Segment
from npuc_ethosu.scheduler.stage_costs import StageCosts
from npuc_ethosu.scheduler.storage import Storage


class _Outcome(NamedTuple):
    cycles: Array | float
    lead: Array

    def unless(self, condition: Array, other: _Outcome) -> _Outcome:
        return _Outcome(
            np.where(condition, other.cycles, self.cycles),
            np.where(condition, other.lead, self.lead),
        )


def estimate_cycles(
    costs: StageCosts,
    partitions: Sequence[Sequence[Segment]],
    storages: Sequence[Storage],
    capacities: Array,
) -> Array:
    kernels = costs.kernels
    sharing: dict[tuple[int, int, tuple[int, ...]], list[tuple[int, Segment]]] = {}
    for row, segments in enumerate(partitions):
        for segment in segments:
            key = segment.first, segment.last, segment.heights or ()
            sharing.setdefault(key, []).append((row, segment))
    total, leads = np.zeros(capacities.shape), np.zeros(capacities.shape)
    cycles_per_byte = kernels.load_cycles(1) * kernels.can_prefetch
    for _, users in sorted(sharing.items()):
        rows, segment = np.array([row for row, _ in users]), users[0][1]
        map_bytes = np.array([[each.map_bytes] for _, each in users])
        room = np.maximum(capacities[rows] - map_bytes, 0) * cycles_per_byte
        lead = np.minimum(leads[rows], room)
        if segment.heights is None:
            cycles, leads[rows] = _whole(costs, segment.first, storages, room, lead)
        else:
            cycles, leads[rows] = _cascade(costs, segment, room, lead)
        total[rows] += cycles
    return total


def _whole(
    costs: StageCosts, index: int, storages: Sequence[Storage], room: Array, lead: Array
) -> _Outcome:
    """The better of reading the weights in place and prefetching them in slices."""
    kernels = costs.kernels
    cost = kernels.best(index, storages, prefetched=False).cost
    load = kernels.load_cycles(kernels.load_bytes[index])
    busy = cost.busy_cycles.get(kernels.constants.name, 0.0)
    contention = tuning.CONTENTION_SHARE * max(busy - load, 0)
    busy += kernels.fetch_cycles
    cycles = max(cost.cycles, busy)
    in_place = _Outcome(cycles + contention, np.minimum(lead + (cycles - busy), room))
    if not (load and kernels.can_prefetch):
        return in_place
    alone = kernels.best(index, storages).cost.cycles
    least_part = load * kernels.least_slice(index)
    part = np.minimum(np.maximum(room / tuning.SLICES_IN_ROOM, least_part), load)  # one slice
    sliced = _sliced(alone, load + kernels.fetch_cycles, part, room, lead)
    wanted = costs.lead_demands[index].wanted
    in_place_score, sliced_score = (
        each.cycles - tuning.VALUE_OF_LEAD * np.minimum(each.lead, wanted)
        for each in (in_place, sliced)
    )
    best = in_place.unless((part <= room) & (sliced_score < in_place_score), sliced)
    if index in costs.rereads.stages:
        held = kernels.load_cycles(costs.rereads.most_bytes * tuning.REREAD_ROOM)
        return best.unless(room >= held, _Outcome(alone, lead))
    return best


def _sliced(alone: float, load: float, part: Array, room: Array, lead: Array) -> _Outcome:
    compute = alone + np.floor(load / part - 1) * tuning.SLICE_CYCLES
    # With room for only one, each slice waits for the one before to be read.
    is_tight = room < (tuning.BUFFERED_SLICES + tuning.FRAGMENTATION_SHARE) * part
    cycles = np.maximum(part - lead, 0) + compute + is_tight * (load - part)
    cycles = np.maximum(cycles, load - lead + compute * part / load)
    spare = np.maximum(room - part * (1 + tuning.FRAGMENTATION_SHARE), 0)
    return _Outcome(cycles, np.minimum(lead + cycles - load, spare))


def _cascade(costs: StageCosts, segment: Segment, room: Array, lead: Array) -> _Outcome:
    """Start with all weights read in place, and hold in SRAM those that repay their load."""
    assert segment.heights is not None
    in_place = [costs.striped(n, h, False) for n, h in enumerate(segment.heights, segment.first)]
    held = np.zeros(room.shape)
    cycles = held + segment.spill_cycles + sum(each.cycles for each in in_place)
    reading = held + sum(each.reading_cycles for each in in_place)
    for gain in costs.prefetch_gains(segment.first, segment.heights):
        load = costs.kernels.load_cycles(costs.kernels.load_bytes[gain.stage])
        more = held + load
        wait = np.minimum(np.maximum(more - lead, 0), load)
        holds = (wait <= gain.cycles) & (more <= room)
        held += holds * load
        cycles += holds * (wait - gain.cycles)
        reading -= holds * gain.reading_cycles
    cycles += tuning.CONTENTION_SHARE * reading
    return _Outcome(cycles, np.maximum(np.minimum(lead + cycles - reading, room) - held, 0))
