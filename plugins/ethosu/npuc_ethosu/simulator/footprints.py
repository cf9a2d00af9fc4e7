"""The exact sets of bytes that commands touch, as bit masks over one flat address space."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.maps import INTERNAL, Lattice


class Region(NamedTuple):
    """Where a base address points. Regions that share memory overlap in the flat space too."""

    origin: int
    size_bytes: int


class Footprint(NamedTuple):
    """Bit i of `mask` stands for the byte at `start + i`."""

    start: int = 0
    mask: int = 0

    @property
    def size_bytes(self) -> int:
        return self.mask.bit_count()

    def meets(self, other: Footprint) -> bool:
        low, high = (self, other) if self.start <= other.start else (other, self)
        return bool(low.mask >> high.start - low.start & high.mask)

    def covers(self, other: Footprint) -> bool:
        return self.union(other) == self

    def union(self, other: Footprint) -> Footprint:
        """Both footprints, which lie in one region."""
        if not self.mask:
            return other
        low, high = (self, other) if self.start <= other.start else (other, self)
        return Footprint(low.start, low.mask | high.mask << high.start - low.start)


class AddressSpace:
    def __init__(self, regions: dict[int, Region], internal_name: str = "SHRAM") -> None:
        self.regions = regions
        self._names = {INTERNAL: internal_name}

    def footprint(self, name: str, lattices: Iterable[Lattice]) -> Footprint:
        """The bytes of `lattices`, which must be within the bounds of their one region."""
        whole = Footprint()
        for lattice in lattices:
            low, high = lattice.bounds
            region = self.regions.get(lattice.region)
            if region is None:
                raise CommandError(f"{name} is in region {lattice.region}, which has no memory")
            if low < 0 or high > region.size_bytes:
                where = self._names.get(lattice.region, f"region {lattice.region}")
                raise CommandError(
                    f"{name} is out of bounds: bytes {low} to {high} of {where}, "
                    f"which has {region.size_bytes}"
                )
            whole = whole.union(Footprint(region.origin + low, _mask(lattice)))
        return whole


def _mask(lattice: Lattice) -> int:
    mask = (1 << lattice.counts[-1] * lattice.strides[-1]) - 1
    steps = zip(map(abs, lattice.strides[:-1]), lattice.counts, strict=False)
    for stride, count in sorted(steps):
        done = 1
        while done < count:
            more = min(done, count - done)
            mask |= mask << more * stride
            done += more
    return mask
