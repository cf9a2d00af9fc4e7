"""Loads weights as early as idle SRAM allows, so that slow memory works while the MACs do.

Feature maps already have addresses. Weights take the gaps, in the order that they are needed.
"""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from npuc.memory.problem import Buffer
from npuc_ethosu.hardware import ALIGNMENT, round_up

_CELLS = 2048  # addresses are tracked in this many pieces
_SMALLEST_PIECE = 256  # bytes; a shorter DMA is mostly latency


class Demand(NamedTuple):
    """Weights that steps `first` to `last`, both included, read. Equal keys mean equal bytes."""

    key: object
    size_bytes: int
    first: int
    last: int


class Residence(NamedTuple):
    """Where weights are, from the step before which they are loaded to their last."""

    demand: Demand
    address: int
    start: int
    end: int


class Piece(NamedTuple):
    """Bytes `start` to `end` of a residence, loaded just before `step`."""

    step: int
    residence: int
    start: int
    end: int


class Steps(NamedTuple):
    """How long each step takes, and which ones must find the DMA engine and its memory idle.

    `needs_port` has an entry 2n for a step n that loads a table before any other DMA, and 2n + 1
    for one that reads the slow memory as it runs.
    """

    cycles: Sequence[int]
    needs_port: Sequence[int]


class Gaps:
    """For each address, the step from which nothing seen so far uses it."""

    def __init__(self, buffers: Sequence[Buffer], capacity: int) -> None:
        self._cell = round_up(max(capacity // _CELLS, 1), ALIGNMENT)
        self._free_from = np.zeros(capacity // self._cell, np.int32)
        self._spans = sorted(
            (
                (span.start, span.end, hint + span.low, hint + span.high)
                for buffer in buffers
                if (hint := buffer.hint) is not None
                for span in buffer.spans
            ),
            reverse=True,
        )

    def look_ahead(self, step: int) -> None:
        """Take in the feature maps that start by `step`."""
        while self._spans and self._spans[-1][0] <= step:
            self.claim(*self._spans.pop()[1:])

    def claim(self, end: int, low: int, high: int) -> None:
        cells = self._free_from[low // self._cell : -(-high // self._cell)]
        np.maximum(cells, end, out=cells)

    def is_intact(self, residence: Residence) -> bool:
        """Whether nothing has been put over weights since their last use."""
        low, high = residence.address, residence.address + residence.demand.size_bytes
        cells = self._free_from[low // self._cell : -(-high // self._cell)]
        return bool(cells.max() <= residence.end)

    def find(self, demand: Demand, now: int) -> tuple[int, int] | None:
        """An address that is free by step `now`, or else soonest, and the step it is free from.

        It is beside whatever stays longest, so that gaps open in one piece.
        """
        width, latest, covered = -(-demand.size_bytes // self._cell), self._free_from, 1
        if width > len(latest):
            return None
        while covered < width:
            step = min(covered, width - covered)
            latest, covered = np.maximum(latest[:-step], latest[step:]), covered + step
        (cells,) = (latest <= max(latest.min(), now)).nonzero()
        wall = [demand.last]
        beside = np.concatenate([wall, self._free_from, wall])
        cell = int(cells[np.maximum(beside[cells], beside[cells + width + 1]).argmax()])
        return cell * self._cell, int(latest[cell])


class Prefetcher:
    """Plays the steps and the DMA engine forwards, to issue each load when it holds nothing up.

    A DMA issued while the engine is busy stalls the commands behind it, so a load goes out early
    only if the engine will be idle by the time the next step could start.
    """

    def __init__(self, gaps: Gaps, steps: Steps, bytes_per_cycle: float, latency: int) -> None:
        self.residences: list[Residence] = []
        self.pieces: list[Piece] = []
        self._gaps, self._steps, self._rate, self._latency = gaps, steps, bytes_per_cycle, latency
        self._work = [0, *accumulate(steps.cycles)]
        self._latest: dict[object, int] = {}
        self._step = 0  # the next to be issued
        self._begun = self._ready = 0.0  # when the step before it began, and when it can begin
        self._engine_idle = 0.0

    def place(self, demand: Demand) -> int | None:
        """The residence that meets a demand; None if there is no room. Call in order of need."""
        self._gaps.look_ahead(demand.last)
        number = self._latest.get(demand.key)
        if number is None or not self._gaps.is_intact(self.residences[number]):
            self._wait_for_engine(demand.first)
            found = self._gaps.find(demand, self._step - 1)
            if found is None or found[1] > demand.first:
                return None
            number = self._latest[demand.key] = len(self.residences)
            start = self._load(number, demand, free_from=found[1])
            self.residences.append(Residence(demand, found[0], start, demand.last + 1))
        held = self.residences[number]
        self.residences[number] = held = held._replace(end=max(held.end, demand.last + 1))
        self._gaps.claim(held.end, held.address, held.address + demand.size_bytes)
        return number

    def _next_step(self) -> None:
        self._begun = self._ready
        self._ready += self._steps.cycles[self._step]
        self._step += 1

    def _wait_for_engine(self, needed: int) -> None:
        while self._step < needed and self._engine_idle > self._ready:
            self._next_step()

    def _load(self, number: int, demand: Demand, free_from: int) -> int:
        # A load runs beside the step before it, so that one must have finished with the bytes too.
        while self._step < min(free_from + 1, demand.first):
            self._next_step()
        first_piece, done = len(self.pieces), 0
        while done < demand.size_bytes:
            self._wait_for_engine(demand.first)
            begins = max(self._engine_idle, self._ready if free_from == self._step else self._begun)
            size_bytes = demand.size_bytes - done
            if (
                self._step < demand.first
                and (room := self._bytes_before_port(begins, demand.first)) < size_bytes
            ):
                size_bytes = room if room >= _SMALLEST_PIECE else 0
            if size_bytes:
                self.pieces.append(Piece(self._step, number, done, done + size_bytes))
                self._engine_idle = begins + self._latency + size_bytes / self._rate
                done += size_bytes
            if done < demand.size_bytes:
                self._next_step()
        while self._step < demand.first and self._due(demand.first) < self._engine_idle:
            self._next_step()
        if self._step == demand.first:
            self._ready = max(self._ready, self._engine_idle)
        return self.pieces[first_piece].step

    def _due(self, step: int) -> float:
        """When a later step begins, if nothing holds it up."""
        return self._ready + self._work[step] - self._work[self._step]

    def _bytes_before_port(self, begins: float, needed: int) -> int:
        """How much can be loaded from then until a step, before `needed`, wants the engine."""
        ports = self._steps.needs_port
        position = bisect.bisect_right(ports, 2 * self._step)
        if position == len(ports) or (step := ports[position] // 2) >= needed:
            return 1 << 62
        cycles = self._due(step) - begins - 2 * self._latency - _SMALLEST_PIECE / self._rate
        return int(cycles * self._rate) // ALIGNMENT * ALIGNMENT
