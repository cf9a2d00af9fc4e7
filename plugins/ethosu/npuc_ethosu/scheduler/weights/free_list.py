"""A free list of the fast memory, in time: for each address, from when nothing needs it."""

from __future__ import annotations

import bisect
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from npuc_ethosu.scheduler import tuning

# This plus a step marks bytes that are needed until that step, whenever it turns out to be.
IN_USE = 2.0**50


class Extent(NamedTuple):
    """`holder` names weights that are still there and will be wanted again."""

    low: int
    high: int
    free_at: float
    holder: Hashable = None


class FreeList:
    """Extents in order of address, which together cover the memory."""

    def __init__(self, extents: Sequence[Extent]) -> None:
        self.extents = list(extents)

    @classmethod
    def empty(cls, capacity: int) -> FreeList:
        return cls([Extent(0, capacity, 0.0)])

    def claim(self, claim: Extent) -> None:
        """Bytes that are already claimed for longer stay so."""
        extents, (low, high, free_at, _) = self.extents, claim
        first = bisect.bisect_left(extents, (low + 1,)) - 1
        last = bisect.bisect_left(extents, (high,), first)
        new = []
        for old in extents[first:last]:
            if old.free_at > free_at:
                new += [Extent(low, old.low, free_at), old] if low < old.low else [old]
                low = old.high
                continue
            if old.low < low:
                new.append(Extent(old.low, low, old.free_at))
            if high <= old.high:
                new.append(claim if low == claim.low else Extent(low, high, free_at))
                new += [Extent(high, old.high, old.free_at)] if high < old.high else []
        extents[first:last] = new

    def find(self, size_bytes: int, now: float) -> tuple[int, float] | None:
        """The lowest address that is free by `now`, or else soonest, and when it is.

        Feature maps lie low, so this leaves the addresses that stay free longest for later weights.
        """
        extents, found, soonest = self.extents, None, IN_USE
        for index, (low, high, free_at, holder) in enumerate(extents):
            if low + size_bytes > extents[-1].high or soonest <= now:
                break
            while True:
                if holder is not None:
                    free_at = max(free_at, now + 1)
                if free_at >= soonest:
                    break
                if high >= low + size_bytes:
                    found, soonest = (low, max(free_at, now)), free_at
                    break
                index += 1
                _, high, later, holder = extents[index]
                free_at = max(free_at, later)
        return found

    def holding(self, holder: Hashable) -> Extent | None:
        return next((extent for extent in self.extents if extent.holder == holder), None)

    def settle(self, first_step: int, ends: Sequence[float], now: float) -> None:
        """Record when the steps from `first_step` on ended, and join all that is free by `now`."""
        if len(self.extents) > tuning.MOST_EXTENTS:
            now = max(
                now, min(sorted(e.free_at for e in self.extents)[-tuning.MOST_EXTENTS], ends[-1])
            )
        known = IN_USE + first_step + len(ends)
        settled: list[Extent] = []
        for extent in self.extents:
            low, high, free_at, holder = extent
            if IN_USE <= free_at <= known:
                free_at = ends[int(free_at - IN_USE) - first_step - 1]
                extent = Extent(low, high, free_at, holder)
            if holder is None and settled and settled[-1].holder is None:
                before = settled[-1].free_at
                if before == free_at or (before <= now and free_at <= now):
                    extent = Extent(settled.pop().low, high, max(before, free_at))
            settled.append(extent)
        self.extents = settled

    def fillable_bytes(self, start: float, end: float, bytes_per_cycle: float) -> float:
        """How much a steady load could put into free memory between two times."""
        free_bytes, most = 0, math.inf
        for free_at, size_bytes in sorted(self._sizes(end)):
            most = min(most, free_bytes + (end - max(free_at, start)) * bytes_per_cycle)
            free_bytes += size_bytes
        return min(most, free_bytes)

    def _sizes(self, by: float) -> Iterator[tuple[float, int]]:
        return ((free_at, high - low) for low, high, free_at, _ in self.extents if free_at <= by)
