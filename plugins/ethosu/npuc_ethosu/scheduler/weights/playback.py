"""Plays commands and loads forwards in time, so that slow memory works while the MACs do.

Loads go in the order that they are needed. Each is dated back to when the DMA engine fell idle or
its gap fell free, whichever is later.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from npuc.target import Memory
from npuc_ethosu.arch.u55.costs import KernelCost
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.stream.jobs import Blocking
from npuc_ethosu.scheduler.weights.free_list import Gaps, Piece

_COMMAND_BYTES = 60  # of a typical command, which come from the constants' memory too
_DMA_BYTES = 28  # of the commands that start a DMA
_RESTART_CYCLES = 150  # to empty the pipeline for a load that must wait for the last command


class Spot(NamedTuple):
    """A place for weights. They can start to load at `free_at`; None if they are there already."""

    address: int
    size_bytes: int
    free_at: float | None

    def taken(self, until: float, holder: Hashable) -> Piece:
        return Piece(self.address, self.address + self.size_bytes, until, holder)


class Command(NamedTuple):
    """Some channels of the stripe of `step`, and when they begin.

    `spot` is where their weights are, unless they are read in place. `loading` is when those start
    and end loading, unless they are there already. One that `needs_source` reads so much from the
    slow memory that a load beside it would hold it back.
    """

    step: int
    channels: range
    blocking: Blocking
    begin: float
    spot: Spot | None
    loading: tuple[float, float] | None
    needs_source: bool


class Playback:
    """`now` is when the last command ends, and `loaded_at` when the last load does.

    This clock stops while commands read the slow memory themselves, so that a load always takes
    the same time on it. `cycles` is the true time. A copy is for trying things, and keeps no `log`.
    """

    def __init__(
        self, gaps: Gaps, source: Memory, npu: Accelerator, log: list[Command] | None = None
    ) -> None:
        self.gaps, self.log, self._source, self._npu = gaps, log, source, npu
        self.now = self.loaded_at = self._stopped = 0.0

    def copy(self) -> Playback:
        other = Playback(Gaps(self.gaps.pieces), self._source, self._npu)
        other.now, other.loaded_at, other._stopped = self.now, self.loaded_at, self._stopped
        return other

    @property
    def cycles(self) -> float:
        return self.now + self._stopped

    def lead_after(self, cycles: float) -> float:
        """The cycles of loading for later commands that could be done by that long from now."""
        rate = self._source.bytes_per_cycle
        return self.gaps.fillable_bytes(self.loaded_at, self.now + cycles, rate) / rate

    def find(self, size_bytes: int, holder: Hashable) -> Spot | None:
        if holder is not None and (piece := self.gaps.holding(holder)):
            return Spot(piece.low, piece.high - piece.low, None)
        found = self.gaps.find(size_bytes, self.loaded_at)
        return found and Spot(found[0], size_bytes, found[1])

    def would_idle_for(self, spot: Spot) -> bool:
        """Whether no command before it could hide any of a load."""
        return spot.free_at is not None and spot.free_at >= self.now > 0

    def _load(self, size_bytes: int, free_at: float) -> tuple[float, float]:
        """Load weights for the next command, and return when that starts and ends."""
        start = max(self.loaded_at, free_at)
        is_queued = self._npu.dmas_in_flight > 1 and free_at <= self.loaded_at > 0
        cycles = self._dma_cycles(size_bytes) - is_queued * self._source.read_latency
        self.loaded_at = start + cycles + _RESTART_CYCLES * (free_at >= self.now > 0)
        self.now = max(self.now, self.loaded_at)
        return start, self.loaded_at

    def load_table(self, size_bytes: int, must_wait: bool) -> None:
        """Tables go between the other loads. One that `must_wait` for the last command stalls."""
        self.loaded_at += self._dma_cycles(size_bytes)
        stall = self._dma_cycles(size_bytes) + _RESTART_CYCLES if must_wait else 0
        self.now = max(self.now + stall, self.loaded_at)

    def _dma_cycles(self, size_bytes: int) -> float:
        return (size_bytes + _DMA_BYTES) / self._source.bytes_per_cycle + self._source.read_latency

    def run(
        self, step: int, channels: range, blocking: Blocking, cost: KernelCost, spot: Spot | None
    ) -> None:
        """Run a command, once its weights are at `spot`."""
        loading = None
        if spot and spot.free_at is not None:
            loading = self._load(spot.size_bytes, spot.free_at)
        busy = cost.busy_cycles.get(self._source.name, 0.0)
        needs_source = 2 * busy > cost.cycles
        if self.log is not None:
            self.log.append(
                Command(step, channels, blocking, self.now, spot, loading, needs_source)
            )
        busy = min(busy + _COMMAND_BYTES / self._source.bytes_per_cycle, cost.cycles - 1)
        self._stopped += busy
        self.now += cost.cycles - busy
        if needs_source:
            self.loaded_at = max(self.loaded_at, self.now)

    def limit_lead(self, cycles: float) -> None:
        """Loads that are earlier than any use for them would only take up room."""
        self.loaded_at = max(self.loaded_at, self.now - cycles)
