"""Turns segments into stripes, and stripes into the exact bytes that each tensor needs when."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from npuc.memory import Buffer, Span
from npuc.schedule import (
    Stripe,
    dependants,
    dependencies,
    form_groups,
    group_violations,
    interleave,
)
from npuc_ethosu.arch import round_up
from npuc_ethosu.scheduler.cascade.partition import Segment
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.source import is_source
from npuc_ethosu.scheduler.storage import Storage

_Touch = tuple[int, int, int]  # a step, and the rows that it reads or writes


class Unrolled(NamedTuple):
    """Each stripe is one step. `steps` gives each segment's, and `buffer_of` each tensor's."""

    stripes: tuple[Stripe, ...]
    steps: tuple[range, ...]
    storages: tuple[Storage, ...]
    buffers: tuple[Buffer, ...]
    buffer_of: Mapping[int, int]


def unroll(problem: Problem, segments: Sequence[Segment], storages: Sequence[Storage]) -> Unrolled:
    stripes, steps = _stripes(problem, segments, storages)
    touches: list[list[_Touch]] = [[] for _ in storages]
    for step, (index, first, last) in enumerate(stripes):
        stage = problem.stages[index]
        for access in (*stage.reads, stage.write):
            touches[access.tensor].append((step, *access.rows(first, last)))
    segment_of = [s for s in segments for _ in range(s.first, s.last + 1)]
    storages = list(storages)
    buffers: list[Buffer] = []
    buffer_of = {}
    for number, (storage, life) in enumerate(zip(storages, problem.live_ranges, strict=True)):
        if storage.tensor.data is not None:
            continue
        arrives, stays = life.first < 0, life.last == len(problem.stages)
        every_row = [(0, 0, storage.rows)], [(max(len(stripes) - 1, 0), 0, storage.rows)]
        live = _live_rows(every_row[0] * arrives + touches[number] + every_row[1] * stays)
        is_inner = not arrives and not stays and life.first < life.last
        if is_inner and segment_of[life.first] is segment_of[life.last]:
            if life.first in problem.recomputed:
                own = touches[number]  # a write and then a read, for each stripe
                live = [span for n in range(0, len(own), 2) for span in _live_rows(own[n : n + 2])]
            period = problem.wrap_period(number)
            rows = round_up(max(span.high - span.low for span in live), period or 1)
            rolls = period and rows < storage.rows
            storage = storage._replace(memory=problem.fast, rolling_rows=rows if rolls else 0)
            storages[number] = storage
        buffer_of[number] = len(buffers)
        buffers.append(_buffer(storage, live))
    for index in (segment.first for segment in segments if segment.heights is None):
        if (old := problem.overwritable(index, storages)) is not None:
            new = buffer_of[problem.stages[index].write.tensor]
            buffers[new] = buffers[new]._replace(within=(buffer_of[old], 0))
    return Unrolled(tuple(stripes), tuple(steps), tuple(storages), tuple(buffers), buffer_of)


def _stripes(
    problem: Problem, segments: Sequence[Segment], storages: Sequence[Storage]
) -> tuple[list[Stripe], list[range]]:
    stages = problem.stages
    consumers = dependants(dependencies(stages))
    compute_at = {index: consumers[index][0] for s in segments for index in range(s.first, s.last)}
    groups = form_groups(stages, compute_at)
    problems = group_violations(stages, groups)
    assert not problems, problems
    stripes: list[Stripe] = []
    steps = []
    lies_low: set[int] = set()  # tensors that grew upwards, and so have room above them
    for segment, group in zip(segments, groups, strict=True):
        inputs = [a.tensor for index in group for a in stages[index].reads]
        dying = [
            number
            for number in inputs
            if problem.live_ranges[number].first
            < segment.first
            <= problem.live_ranges[number].last
            <= segment.last
        ]
        largest = max(dying, key=lambda number: storages[number].size_bytes, default=None)
        if any(is_source(problem.kernels[index]) for index in group):
            largest = None  # A streamed input arrives from the top down.
        start = len(stripes)
        if segment.heights is None:
            stripes.append(Stripe(segment.first, 0, stages[segment.first].iterations))
            in_place = problem.overwritable(segment.first, storages) is not None
        else:
            heights = dict(zip(group, segment.heights, strict=True))
            stripes += interleave(stages, group, heights, largest in lies_low, problem.recomputed)
            in_place = False
        if (largest in lies_low) == in_place:
            lies_low.add(stages[segment.last].write.tensor)
        steps.append(range(start, len(stripes)))
    return stripes, steps


def _live_rows(touches: list[_Touch]) -> list[Span]:
    """At any step, the rows that matter are those touched both by then and from then on."""
    if not touches:
        return []
    steps, lows, highs = zip(*touches, strict=True)
    low_before, high_before = list(accumulate(lows, min)), list(accumulate(highs, max))
    low_after = list(accumulate(lows[::-1], min))[::-1]
    high_after = list(accumulate(highs[::-1], max))[::-1]
    spans = []
    first = 0  # the first of the touches in this step
    for n, step in enumerate(steps):
        is_last = n + 1 == len(steps)
        if not is_last and steps[n + 1] == step:
            continue
        low, high = max(low_before[n], low_after[first]), min(high_before[n], high_after[first])
        spans.append(Span(step, step + 1, low, high))
        first = n + 1
        if not is_last and steps[first] > step + 1:
            low, high = max(low_before[n], low_after[first]), min(high_before[n], high_after[first])
            if low < high:
                spans.append(Span(step + 1, steps[first], low, high))
    return spans


def _buffer(storage: Storage, live_rows: list[Span]) -> Buffer:
    size_bytes, row_bytes = storage.size_bytes, storage.row_bytes
    spans: list[Span] = []
    for start, end, low, high in live_rows:
        low, high = (0, size_bytes) if storage.rolling_rows else (low * row_bytes, high * row_bytes)
        if spans and (spans[-1].end, spans[-1].low, spans[-1].high) == (start, low, high):
            start = spans.pop().start
        spans.append(Span(start, end, low, high))
    return Buffer(storage.tensor.name, size_bytes, storage.memory, tuple(spans))
