"""When commands start and end: the two queues, their waits, and their contention for memory."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from npuc.target.model import Memory
from npuc_ethosu.hardware import Accelerator

if TYPE_CHECKING:
    from npuc_ethosu.costs.kernel import KernelCost

COMMAND_CYCLES = 32  # to start any kernel operation, however small; nothing hides them


def dma_cycles(size_bytes: int, source: Memory, destination: Memory | None) -> int:
    """A copy on its own. A `destination` of None is SHRAM."""
    read = size_bytes / source.bytes_per_cycle + source.read_latency
    if destination is None:
        return round(read)
    write = size_bytes / destination.bytes_per_cycle + destination.write_latency
    if destination is source:
        return round(read + size_bytes / source.bytes_per_cycle)
    return round(max(read, write))


class Estimate(NamedTuple):
    """The cycles of a stream, then the share and the bound of each kernel operation and DMA.

    A cycle is the share of the kernel operation that runs in it or, if none does, of the DMA.
    """

    cycles: int
    job_cycles: list[int]
    job_bounds: list[str]


class _Task:
    """A job in a queue, with the time it still needs on its own and its load on each memory."""

    __slots__ = ("job", "loads", "remaining")

    def __init__(self, job: int, cycles: float, busy_cycles: dict[str, float]) -> None:
        self.job, self.remaining = job, cycles
        self.loads = {name: busy / cycles for name, busy in busy_cycles.items()}


class Timeline:
    """Takes a stream's actions in order, as the NPU's command processor does."""

    def __init__(self, npu: Accelerator) -> None:
        self._npu = npu
        self._now = 0.0
        self._kernels: deque[_Task] = deque()
        self._dmas: deque[_Task] = deque()
        self._previous: KernelCost | None = None
        self._previous_job = 0
        self._idle_cycles = 0.0  # since the last kernel operation left its steady state
        self._shares: list[float] = []
        self._bounds: list[str] = []
        self._unassigned = 0.0

    def read_commands(self, cycles: float) -> None:
        """The command processor is busy with register writes while the queues run on."""
        while cycles > 0:
            cycles -= self._advance(cycles)

    def start_kernel(self, cost: KernelCost, blockdep: int) -> None:
        self._wait(self._kernels, self._npu.kernels_in_flight - 1)
        stall = cost.fill_cycles
        if previous := self._previous:
            hidden = self._idle_cycles + self._lead_cycles(previous, blockdep)
            stall = max(0.0, stall + previous.drain_cycles - hidden)
            if not self._kernels:
                stall = max(stall, cost.fill_cycles)
        self._previous, self._previous_job, self._idle_cycles = cost, len(self._shares), 0.0
        cycles = COMMAND_CYCLES + stall + cost.steady_cycles
        self._kernels.append(self._task(cycles, cost.busy_cycles, cost.bound))

    def start_dma(self, size_bytes: int, source: Memory, destination: Memory | None) -> None:
        self._wait(self._dmas, self._npu.dmas_in_flight - 1)
        busy = {source.name: size_bytes / source.bytes_per_cycle}
        if destination:
            write = size_bytes / destination.bytes_per_cycle
            busy[destination.name] = busy.get(destination.name, 0.0) + write
        bound = max(busy, key=busy.__getitem__)
        # Behind another DMA, the latency has passed by the time this one's turn comes.
        cycles = busy[bound] if self._dmas else dma_cycles(size_bytes, source, destination)
        self._dmas.append(self._task(max(cycles, 1), busy, bound))

    def wait_for_kernels(self, outstanding: int) -> None:
        self._wait(self._kernels, outstanding)
        if outstanding == 0 and self._previous:
            self.read_commands(self._previous.drain_cycles - self._idle_cycles)

    def wait_for_dmas(self, outstanding: int) -> None:
        self._wait(self._dmas, outstanding)

    def finish(self) -> Estimate:
        self.wait_for_kernels(0)
        self.wait_for_dmas(0)
        if self._shares:
            self._shares[-1] += self._unassigned
        # Rounding the running total keeps the shares' sum equal to the whole.
        total, shares, assigned = 0.0, [], 0
        for share in self._shares:
            total += share
            shares.append(round(total) - assigned)
            assigned += shares[-1]
        return Estimate(assigned, shares, self._bounds)

    @staticmethod
    def _lead_cycles(previous: KernelCost, blockdep: int) -> float:
        """How long before the previous operation's last write the next may start to read."""
        if blockdep >= previous.blocks:
            return previous.fill_cycles + previous.steady_cycles + previous.drain_cycles
        return blockdep * previous.steady_cycles / previous.blocks

    def _task(self, cycles: float, busy_cycles: dict[str, float], bound: str) -> _Task:
        self._shares.append(self._unassigned)
        self._bounds.append(bound)
        self._unassigned = 0.0
        return _Task(len(self._shares) - 1, cycles, busy_cycles)

    def _wait(self, queue: deque[_Task], outstanding: int) -> None:
        while len(queue) > outstanding:
            self._advance(float("inf"))

    def _advance(self, limit: float) -> float:
        """Run until a job ends or `limit` cycles have passed, and return the time taken."""
        heads = [queue for queue in (self._kernels, self._dmas) if queue]
        if not self._kernels and not self._dmas:
            self._unassigned += limit
            self._idle_cycles += limit
            return limit
        rates = _shared_rates(heads[0][0], heads[1][0]) if len(heads) == 2 else (1.0,)
        needs = [queue[0].remaining / rate for queue, rate in zip(heads, rates, strict=True)]
        elapsed = min(limit, *needs)
        self._shares[heads[0][0].job] += elapsed
        if not self._kernels:
            self._idle_cycles += elapsed
        for queue, rate, need in zip(heads, rates, needs, strict=True):
            queue[0].remaining -= elapsed * rate
            if need <= elapsed:
                queue.popleft()
        return elapsed


def _shared_rates(kernel: _Task, dma: _Task) -> tuple[float, float]:
    """The speed of each. Both may have half of a memory, and whatever the other leaves."""
    kernel_rate = dma_rate = 1.0
    for name, dma_load in dma.loads.items():
        kernel_load = kernel.loads.get(name, 0.0)
        if kernel_load + dma_load > 1:
            kernel_rate = min(kernel_rate, max(0.5, 1 - dma_load) / kernel_load)
            dma_rate = min(dma_rate, max(0.5, 1 - kernel_load) / dma_load)
    return kernel_rate, dma_rate
