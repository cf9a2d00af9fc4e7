"""Cuts a schedule into several streams, between which the CPU writes rows of the input."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from npuc.backend import Artifact, Probe, Rows
from npuc_ethosu.arch import Architecture
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.scheduler.schedule import Load, Run, Schedule
from npuc_ethosu.scheduler.source import DRIVER_CALL_CYCLES, is_source

_MOVED_BYTES_PER_CYCLE = 2  # by the CPU: a load and a store for each word


def in_parts(
    schedule: Schedule,
    offsets: Sequence[int],
    npu: Architecture,
    generate: Callable[[Schedule, Sequence[int]], Artifact],
    probes: Iterable[Probe],
) -> Artifact:
    """Each stream but the first is charged for its call of the driver.

    `probes` are those of the whole schedule: no one stream shows that a tensor is written twice.
    """
    probed = {probe.tensor for probe in probes}
    runs = schedule.runs
    by_kind = groupby(range(len(runs)), lambda step: is_source(runs[step].kernel))
    groups = [list(steps) for _, steps in by_kind]
    rows = _Input(schedule, offsets, npu.permits.allows(Setting.NHWC_ROLLING_BUFFER))
    parts: list[Rows | Artifact] = []
    streams: list[Artifact] = []
    for steps, loads in zip(groups, _loads(schedule, [steps[0] for steps in groups]), strict=True):
        own = runs[steps[0] : steps[-1] + 1]
        if is_source(own[0].kernel):
            parts += rows.fill(own)
            continue
        part = schedule._replace(runs=own, loads=_with_tables(own, loads, npu), places=rows.places)
        stream = generate(part, rows.offsets)
        kept = tuple(probe for probe in stream.probes if probe.tensor in probed)
        cycles = stream.cycles + DRIVER_CALL_CYCLES * bool(streams)
        cycles, rows.moved_bytes = cycles + rows.moved_bytes // _MOVED_BYTES_PER_CYCLE, 0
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


class _Input:
    """The streamed tensor, and the `offsets` and `places` with which the next stream finds it.

    Where a rolling buffer may not wrap, the CPU slides the rows that are still needed to its start.
    A stream then sees part of a whole tensor that begins below the buffer.
    """

    def __init__(self, schedule: Schedule, offsets: Sequence[int], may_wrap: bool) -> None:
        view = next(run.kernel.ofm for run in schedule.runs if is_source(run.kernel))
        storage, buffer = schedule.places[view.tensor]
        assert buffer is not None
        self._buffer, self._offset, self._size_bytes = buffer, offsets[buffer], storage.size_bytes
        self._row_bytes = view.stride_y * view.dtype.size_bytes
        self._slides = bool(storage.rolling_rows) and not may_wrap
        self.offsets, self.places = list(offsets), dict(schedule.places)
        self.moved_bytes = 0  # since it was last cleared
        if self._slides:
            self.places[view.tensor] = storage._replace(rolling_rows=0), buffer

    def fill(self, runs: Sequence[Run]) -> Iterator[Rows]:
        """Consecutive stripes of the source as one, as far as the buffer's end allows."""
        start, end = runs[0].rows.start * self._row_bytes, runs[-1].rows.stop * self._row_bytes
        while start < end:
            at = 0 if self._slides else start % self._size_bytes
            stop = min(end, start + self._size_bytes - at)
            first = max(stop - self._size_bytes, 0) if self._slides else start
            yield Rows(first, stop - first, self._offset + at)
            if self._slides:
                self.offsets[self._buffer] = self._offset - first
                self.moved_bytes += start - first
            start = stop
