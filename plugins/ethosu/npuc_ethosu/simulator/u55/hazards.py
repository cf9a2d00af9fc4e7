"""Follows the queues, the tables in SHRAM, and each kernel operation's race with the last."""

from __future__ import annotations

from collections.abc import Iterator

from npuc_ethosu.simulator.accesses import Accesses, transfer_accesses
from npuc_ethosu.simulator.blockdep import (
    Job,
    blocks,
    broadcast,
    check_block_dependency,
    reads_previous_ofm,
    split,
    under,
)
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.footprints import AddressSpace, Footprint
from npuc_ethosu.simulator.maps import INTERNAL
from npuc_ethosu.simulator.operations import Control, Transfer
from npuc_ethosu.simulator.queues import InFlight, Queues
from npuc_ethosu.simulator.u55.accesses import (
    INPUT_NAMES,
    kernel_accesses,
)
from npuc_ethosu.simulator.u55.npu import KERNELS_IN_FLIGHT, Npu
from npuc_ethosu.simulator.u55.operations import Kernel
from npuc_ethosu.simulator.u55.shram import destroys_tables


class Pipeline:
    """The operations that may still be running, and the table bytes that are in SHRAM."""

    def __init__(self, npu: Npu, space: AddressSpace) -> None:
        self._npu = npu
        self._space = space
        self._queues = Queues(KERNELS_IN_FLIGHT, npu.dmas_in_flight)
        self._last: Kernel | None = None
        self._tables = Footprint()

    def control(self, op: Control) -> None:
        self._queues.control(op)

    def start_transfer(self, op: Transfer) -> None:
        accesses = transfer_accesses(op, self._space)
        self._queues.start_transfer(InFlight(op.name, op.word, accesses))
        if op.destination.region == INTERNAL:
            self._tables = self._tables.union(accesses.writes["the destination"])

    def start_kernel(self, op: Kernel) -> None:
        accesses = kernel_accesses(op, self._npu, self._space)
        previous = self._queues.kernels[-1] if self._queues.kernels else None
        self._queues.start_kernel(InFlight(op.name, op.word, accesses))
        self._follow_tables(op, accesses)
        if previous and self._last:
            self._check_after(previous, self._last, op, accesses)
        self._last = op

    def _follow_tables(self, op: Kernel, accesses: Accesses) -> None:
        if destroys_tables(op, self._npu):
            self._tables = Footprint()
        elif op.activation.table and not self._tables.covers(accesses.reads["the table"]):
            raise CommandError(
                "its table is not in SHRAM: never loaded, or destroyed by an operation without one"
            )

    def _check_after(
        self, previous: InFlight, last: Kernel, op: Kernel, accesses: Accesses
    ) -> None:
        is_fresh = reads_previous_ofm(accesses, previous, INPUT_NAMES)
        dependency = op.block_dependency
        if dependency and last.activation.table and destroys_tables(op, self._npu):
            raise CommandError(
                f"BLOCKDEP is {dependency}, but must be 0: it destroys the table of {previous}"
            )
        if dependency and is_fresh:
            last_blocks = map(last.ofm.lattices, blocks(last.ofm.size, last.block, backwards=True))
            check_block_dependency(dependency, _jobs(op), previous, last_blocks, self._space)


def _jobs(op: Kernel) -> Iterator[Job]:
    for block in blocks(op.ofm.size, op.block):
        rows, columns, channels = under(block, op.window)
        for part in split(op.ifm.size.depth, op.slice_depth) if op.sums_channels else [channels]:
            box = rows, columns, part
            yield [(ifm, broadcast(box, ifm.size, op.ifm.size)) for ifm in op.inputs]
