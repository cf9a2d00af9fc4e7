"""The bytes that a stream works on: the driver's regions, and the NPU's own memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.maps import INTERNAL, FeatureMap, Lattice

Bytes = NDArray[np.uint8]


class Memory:
    """Bounds have been checked before anything runs.

    `handed_over` is what an operation leaves inside the NPU for the next: the contents of the
    accumulators, or of a chaining buffer.
    """

    def __init__(self, regions: Sequence[Bytes], internal_bytes: int) -> None:
        internal = np.zeros(internal_bytes, np.uint8)
        self._regions = {**dict(enumerate(regions)), INTERNAL: internal}
        self.handed_over: NDArray[Any] = np.zeros(0, np.int64)

    def taken_over(self, size: tuple[int, ...]) -> NDArray[Any]:
        """If the operation before was skipped, as in a self-test's trial, this is stale data."""
        stale = self.handed_over.shape != size
        return np.resize(self.handed_over, size) if stale else self.handed_over

    def view(self, lattice: Lattice, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        region, address, counts, strides = lattice
        return np.ndarray(counts, dtype, self._regions[region], address, strides)

    def load(self, feature_map: FeatureMap, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        """The elements less their zero point."""
        values = np.empty(feature_map.size, dtype)
        stored = np.dtype(str(feature_map.element))
        for place, lattice in feature_map.pieces():
            values[place] = self.view(lattice, stored).reshape(*lattice.counts[:2], -1)
        if feature_map.zero_point:
            values -= feature_map.zero_point
        return values

    def store(self, feature_map: FeatureMap, values: NDArray[Any]) -> None:
        for place, lattice in feature_map.pieces():
            self._write(lattice, values[place])

    def copy(self, source: Lattice, destination: Lattice) -> None:
        self._write(destination, self.view(source))

    def _write(self, lattice: Lattice, values: NDArray[Any]) -> None:
        view = self.view(lattice, values.dtype)
        if not view.flags.writeable:
            raise CommandError(f"it writes to region {lattice.region}, which is a constant")
        view[...] = values.reshape(lattice.counts)
