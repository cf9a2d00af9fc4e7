"""Drives a search towards the fewest cycles. `limit` is the highest cost worth offering."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from npuc_ethosu.arch import ALIGNMENT, round_up
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import Model
from npuc_ethosu.scheduler.cascade.partition import Partition
from npuc_ethosu.scheduler.cascade.search import Search, Trial


def next_budget(capacity: int) -> int:
    """The budget for the schedule to offer after one that takes `capacity` bytes."""
    return capacity - round_up(capacity // tuning.OFFER_STEP + 1, ALIGNMENT)


def quickest_first(
    search: Search[Model], budget: int | None, floor: int, limit: float
) -> Iterator[Trial[Model]]:
    """The quickest schedule within a budget, then within ever smaller ones."""
    if budget is None:
        first = unbudgeted(search, floor, limit)
        yield first
        budget = next_budget(first.capacity)
    budget -= budget % ALIGNMENT
    aim = ample = round_up(search.baseline.ample_bytes, ALIGNMENT)
    while (aim := min(aim, budget)) >= 0:
        partitions = [p for p in search.propose(aim) if p.budget <= aim and p.cost <= limit]
        if not partitions:
            return
        if trial := _quickest(search, partitions, min(budget, ample), budget):
            yield trial
            budget = next_budget(trial.capacity)
        aim = next_budget(aim)


def unbudgeted(search: Search[Model], floor: int, limit: float) -> Trial[Model]:
    """The quickest schedule whose SRAM pays for itself. The first `floor` bytes are free."""
    baseline = search.baseline
    most = round_up(max(baseline.peak_bytes, floor), ALIGNMENT)
    partitions = search.propose(min(most, round_up(baseline.ample_bytes, ALIGNMENT)))
    partitions = [p for p in partitions if p.cost <= limit] or partitions
    free = max(floor, baseline.peak_bytes * tuning.NEGLIGIBLE_SHARE, 1)
    best = min(partitions, key=lambda p: p.cost * max(p.budget, free) ** tuning.SPEED_EXPONENT)
    capacity = round_up(best.budget, ALIGNMENT)
    partitions = [p for p in partitions if p.budget <= capacity]
    # If fragmentation takes every allocation past `most`, that is no reason to take a slower one.
    trial = _quickest(search, partitions, capacity, most)
    trial = trial or _quickest(search, partitions, capacity, math.inf)
    assert trial is not None
    reread_bytes = baseline.reread_bytes * tuning.REREAD_ROOM
    trial = _widened(search, trial, reread_bytes, tuning.REREAD_EXPONENT) or trial
    while wider := _widened(
        search, trial, trial.capacity * tuning.MARGIN_STEP, tuning.MARGIN_EXPONENT
    ):
        trial = wider
    return trial


def _widened(
    search: Search[Model], trial: Trial[Model], extra_bytes: float, exponent: float
) -> Trial[Model] | None:
    """The same allocation with more room for weights, if that lowers cycles * bytes ** exponent."""
    if extra_bytes < ALIGNMENT:
        return None
    wider = search.trial(trial.allocation, trial.capacity + round_up(int(extra_bytes), ALIGNMENT))
    growth = wider.capacity / max(trial.capacity, 1)
    return wider if wider.cost * growth**exponent < trial.cost else None


def _quickest(
    search: Search[Model], partitions: Sequence[Partition], capacity: int, budget: float
) -> Trial[Model] | None:
    """Try those with the best estimates. One that needs less leaves more room for weights."""
    distinct = {partition.key: partition for partition in partitions}.values()
    estimated = [search.with_budget(partition, capacity) for partition in distinct]
    best = None
    for partition in sorted(estimated, key=lambda p: p.cost)[: tuning.SPEED_TRIALS]:
        if best and partition.cost > tuning.WORTH_A_TRIAL * best.cost:
            break
        allocation = search.allocate(partition)
        search.correct(partition, allocation)
        if allocation.size_bytes <= budget:
            trial = search.trial(allocation, max(capacity, allocation.size_bytes))
            best = trial if best is None or trial.cost < best.cost else best
    return best
