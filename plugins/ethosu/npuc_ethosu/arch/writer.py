"""Writes commands in any generation: only the registers that change, and the waits for hazards."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from enum import IntEnum
from typing import Generic, TypeVar

from npuc_ethosu.arch import blockdep
from npuc_ethosu.arch.footprints import Footprint, JobQueue
from npuc_ethosu.arch.jobs import KernelJob

_Code = TypeVar("_Code", bound=IntEnum)


class CommandWriter(Generic[_Code]):
    """`codes` is a generation's command table."""

    def __init__(self, codes: type[_Code], kernels_in_flight: int, dmas_in_flight: int) -> None:
        self.commands: list[tuple[_Code, int]] = []
        self.kernels, self.dmas = JobQueue(kernels_in_flight), JobQueue(dmas_in_flight)
        self.registers: dict[_Code, int] = {}
        self._kernel_wait, self._dma_wait = codes["KERNEL_WAIT"], codes["DMA_WAIT"]
        self._dma_start = codes["DMA_START"]
        self._dependencies: dict[Hashable, int] = {}

    def block_dependency(self, previous: KernelJob, job: KernelJob, limit: int, depth: int) -> int:
        """As `blockdep.block_dependency`, which is asked once for each pair of geometries."""
        key = blockdep.geometry(previous), blockdep.geometry(job), limit, depth
        if (found := self._dependencies.get(key)) is None:
            found = self._dependencies[key] = blockdep.block_dependency(previous, job, limit, depth)
        return found

    def set(self, registers: Mapping[_Code, int]) -> None:
        current = self.registers.get
        changes = [item for item in registers.items() if current(item[0]) != item[1]]
        self.commands += changes
        self.registers.update(changes)

    def define(self, codes: Iterable[_Code]) -> None:
        """Reset values are not documented, so even a register that is not read is given one."""
        self.set({code: 0 for code in codes if code not in self.registers})

    def forget(self, codes: Iterable[_Code]) -> None:
        for code in codes:
            self.registers.pop(code, None)

    def wait_for_dmas(self, touched: Footprint) -> None:
        """For those that conflict, if any do."""
        if (outstanding := self.dmas.wait_for(touched)) is not None:
            self.commands.append((self._dma_wait, outstanding))

    def start_dma(self, touched: Footprint, yields: bool) -> None:
        """After any waits for kernel operations."""
        if (outstanding := self.kernels.wait_for(touched)) is not None:
            self.commands.append((self._kernel_wait, outstanding))
        if yields and self.kernels.wait_until(1):
            self.commands.append((self._kernel_wait, 1))
        self.commands.append((self._dma_start, 0))
        self.dmas.start(touched)
