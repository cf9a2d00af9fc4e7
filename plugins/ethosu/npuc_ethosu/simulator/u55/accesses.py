"""What one operation reads and writes, and the rules on how those may lie in memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.footprints import AddressSpace, Footprint
from npuc_ethosu.simulator.maps import SHRAM, FeatureMap, extent
from npuc_ethosu.simulator.u55.npu import TABLE_BYTES, Npu
from npuc_ethosu.simulator.u55.operations import Kernel, Transfer, Window
from npuc_ethosu.simulator.u55.shram import destroys_tables

_CONSTANTS = 0
INPUT_NAMES = ("the IFM", "IFM2")


class Accesses(NamedTuple):
    """Footprints, by the name that a message gives them."""

    reads: dict[str, Footprint]
    writes: dict[str, Footprint]


def kernel_accesses(op: Kernel, npu: Npu, space: AddressSpace) -> Accesses:
    sources = {name: ifm.lattices() for name, ifm in zip(INPUT_NAMES, op.inputs, strict=False)}
    for core, (weights, scales) in enumerate(zip(op.weights, op.scales, strict=True)):
        suffix = " of the second core" if core else ""
        sources[f"the weight stream{suffix}"] = [weights]
        sources[f"the scale stream{suffix}"] = [scales]
    if op.activation.table:
        sources["the table"] = [op.activation.table]
    reads = {name: space.footprint(name, lattices) for name, lattices in sources.items()}
    ofm = space.footprint("the OFM", op.ofm.lattices())
    _check_written("the OFM", op.ofm.region, ofm, op.ofm.size.elements * op.ofm.element.size_bytes)
    inputs = dict(zip(INPUT_NAMES, op.inputs, strict=False))
    for name, footprint in reads.items():
        if footprint.meets(ofm) and not (name in inputs and _in_place(op, inputs[name], space)):
            raise unconfirmed(f"the OFM overlaps {name} other than element for element")
    writes = {"the OFM": ofm}
    if destroys_tables(op, npu):
        banks = extent(SHRAM, npu.table_address, TABLE_BYTES)
        writes["the SHRAM buffer"] = space.footprint("the SHRAM buffer", [banks])
    return Accesses(reads, writes)


def transfer_accesses(op: Transfer, space: AddressSpace) -> Accesses:
    source = space.footprint("the source", [op.source])
    destination = space.footprint("the destination", [op.destination])
    _check_written("the destination", op.destination.region, destination, op.source.counts[0])
    if source.meets(destination) and source != destination:
        raise unconfirmed("the destination overlaps the source")
    return Accesses({"the source": source}, {"the destination": destination})


def _check_written(name: str, region: int, footprint: Footprint, size_bytes: int) -> None:
    if region == _CONSTANTS:
        raise CommandError(f"{name} is in region {_CONSTANTS}, which holds the constants")
    if footprint.size_bytes != size_bytes:
        raise unconfirmed(f"{name} overlaps itself")


def _in_place(op: Kernel, ifm: FeatureMap, space: AddressSpace) -> bool:
    """Whether each output element replaces the one input element that it depends on."""
    return (
        not op.weights
        and op.window == Window()
        and ifm.size == op.ofm.size
        and ifm.element.size_bytes == op.ofm.element.size_bytes
        and (
            list(ifm.pieces()) == list(op.ofm.pieces())
            or np.array_equal(_addresses(ifm, space), _addresses(op.ofm, space))
        )
    )


def _addresses(feature_map: FeatureMap, space: AddressSpace) -> NDArray[np.int64]:
    addresses = np.empty(feature_map.size, np.int64)
    origin = space.regions[feature_map.region].origin
    for place, (_, address, counts, strides) in feature_map.pieces():
        y, x, brick, lane = np.ix_(
            *(np.arange(n) * s for n, s in zip(counts, strides, strict=True))
        )
        addresses[place] = (origin + address + y + x + brick + lane).reshape(*counts[:2], -1)
    return addresses
