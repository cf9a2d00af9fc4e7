"""Follows the queues, the tables, and each operation's or chain's race with the one before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from npuc_ethosu.simulator.accesses import Accesses, check_written, coincide
from npuc_ethosu.simulator.blockdep import (
    Job,
    blocks,
    broadcast,
    check_block_dependency,
    reads_previous_ofm,
    split,
    under,
)
from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.footprints import AddressSpace, Footprint
from npuc_ethosu.simulator.maps import INTERNAL, FeatureMap
from npuc_ethosu.simulator.operations import Control, Transfer, Window
from npuc_ethosu.simulator.queues import InFlight, Queues
from npuc_ethosu.simulator.u85.chains import check_chain, check_kept_accumulators
from npuc_ethosu.simulator.u85.npu import DMAS_IN_FLIGHT, KERNELS_IN_FLIGHT
from npuc_ethosu.simulator.u85.operations import IndexedTransfer, Kernel, Sampling, Unit
from npuc_ethosu.simulator.u85.transfers import checked_accesses

Reads = dict[str, Footprint]


class Pipeline:
    """A chain joins the queue with its last member, as one kernel operation."""

    def __init__(self, space: AddressSpace) -> None:
        self._space = space
        self._queues = Queues(KERNELS_IN_FLIGHT, DMAS_IN_FLIGHT)
        self._chain: list[tuple[Kernel, Reads]] = []
        self._last: Kernel | None = None
        self._tables = Footprint()

    def control(self, op: Control) -> None:
        if op.name != "DMA_WAIT":
            self._check_no_chain()
        self._queues.control(op)

    def start_transfer(self, op: Transfer | IndexedTransfer) -> None:
        self._check_no_chain()
        accesses = checked_accesses(op, self._space)
        self._queues.start_transfer(InFlight(op.name, op.word, accesses))
        if op.destination.region == INTERNAL:
            self._tables = self._tables.union(accesses.writes["the destination"])

    def start_kernel(self, op: Kernel) -> None:
        check_chain([member for member, _ in self._chain], op)
        check_kept_accumulators(self._last, op)
        reads = _reads(op, self._space)
        self._queues.check_transfers_done(Accesses(reads, {}))
        if op.activation.table and not self._tables.covers(reads["the table"]):
            raise CommandError("its table has not been loaded in full")
        if self._queues.kernels and self._last:
            self._check_after(self._queues.kernels[-1], self._last, op, reads)
        self._chain.append((op, reads))
        if op.ofm.buffer is None:
            self._queues.start_kernel(InFlight(op.name, op.word, self._chain_accesses(op)))
            self._chain, self._last = [], op

    def _check_no_chain(self) -> None:
        if self._chain:
            raise CommandError(f"it comes inside the chain at word {self._chain[0][0].word}")

    def _check_after(self, previous: InFlight, last: Kernel, op: Kernel, reads: Reads) -> None:
        is_fresh = reads_previous_ofm(Accesses(reads, {}), previous, op.maps)
        if is_fresh and op.block_dependency:
            last_blocks = map(last.ofm.lattices, blocks(last.size, last.block, backwards=True))
            check_block_dependency(
                op.block_dependency, _jobs(op), previous, last_blocks, self._space
            )

    def _chain_accesses(self, last: Kernel) -> Accesses:
        ofm, written = last.ofm.map, Footprint()
        if ofm:
            written = self._space.footprint("the OFM", ofm.lattices())
            size_bytes = ofm.size.elements * ofm.element.size_bytes
            check_written("the OFM", ofm.region, written, size_bytes)
        all_reads = {}
        for member, reads in self._chain:
            for name, footprint in reads.items():
                label = name if member is last else f"{name} at word {member.word}"
                all_reads[label] = footprint
                if footprint.meets(written) and not self._in_place(member, name, last):
                    raise unconfirmed(f"the OFM overlaps {label} other than element for element")
        return Accesses(all_reads, {"the OFM": written} if ofm else {})

    def _in_place(self, member: Kernel, name: str, last: Kernel) -> bool:
        """Whether each output element replaces the one input element that it depends on."""
        ifm, ofm = member.maps.get(name), last.ofm.map
        is_pointwise = member.unit in (Unit.ELEMENTWISE, Unit.POOL) and member.window == Window()
        if not (ifm and ofm and is_pointwise) or last.ofm.is_rearranged:
            return False
        return coincide(ifm, ofm, self._space)


def _reads(op: Kernel, space: AddressSpace) -> Reads:
    sources = {name: feature_map.lattices() for name, feature_map in op.maps.items()}
    if op.weights:
        sources["the weight stream"] = list(op.weights.streams)
    if op.scales:
        sources["the scale stream"] = [op.scales]
    if op.activation.place:
        sources["the table"] = [op.activation.place]
    return {name: space.footprint(name, lattices) for name, lattices in sources.items()}


def _jobs(op: Kernel) -> Iterator[Job]:
    """A later member of a chain counts a job for each block, however many its head has."""
    ifm, ifm2 = op.maps.get("the IFM"), op.maps.get("IFM2")
    for block in blocks(op.size, op.block):
        if op.unit is Unit.ELEMENTWISE or ifm is None:
            yield [(each, broadcast(block, each.size, op.size)) for each in op.maps.values()]
            continue
        rows, columns, channels = under(block, op.window)
        if op.sampling:
            rows, columns = _sampled(block[:2], op.sampling, ifm)
        for part in split(ifm.size.depth, op.slice_depth) if op.sums_channels else [channels]:
            job = [(ifm, (rows, columns, part))]
            if ifm2:
                job.append((ifm2, (range(1), channels, part) if op.name == "MATMUL" else block))
            yield job


def _sampled(
    outputs: Sequence[range], sampling: Sequence[Sampling], ifm: FeatureMap
) -> Iterator[range]:
    """The rows and columns under a block of a resize: both neighbours of each sample."""
    for part, (step, offset, unit), length in zip(outputs, sampling, ifm.size, strict=False):
        first, last = ((index * step + offset) // unit for index in (part[0], part[-1]))
        yield range(min(first, length - 1), last + 2)
