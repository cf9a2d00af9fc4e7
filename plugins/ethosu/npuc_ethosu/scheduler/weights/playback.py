"""Plays commands and loads forwards in time, so that slow memory works while the MACs do.

Loads go in the order that they are needed. Each is dated back to when the DMA engine fell idle or
its buffer fell free, whichever is later. If it has time to spare, it lets contended commands pass.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from npuc.target import Memory
from npuc_ethosu.arch import Architecture, BlockConfig, KernelCost
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.weights.contention import Contended, loss_beside_load, quietest_start
from npuc_ethosu.scheduler.weights.free_list import Extent, FreeList


class WeightBuffer(NamedTuple):
    """A place for weights. They can start to load at `free_at`; None if they are there already."""

    address: int
    size_bytes: int
    free_at: float | None
    has_scales: bool = True

    def taken(self, until: float, holder: Hashable) -> Extent:
        return Extent(self.address, self.address + self.size_bytes, until, holder)


class Command(NamedTuple):
    """Some channels of the stripe of `step`, and when they begin.

    `buffer` is where their weights are, unless they are read in place. `loading` is when those
    start and end loading, unless they are there already. One that `is_memory_bound` reads so much
    from the slow memory that a load beside it would hold it back. One that `is_contended` would
    lose time to a load too, in the fast memory.
    """

    step: int
    channels: range
    config: BlockConfig
    begin: float
    buffer: WeightBuffer | None
    loading: tuple[float, float] | None
    is_memory_bound: bool
    is_contended: bool = False


class Playback:
    """`now` is when the last command ends, and `loaded_at` when the last load does.

    This clock stops while commands read the slow memory themselves, so that a load always takes
    the same time on it. `cycles` is the true time. A copy is for trying things, and keeps no `log`.
    """

    def __init__(
        self,
        free_list: FreeList,
        source: Memory,
        fast: Memory,
        npu: Architecture,
        log: list[Command] | None = None,
    ) -> None:
        self.free_list, self.log, self._source, self._npu = free_list, log, source, npu
        self.now = self.loaded_at = self._stopped = 0.0
        self._fast = fast
        self._contended: Contended | None = None

    def copy(self) -> Playback:
        other = Playback(FreeList(self.free_list.extents), self._source, self._fast, self._npu)
        other._contended = self._contended
        other.now, other.loaded_at, other._stopped = self.now, self.loaded_at, self._stopped
        return other

    @property
    def cycles(self) -> float:
        return self.now + self._stopped

    def lead_after(self, cycles: float) -> float:
        """The cycles of loading for later commands that could be done by that long from now."""
        rate = self._source.bytes_per_cycle
        return self.free_list.fillable_bytes(self.loaded_at, self.now + cycles, rate) / rate

    def find(self, size_bytes: int, holder: Hashable) -> WeightBuffer | None:
        if holder is not None and (extent := self.free_list.holding(holder)):
            return WeightBuffer(extent.low, extent.high - extent.low, None)
        found = self.free_list.find(size_bytes, self.loaded_at)
        return found and WeightBuffer(found[0], size_bytes, found[1])

    def would_idle_for(self, buffer: WeightBuffer) -> bool:
        """Whether no command before it could hide any of a load."""
        return buffer.free_at is not None and buffer.free_at >= self.now > 0

    def _load(self, size_bytes: int, free_at: float, lead: float) -> tuple[float, float]:
        """Load weights for the next command, and return when that starts and ends.

        It is put off only as far as leaves that `lead`.
        """
        start = max(self.loaded_at, free_at)
        is_queued = self._npu.dmas_in_flight > 1 and free_at <= self.loaded_at > 0
        cycles = self._dma_cycles(size_bytes) - is_queued * self._source.read_latency
        if self._contended and self._contended.end > start:
            start, lost = quietest_start(self._contended, start, self.now - lead - cycles, cycles)
            self._stopped += lost
        self.loaded_at = start + cycles + tuning.RESTART_CYCLES * (free_at >= self.now > 0)
        self.now = max(self.now, self.loaded_at)
        return start, self.loaded_at

    def load_table(self, size_bytes: int, must_wait: bool) -> None:
        """Tables go between the other loads. One that `must_wait` for the last command stalls."""
        self.loaded_at += self._dma_cycles(size_bytes)
        stall = self._dma_cycles(size_bytes) + tuning.RESTART_CYCLES if must_wait else 0
        self.now = max(self.now + stall, self.loaded_at)

    def _dma_cycles(self, size_bytes: int) -> float:
        return (
            size_bytes + tuning.DMA_COMMAND_BYTES
        ) / self._source.bytes_per_cycle + self._source.read_latency

    def loss(self, cost: KernelCost) -> float:
        """The share of its time that a command would lose to a load beside it."""
        return loss_beside_load(
            cost.busy_cycles.get(self._fast.name, 0.0) / cost.cycles,
            self._source.bytes_per_cycle / self._fast.bytes_per_cycle,
        )

    def run(
        self,
        step: int,
        channels: range,
        config: BlockConfig,
        cost: KernelCost,
        buffer: WeightBuffer | None,
        lead: float,
    ) -> None:
        """Run a command, once its weights are in `buffer`. Later ones want that `lead` by then."""
        loading = None
        if buffer and buffer.free_at is not None:
            loading = self._load(buffer.size_bytes, buffer.free_at, lead)
        busy = cost.busy_cycles.get(self._source.name, 0.0)
        is_memory_bound = busy > tuning.MEMORY_BOUND_SHARE * cost.cycles
        loss = self.loss(cost)
        begin = self.now
        if self.log is not None:
            self.log.append(
                Command(step, channels, config, begin, buffer, loading, is_memory_bound, loss > 0)
            )
        busy += tuning.KERNEL_COMMAND_BYTES / self._source.bytes_per_cycle
        self._stopped += busy
        self.now += max(cost.cycles - busy, 1)
        if is_memory_bound:
            self.loaded_at = max(self.loaded_at, self.now)
        elif loss:
            self._contended = Contended(begin, self.now, loss, self._contended)

    def limit_lead(self, cycles: float) -> None:
        """Loads that are earlier than any use for them would only take up room."""
        self.loaded_at = max(self.loaded_at, self.now - cycles)
