"""DMAs of one to three dimensions, of which one side may take its rows by index."""

from __future__ import annotations

from math import prod

from npuc_ethosu.simulator.accesses import Accesses, check_written, transfer_accesses
from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.maps import INTERNAL, Lattice
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.operations import Transfer
from npuc_ethosu.simulator.registers import Registers, choice
from npuc_ethosu.simulator.rules import check_stream_alignment
from npuc_ethosu.simulator.u85.operations import IndexedTransfer

_INTERNAL, _INDEXED = 0x100, 0x800
_INDEX_BYTES = 4
_WORK_PER_INDEX = 2048


def read_transfer(registers: Registers, word: int) -> Transfer | IndexedTransfer:
    source_bits, bits = registers["DMA0_SRC_REGION"], registers["DMA0_DST_REGION"]
    if source_bits & _INTERNAL:
        raise unconfirmed("the source is the table RAM")
    strided = choice({0: 0, 1: 1, 2: 2}, source_bits >> 9 & 3, "the stride mode")
    counts = [registers["DMA0_LEN"], *(registers[f"DMA0_SIZE{n}"] for n in range(strided))]
    if 0 in counts:
        raise CommandError("it moves no bytes")
    if not (source_bits | bits) & _INDEXED:
        return Transfer(word, _side(registers, "SRC", counts), _side(registers, "DST", counts))
    if source_bits & bits & _INDEXED:
        raise CommandError("both sides are indexed")
    if bits & _INTERNAL:
        raise unconfirmed("an indexed DMA writes to the table RAM")
    _, rows, planes = (*counts, 1, 1)[:3]
    skip = registers.stride("DMA0_IDX_SKIP1") if strided == 2 else 0
    strides = rows * _INDEX_BYTES + skip, _INDEX_BYTES
    indices = Lattice(registers["DMA0_IDX_REGION"], registers["DMA0_IDX"], (planes, rows), strides)
    gathers = bool(source_bits & _INDEXED)
    any_row = [counts[0], registers["DMA0_IDX_MAX"] + 1, *counts[2:]]
    source = _side(registers, "SRC", any_row if gathers else counts)
    destination = _side(registers, "DST", counts if gathers else any_row)
    return IndexedTransfer(word, _in_planes(source), _in_planes(destination), indices, gathers)


def _side(registers: Registers, side: str, counts: list[int]) -> Lattice:
    """`counts` start with the innermost."""
    bits = registers[f"DMA0_{side}_REGION"]
    strides = [1, *(registers.stride(f"DMA0_{side}_STRIDE{n}") for n in range(len(counts) - 1))]
    region = INTERNAL if bits & _INTERNAL else bits & 7
    return Lattice(region, registers[f"DMA0_{side}"], tuple(counts[::-1]), tuple(strides[::-1]))


def _in_planes(side: Lattice) -> Lattice:
    return side._replace(counts=(1, 1, *side.counts)[-3:], strides=(0, 0, *side.strides)[-3:])


def checked_accesses(op: Transfer | IndexedTransfer, space: AddressSpace) -> Accesses:
    """An indexed side counts with every row up to DMA0_IDX_MAX."""
    if isinstance(op, Transfer):
        if op.destination.region == INTERNAL:
            check_stream_alignment("the destination", op.destination)
        return transfer_accesses(op, space)
    if op.indices.address % _INDEX_BYTES or op.indices.strides[0] % _INDEX_BYTES:
        raise CommandError(f"the indices are not aligned to {_INDEX_BYTES} bytes")
    sources = {"the source": op.source, "the index list": op.indices}
    reads = {name: space.footprint(name, [lattice]) for name, lattice in sources.items()}
    written = space.footprint("the destination", [op.destination])
    size_bytes = prod(op.destination.counts) if op.gathers else written.size_bytes
    check_written("the destination", op.destination.region, written, size_bytes)
    for name, footprint in reads.items():
        if footprint.meets(written):
            raise unconfirmed(f"the destination overlaps {name}")
    return Accesses(reads, {"the destination": written})


def transfer_work(op: Transfer | IndexedTransfer) -> int:
    if isinstance(op, Transfer):
        return prod(op.source.counts)
    return prod(op.indices.counts) * (op.source.counts[-1] + _WORK_PER_INDEX)


def run_transfer(op: Transfer | IndexedTransfer, memory: Memory) -> None:
    if isinstance(op, Transfer):
        memory.copy(op.source, op.destination)
        return
    largest = (op.source if op.gathers else op.destination).counts[1] - 1
    for plane, indices in enumerate(memory.view(op.indices, "<i4").tolist()):
        for row, index in enumerate(indices):
            if not 0 <= index <= largest:
                raise CommandError(f"the index {index} is outside 0 to {largest}")
            read, written = (index, row) if op.gathers else (row, index)
            memory.copy(_row(op.source, plane, read), _row(op.destination, plane, written))


def _row(side: Lattice, plane: int, row: int) -> Lattice:
    address = side.address + plane * side.strides[0] + row * side.strides[1]
    return Lattice(side.region, address, side.counts[2:], side.strides[2:])
