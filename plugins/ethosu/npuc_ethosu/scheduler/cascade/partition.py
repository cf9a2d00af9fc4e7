"""A division of a region's stages into whole layers and cascades."""

from collections.abc import Hashable
from typing import NamedTuple


class Segment(NamedTuple):
    """Stages `first` to `last`, both included: a cascade in stripes of `heights`, or a whole stage.

    The rest is its entry in the cost table, whose column was `strategy`: the SRAM for feature maps
    and for weights, and the cycles lost to tensors that are left in a slower memory.
    """

    first: int
    last: int
    heights: tuple[int, ...] | None
    map_bytes: int
    weight_bytes: int
    spill_cycles: float
    strategy: int


class Partition(NamedTuple):
    """Segments that cover all stages, and the SRAM that they are meant for."""

    budget: int
    segments: tuple[Segment, ...]

    @property
    def size_bytes(self) -> int:
        """What the cost table says that they need."""
        return max(segment.map_bytes + segment.weight_bytes for segment in self.segments)

    @property
    def key(self) -> Hashable:
        """Equal for partitions that unroll to the same stripes, whatever their estimates."""
        return tuple((s.first, s.last, s.heights) for s in self.segments)

    @property
    def allocation_key(self) -> Hashable:
        """Equal for those that also set the same room aside for weights."""
        return self.key, *(s.weight_bytes for s in self.segments if s.heights)
