"""Follows the NPU's two queues, to find the races that running commands in order would hide."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import product
from typing import Generic, NamedTuple, TypeVar

from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.simulator.blockdep import safe_block_dependency
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.footprints import AddressSpace, Footprint
from npuc_ethosu.simulator.maps import SHRAM
from npuc_ethosu.simulator.u55.accesses import (
    INPUT_NAMES,
    Accesses,
    kernel_accesses,
    transfer_accesses,
)
from npuc_ethosu.simulator.u55.npu import KERNELS_IN_FLIGHT, Npu
from npuc_ethosu.simulator.u55.operations import Control, Kernel, Transfer
from npuc_ethosu.simulator.u55.shram import destroys_tables

_Op_co = TypeVar("_Op_co", bound=Kernel | Transfer, covariant=True)


class _InFlight(NamedTuple, Generic[_Op_co]):
    op: _Op_co
    accesses: Accesses

    def __str__(self) -> str:
        return f"the {self.op.name} at word {self.op.word}"


class Pipeline:
    """The operations that may still be running, and the table bytes that are in SHRAM."""

    def __init__(self, npu: Npu, space: AddressSpace) -> None:
        self._npu = npu
        self._space = space
        self._kernels: deque[_InFlight[Kernel]] = deque(maxlen=KERNELS_IN_FLIGHT)
        self._transfers: deque[_InFlight[Transfer]] = deque(maxlen=npu.dmas_in_flight)
        self._tables = Footprint()

    def control(self, op: Control) -> None:
        if op.code in (Code.KERNEL_WAIT, Code.DMA_WAIT):
            queue = self._kernels if op.code is Code.KERNEL_WAIT else self._transfers
            while len(queue) > op.value:
                queue.popleft()

    def start_transfer(self, op: Transfer) -> None:
        accesses = transfer_accesses(op, self._space)
        if self._npu.dmas_in_flight > 1:
            _check_waited(accesses, self._transfers, Code.DMA_WAIT)
        self._transfers.append(_InFlight(op, accesses))
        _check_waited(accesses, self._kernels, Code.KERNEL_WAIT)
        if op.destination.region == SHRAM:
            self._tables = self._tables.union(accesses.writes["the destination"])

    def start_kernel(self, op: Kernel) -> None:
        accesses = kernel_accesses(op, self._npu, self._space)
        _check_waited(accesses, self._transfers, Code.DMA_WAIT)
        self._follow_tables(op, accesses)
        if self._kernels:
            self._check_after(self._kernels[-1], op, accesses)
        self._kernels.append(_InFlight(op, accesses))

    def _follow_tables(self, op: Kernel, accesses: Accesses) -> None:
        if destroys_tables(op, self._npu):
            self._tables = Footprint()
        elif (
            op.activation.table and self._tables.union(accesses.reads["the table"]) != self._tables
        ):
            raise CommandError(
                "its table is not in SHRAM: never loaded, or destroyed by an operation without one"
            )

    def _check_after(self, previous: _InFlight[Kernel], op: Kernel, accesses: Accesses) -> None:
        """Kernel operations read and write in order, so only a read after a write can race."""
        written = previous.accesses.writes["the OFM"]
        fresh = [name for name, footprint in accesses.reads.items() if footprint.meets(written)]
        for name in fresh:
            if name not in INPUT_NAMES:
                raise CommandError(f"a KERNEL_WAIT is missing: {name} is the OFM of {previous}")
        dependency = op.block_dependency
        if dependency and previous.op.activation.table and destroys_tables(op, self._npu):
            raise CommandError(
                f"BLOCKDEP is {dependency}, but must be 0: it destroys the table of {previous}"
            )
        if dependency and fresh:
            safe = safe_block_dependency(op, previous.op, self._space)
            if safe < dependency:
                raise CommandError(
                    f"BLOCKDEP is {dependency}, but above {safe} it may read "
                    f"what {previous} has not yet written"
                )


def _check_waited(
    accesses: Accesses, running: Iterable[_InFlight[Kernel | Transfer]], wait: Code
) -> None:
    for earlier in running:
        reads, writes = earlier.accesses
        pairs = (
            *product(accesses.writes.items(), (reads | writes).items()),
            *product(accesses.reads.items(), writes.items()),
        )
        for (name, footprint), (earlier_name, earlier_footprint) in pairs:
            if footprint.meets(earlier_footprint):
                raise CommandError(
                    f"a {wait.name} is missing: {name} shares bytes with "
                    f"{earlier_name} of {earlier}, which may still be running"
                )
