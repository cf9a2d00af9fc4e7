"""Turns the times of a playback into places in the command stream."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from npuc_ethosu.arch import ALIGNMENT, TableUse
from npuc_ethosu.scheduler.schedule import Load
from npuc_ethosu.scheduler.weights.playback import Command


class _Timed(NamedTuple):
    start: float
    end: float
    load: Load


def place_loads(
    commands: Sequence[Command], tables: Sequence[TableUse], bytes_per_cycle: float
) -> Iterator[tuple[int, Load]]:
    """Every load in order, with the number of the command that it goes before."""
    begins = [command.begin for command in commands]
    steps = [command.step for command in commands]
    timed = [
        _Timed(*command.loading, Load(number, False, 0, command.buffer.size_bytes))
        for number, command in enumerate(commands)
        if command.buffer and command.loading
    ]
    for step, use in enumerate(tables):
        table, idle_from = use.table, use.idle_from
        if table and idle_from is not None:
            number = bisect.bisect_left(steps, step)
            earliest = begins[bisect.bisect_left(steps, idle_from)]
            latest = begins[number] - len(table) / bytes_per_cycle
            _insert(timed, Load(number, True, 0, len(table)), earliest, latest, bytes_per_cycle)
    for start, _, load in timed:
        # Commands are issued two ahead of the one that runs. This is the last place from which a
        # load starts on time, so it is the least likely to hold the commands behind it up.
        position = min(bisect.bisect_left(begins, start) + 1, load.run)
        yields = position > 1 and (
            (commands[position - 2].is_memory_bound and start > begins[position - 2])
            or (commands[position - 2].is_contended and start >= begins[position - 1])
        )
        yield position, load._replace(yields=yields)


def _insert(timed: list[_Timed], table: Load, earliest: float, latest: float, rate: float) -> None:
    """A table goes as late as it can, between two loads or else into the middle of one."""
    time = max(earliest, latest)
    index = bisect.bisect_left(timed, time, key=lambda other: other.start)
    if index and timed[index - 1].end > time:
        start, end, running = timed[index - 1]
        cut = running.start + int((time - start) * rate) // ALIGNMENT * ALIGNMENT
        if start >= earliest:
            index, time = index - 1, start
        elif running.run > table.run and running.start < cut < running.end:
            rest = _Timed(time, end, running._replace(start=cut))
            timed[index - 1 : index] = _Timed(start, time, running._replace(end=cut)), rest
    timed.insert(index, _Timed(time, time, table))
