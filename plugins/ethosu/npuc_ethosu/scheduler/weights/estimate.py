"""A quick estimate of a partition's cycles, before anything has an address.

Weights are taken to load at a steady rate into whatever SRAM the feature maps leave free. That
`room`, and the `lead` by which loading is ahead, are both counted in the cycles they take to load.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from npuc_ethosu.arch import BRICK_DEPTH
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.partition import Segment
from npuc_ethosu.scheduler.stage_costs import StageCosts
from npuc_ethosu.scheduler.storage import Storage


class _Outcome(NamedTuple):
    cycles: float
    lead: float


def estimate_cycles(
    costs: StageCosts, segments: Sequence[Segment], storages: Sequence[Storage], capacity: int
) -> float:
    kernels = costs.kernels
    total = lead = 0.0
    for segment in segments:
        room = kernels.load_cycles(max(capacity - segment.map_bytes, 0)) * kernels.can_prefetch
        if segment.heights is None:
            cycles, lead = _whole(costs, segment.first, storages, room, min(lead, room))
        else:
            cycles, lead = _cascade(costs, segment, room, min(lead, room))
        total += cycles
    return total


def _whole(
    costs: StageCosts, index: int, storages: Sequence[Storage], room: float, lead: float
) -> _Outcome:
    """The better of reading the weights in place and prefetching them in slices."""
    kernels = costs.kernels
    cost = kernels.best(index, storages, prefetched=False).cost
    load = kernels.load_cycles(kernels.load_bytes[index])
    busy = cost.busy_cycles.get(kernels.constants.name, 0.0)
    contention = tuning.CONTENTION_SHARE * max(busy - load, 0)
    in_place = _Outcome(cost.cycles + contention, min(lead + cost.cycles - busy, room))
    depth = costs.problem.kernels[index].ofm.shape.depth
    part = min(max(load * BRICK_DEPTH / depth, room / tuning.SLICES_IN_ROOM), load)  # one slice
    if not 0 < part <= room:
        return in_place
    compute = kernels.best(index, storages).cost.cycles + (load / part - 1) * tuning.SLICE_CYCLES
    cycles = max(part - lead, 0) + compute
    if room < (tuning.BUFFERED_SLICES + tuning.FRAGMENTATION_SHARE) * part:
        cycles += load - part  # each slice waits for the room of the one before
    cycles = max(cycles, load - lead + compute * part / load)
    spare = max(room - part * (1 + tuning.FRAGMENTATION_SHARE), 0)
    sliced = _Outcome(cycles, min(max(lead + cycles - load, 0), spare))
    wanted = costs.lead_demands[index].wanted
    return min(
        in_place, sliced, key=lambda o: o.cycles - tuning.VALUE_OF_LEAD * min(o.lead, wanted)
    )


def _cascade(costs: StageCosts, segment: Segment, room: float, lead: float) -> _Outcome:
    """Start with all weights read in place, and hold in SRAM those that repay their load."""
    assert segment.heights is not None
    cycles, reading, held = segment.spill_cycles, {}, 0.0
    for index, height in enumerate(segment.heights, segment.first):
        in_place, reading[index] = costs.striped(index, height, prefetched=False)
        cycles += in_place
    for index, gain in costs.prefetch_gains(segment.first, segment.heights):
        load = costs.kernels.load_cycles(costs.kernels.load_bytes[index])
        wait = max(held + load - lead, 0) - max(held - lead, 0)
        if gain >= wait and held + load <= room:
            held, cycles, reading[index] = held + load, cycles + wait - gain, 0
    cycles += tuning.CONTENTION_SHARE * sum(reading.values())
    return _Outcome(cycles, max(min(lead + cycles - held - sum(reading.values()), room - held), 0))
