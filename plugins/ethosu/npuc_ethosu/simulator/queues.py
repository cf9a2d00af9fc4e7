"""The NPU's two queues, to find the races that running commands in order would hide."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from npuc_ethosu.simulator.accesses import Accesses
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.operations import Control


class InFlight(NamedTuple):
    """An operation that may still be running, with the index of its command's word."""

    name: str
    word: int
    accesses: Accesses

    def __str__(self) -> str:
        return f"the {self.name} at word {self.word}"


class Queues:
    """Kernel operations keep their order among themselves: BLOCKDEP is checked elsewhere."""

    def __init__(self, kernels_in_flight: int, dmas_in_flight: int) -> None:
        self.kernels: deque[InFlight] = deque(maxlen=kernels_in_flight)
        self._transfers: deque[InFlight] = deque(maxlen=dmas_in_flight)

    def control(self, op: Control) -> None:
        if op.name == "KERNEL_WAIT":
            _wait(self.kernels, op.value)
        elif op.name == "DMA_WAIT":
            _wait(self._transfers, op.value)

    def start_transfer(self, transfer: InFlight) -> None:
        if self._transfers.maxlen != 1:
            _check_waited(transfer.accesses, self._transfers, "DMA_WAIT")
        _check_waited(transfer.accesses, self.kernels, "KERNEL_WAIT")
        self._transfers.append(transfer)

    def start_kernel(self, kernel: InFlight) -> None:
        self.check_transfers_done(kernel.accesses)
        self.kernels.append(kernel)

    def check_transfers_done(self, accesses: Accesses) -> None:
        _check_waited(accesses, self._transfers, "DMA_WAIT")


def _wait(queue: deque[InFlight], outstanding: int) -> None:
    while len(queue) > outstanding:
        queue.popleft()


def _check_waited(accesses: Accesses, running: Iterable[InFlight], wait: str) -> None:
    for earlier in running:
        reads, writes = earlier.accesses
        pairs = (
            *product(accesses.writes.items(), (reads | writes).items()),
            *product(accesses.reads.items(), writes.items()),
        )
        for (name, footprint), (earlier_name, earlier_footprint) in pairs:
            if footprint.meets(earlier_footprint):
                raise CommandError(
                    f"a {wait} is missing: {name} shares bytes with "
                    f"{earlier_name} of {earlier}, which may still be running"
                )
