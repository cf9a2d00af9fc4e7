"""Cuts a schedule into several streams, between which the CPU writes rows of the input."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from npuc.backend import Artifact, Probe, Rows
from npuc_ethosu.arch import Architecture
from npuc_ethosu.scheduler.schedule import Load, Run, Schedule
from npuc_ethosu.scheduler.source import DRIVER_CALL_CYCLES, is_source


def in_parts(
    schedule: Schedule,
    offsets: Sequence[int],
    npu: Architecture,
    generate: Callable[[Schedule], Artifact],
    probes: Iterable[Probe],
) -> Artifact:
    """Each stream but the first is charged for its call of the driver.

    `probes` are those of the whole schedule: no one stream shows that a tensor is written twice.
    """
    probed = {probe.tensor for probe in probes}
    runs = schedule.runs
    by_kind = groupby(range(len(runs)), lambda step: is_source(runs[step].kernel))
    groups = [list(steps) for _, steps in by_kind]
    parts: list[Rows | Artifact] = []
    streams: list[Artifact] = []
    for steps, loads in zip(groups, _loads(schedule, [steps[0] for steps in groups]), strict=True):
        own = runs[steps[0] : steps[-1] + 1]
        if is_source(own[0].kernel):
            parts += _rows(own, schedule, offsets)
            continue
        stream = generate(schedule._replace(runs=own, loads=_with_tables(own, loads, npu)))
        kept = tuple(probe for probe in stream.probes if probe.tensor in probed)
        cycles = stream.cycles + DRIVER_CALL_CYCLES * bool(streams)
        streams.append(replace(stream, cycles=cycles, probes=kept))
        parts.append(streams[-1])
    cycles = sum(stream.cycles for stream in streams)
    return Artifact(b"", streams[0].custom_options, cycles, parts=tuple(parts))


def _loads(schedule: Schedule, starts: Sequence[int]) -> list[dict[int, list[Load]]]:
    """For each group of runs. A load waits for the stream that needs it, so none is in flight when
    a stream stops.
    """
    found: list[dict[int, list[Load]]] = [{} for _ in starts]
    for position, loads in sorted(schedule.loads.items()):
        for load in loads:
            group = bisect_right(starts, load.run) - 1
            at = max(position - starts[group], 0)
            moved = load._replace(run=load.run - starts[group], yields=load.yields and at > 1)
            found[group].setdefault(at, []).append(moved)
    return found


def _with_tables(
    runs: Sequence[Run], loads: dict[int, list[Load]], npu: Architecture
) -> dict[int, list[Load]]:
    """The driver may reset the NPU before a stream, which must therefore load all its tables."""
    loaded: set[tuple[int, bytes | None]] = set()
    lost = []
    for number, run in enumerate(runs):
        tables = (runs[load.run] for load in loads.get(number, ()) if load.is_table)
        loaded.update((user.table_slot, npu.table_data(user.kernel)) for user in tables)
        if (table := npu.table_data(run.kernel)) and (run.table_slot, table) not in loaded:
            loaded.add((run.table_slot, table))
            lost.append(Load(number, True, 0, len(table)))
    return {**loads, 0: [*lost, *loads.get(0, ())]}


def _rows(runs: Sequence[Run], schedule: Schedule, offsets: Sequence[int]) -> Iterator[Rows]:
    """Consecutive stripes of the source as one, but in two where the buffer wraps."""
    view = runs[0].kernel.ofm
    storage, buffer = schedule.places[view.tensor]
    assert buffer is not None
    row_bytes = view.stride_y * view.dtype.size_bytes
    start, end = runs[0].rows.start * row_bytes, runs[-1].rows.stop * row_bytes
    while start < end:
        at = start % storage.size_bytes
        size_bytes = min(end - start, storage.size_bytes - at)
        yield Rows(start, size_bytes, offsets[buffer] + at)
        start += size_bytes
