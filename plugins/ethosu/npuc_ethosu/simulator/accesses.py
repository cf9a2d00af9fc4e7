"""What one operation reads and writes, and the rules on how those may lie in memory."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.footprints import AddressSpace, Footprint
from npuc_ethosu.simulator.maps import FeatureMap
from npuc_ethosu.simulator.operations import Transfer

_CONSTANTS = 0


class Accesses(NamedTuple):
    """Footprints, by the name that a message gives them."""

    reads: dict[str, Footprint]
    writes: dict[str, Footprint]


def transfer_accesses(op: Transfer, space: AddressSpace) -> Accesses:
    source = space.footprint("the source", [op.source])
    destination = space.footprint("the destination", [op.destination])
    check_written("the destination", op.destination.region, destination, prod(op.source.counts))
    if source.meets(destination) and source != destination:
        raise unconfirmed("the destination overlaps the source")
    return Accesses({"the source": source}, {"the destination": destination})


def check_written(name: str, region: int, footprint: Footprint, size_bytes: int) -> None:
    if region == _CONSTANTS:
        raise CommandError(f"{name} is in region {_CONSTANTS}, which holds the constants")
    if footprint.size_bytes != size_bytes:
        raise unconfirmed(f"{name} overlaps itself")


def coincide(first: FeatureMap, second: FeatureMap, space: AddressSpace) -> bool:
    """Whether each element of one has the very bytes of the same element of the other."""
    return (
        first.size == second.size
        and first.element.size_bytes == second.element.size_bytes
        and (
            list(first.pieces()) == list(second.pieces())
            or np.array_equal(_addresses(first, space), _addresses(second, space))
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
