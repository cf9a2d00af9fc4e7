"""Copies whose neighbouring elements lie along one axis of the source and another of the target.

An NPU that transposes as it writes needs only to swap width and depth: strides do the rest.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from npuc_ethosu.arch import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Size, View
from npuc_ethosu.ir.views import Axis, make_view, merge_axes
from npuc_ethosu.lower.patterns.shuffles import KERNEL_CYCLES, RUN_CYCLES
from npuc_ethosu.lower.patterns.tiling import tiles
from npuc_ethosu.lower.strided import Strided


class Swap(NamedTuple):
    """`axes` are the input's height, width and depth. Each has the target's stride first."""

    source: Strided
    target: Strided
    loops: list[Axis]
    axes: list[Axis]

    @property
    def cycles(self) -> float:
        """As rough as a shuffle's: a pool takes two pixels of a brick in 16 cycles."""
        height, width, depth = (length for length, _ in self.axes)
        padded = height * round_up(width, 2) * round_up(depth, BRICK_DEPTH)
        each = KERNEL_CYCLES + padded * self.source.dtype.size_bytes / 2
        return each * math.prod(length for length, _ in self.loops)

    def boxes(self, max_extent: int) -> Iterator[tuple[View, View]]:
        source, target = self.source, self.target
        (to_y, from_y), (_, from_x), (to_c, _) = (strides for _, strides in self.axes)
        for (height, width, depth), (written, read) in tiles(self.loops, self.axes, max_extent):
            yield (
                make_view(source, Size(height, width, depth), source.offset + read, from_y, from_x),
                make_view(target, Size(height, depth, width), target.offset + written, to_y, to_c),
            )


def find(source: Strided, target: Strided) -> Swap | None:
    """None if there are no two such axes, or if a copy of single elements is as quick."""
    strides = zip(target.strides, source.strides, strict=True)
    axes = merge_axes(sorted(zip(target.shape, strides, strict=True), key=lambda a: -a[1][0]))
    if not axes or axes[-1][1][0] != 1 or not all(read for _, (_, read) in axes):
        return None
    *others, width = axes
    depth = next((axis for axis in others if axis[1][1] == 1), None)
    if depth is None:
        return None
    others.remove(depth)
    *loops, height = sorted(others) or [(1, (1, 1))]
    swap = Swap(source, target, loops, [height, width, depth])
    return swap if swap.cycles < KERNEL_CYCLES + target.elements * RUN_CYCLES else None
