"""When commands start and end: the two queues, their waits, and their contention for memory."""

from __future__ import annotations

import math
from collections import deque

from npuc.target import Memory, Target
from npuc_ethosu.arch.interface import Estimate, KernelCost
from npuc_ethosu.arch.jobs import CACHE, CONSTANTS

COMMAND_CYCLES = 32  # to start a kernel operation, however small; nothing hides them


def region_memories(target: Target) -> list[Memory]:
    """The memory behind each base address. The operator's own inputs and outputs come last."""
    layout = target.layout
    names = [layout.arena] * 8
    names[CONSTANTS], names[CACHE] = layout.constants, layout.cache or layout.arena
    for base, home in enumerate(target.weight_memories, CACHE + 1):
        names[base] = home.memory
    return [target.memories[name] for name in names]


def dma_cycles(size_bytes: int, source: Memory, destination: Memory | None) -> int:
    """A copy on its own. A `destination` of None is the table memory."""
    busy = _dma_busy_cycles(size_bytes, source, destination)
    read = busy[source.name] + source.read_latency
    return round(
        max(read, busy[destination.name] + destination.write_latency if destination else 0)
    )


def _dma_busy_cycles(size: int, source: Memory, destination: Memory | None) -> dict[str, float]:
    busy = {source.name: size / source.bytes_per_cycle}
    if destination:
        busy[destination.name] = busy.get(destination.name, 0) + size / destination.bytes_per_cycle
    return busy


class _Task:
    """A job in a queue: the cycles it takes on its own, and how many of them are left."""

    __slots__ = ("busy_cycles", "cycles", "job", "remaining")

    def __init__(self, job: int, cycles: float, busy_cycles: dict[str, float]) -> None:
        self.job, self.busy_cycles = job, busy_cycles
        self.cycles = self.remaining = cycles


class Timeline:
    """Takes a stream's actions in order, as the NPU's command processor does.

    The count starts with the first job. `command_memory` holds the stream itself.
    """

    def __init__(self, kernels_in_flight: int, dmas_in_flight: int, command_memory: Memory) -> None:
        self._kernels_in_flight, self._dmas_in_flight = kernels_in_flight, dmas_in_flight
        self._command_memory = command_memory
        self._kernels: deque[_Task] = deque()
        self._dmas: deque[_Task] = deque()
        self._previous: KernelCost | None = None
        self._last_job = 0  # the last kernel operation, whose share is any time with nothing to do
        self._idle_cycles = 0.0  # since the last kernel operation left its steady state
        self._fetch_cycles = 0.0  # spent on command words since the last kernel operation
        self._shares: list[float] = []
        self._bounds: list[str] = []
        self._loads: list[tuple[float, dict[str, float]]] = []
        self._words = [0]  # of each job, and then of the next

    def read_commands(self, words: int) -> None:
        """The command processor takes a cycle for each word at best, while the queues run on."""
        self._words[-1] += words
        if self._shares:
            cycles = 4 * words / self._command_memory.bytes_per_cycle
            self._fetch_cycles += cycles
            self._run(max(cycles, words))

    def start_kernel(self, cost: KernelCost, blockdep: int) -> None:
        self._wait(self._kernels, self._kernels_in_flight - 1)
        # The command words took their time from whatever else used their memory.
        name, busy = self._command_memory.name, dict(cost.busy_cycles)
        busy[name] = busy.get(name, 0.0) + self._fetch_cycles
        stall = max(COMMAND_CYCLES, self._stall_cycles(cost, blockdep))
        self._kernels.append(self._task(max(stall + cost.steady_cycles, busy[name]), busy))
        self._bounds.append(cost.bound)
        self._loads.append((cost.compute_cycles, busy))
        self._previous, self._last_job = cost, self._kernels[-1].job
        self._idle_cycles = self._fetch_cycles = 0.0

    def start_dma(
        self, size_bytes: int, source: Memory, destination: Memory | None, rate: float = math.inf
    ) -> None:
        """`rate` is the most bytes a cycle that the DMA engine itself can move between them."""
        self._wait(self._dmas, self._dmas_in_flight - 1)
        busy = _dma_busy_cycles(size_bytes, source, destination)
        bound = max(busy, key=busy.__getitem__)
        # The latency passes while the DMAs ahead of this one still run.
        ahead = sum(dma.remaining for dma in self._dmas)
        moving = size_bytes / rate
        alone = max(dma_cycles(size_bytes, source, destination), moving + source.read_latency)
        cycles = max(alone - ahead, busy[bound], moving, 1)
        self._dmas.append(self._task(cycles, busy))
        self._bounds.append(bound)
        self._loads.append((0.0, busy))

    def wait_for_kernels(self, outstanding: int) -> None:
        self._wait(self._kernels, outstanding)
        if outstanding == 0 and self._previous:
            self._run(self._previous.drain_cycles - self._idle_cycles)

    def wait_for_dmas(self, outstanding: int) -> None:
        self._wait(self._dmas, outstanding)

    def finish(self) -> Estimate:
        self.wait_for_kernels(0)
        self.wait_for_dmas(0)
        # Rounding the running total keeps the shares' sum equal to the whole.
        total, assigned, shares = 0.0, 0, []
        for share in self._shares:
            total += share
            shares.append(round(total) - assigned)
            assigned += shares[-1]
        return Estimate(assigned, shares, self._bounds, self._words[:-1], self._loads)

    def _stall_cycles(self, cost: KernelCost, blockdep: int) -> float:
        """From the end of the previous operation's steady state to the start of this one's."""
        previous = self._previous
        if previous is None:
            return cost.fill_cycles
        # The first read may come this long before the previous operation's last write.
        lead = blockdep * previous.steady_cycles / previous.blocks
        if blockdep >= previous.blocks:
            lead = previous.fill_cycles + previous.steady_cycles + previous.drain_cycles
        # But nothing is read before the command is issued.
        ahead = self._kernels[0].remaining if self._kernels else 0.0
        return cost.fill_cycles + max(previous.drain_cycles - self._idle_cycles - lead, -ahead)

    def _task(self, cycles: float, busy_cycles: dict[str, float]) -> _Task:
        self._shares.append(0.0)
        self._words.append(0)
        return _Task(len(self._shares) - 1, cycles, busy_cycles)

    def _wait(self, queue: deque[_Task], outstanding: int) -> None:
        while len(queue) > outstanding:
            self._advance(math.inf)

    def _run(self, cycles: float) -> None:
        while cycles > 0:
            cycles -= self._advance(cycles)

    def _advance(self, limit: float) -> float:
        """Run until a job ends or `limit` cycles have passed, and return the time taken."""
        kernels, dmas = self._kernels, self._dmas
        kernel_rate, dma_rate = _shared_rates(kernels[0], dmas[0]) if kernels and dmas else (1, 1)
        kernel_end = kernels[0].remaining / kernel_rate if kernels else math.inf
        dma_end = dmas[0].remaining / dma_rate if dmas else math.inf
        elapsed = min(limit, kernel_end, dma_end)
        self._shares[kernels[0].job if kernels else dmas[0].job if dmas else self._last_job] += (
            elapsed
        )
        if not kernels:
            self._idle_cycles += elapsed
        elif kernel_end > elapsed:
            kernels[0].remaining -= elapsed * kernel_rate
        else:
            kernels.popleft()
        if dma_end <= elapsed:
            dmas.popleft()
        elif dmas:
            dmas[0].remaining -= elapsed * dma_rate
        return elapsed


def _shared_rates(kernel: _Task, dma: _Task) -> tuple[float, float]:
    """The speed of each. Both may have half of a memory, and whatever the other leaves."""
    kernel_rate = dma_rate = 1.0
    for name, busy in dma.busy_cycles.items():
        kernel_load, dma_load = kernel.busy_cycles.get(name, 0.0) / kernel.cycles, busy / dma.cycles
        if kernel_load and dma_load and kernel_load + dma_load > 1:
            kernel_rate = min(kernel_rate, max(0.5, 1 - dma_load) / kernel_load)
            dma_rate = min(dma_rate, max(0.5, 1 - kernel_load) / dma_load)
    return kernel_rate, dma_rate
