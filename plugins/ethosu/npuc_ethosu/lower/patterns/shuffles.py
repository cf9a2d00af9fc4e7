"""Copies that reorder neighbouring elements, as convolutions whose weights are ones and zeros.

The hardware has no stride between channels, so a plain copy moves such elements one at a time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.ir.views import Axis, merge_axes
from npuc_ethosu.lower.rules import SHAPES
from npuc_ethosu.lower.strided import Strided

MAX_BLOCK = 512  # elements, on either side
_MAX_PLANES = 32
_SHORT_RUN = 8

# Rough costs in cycles, after the Ethos-U55's. They only have to rank choices that are all legal.
RUN_CYCLES = 8  # to read and to write one short run
_CHANNEL_CYCLES = 16  # to fetch one output channel's weights and scale
KERNEL_CYCLES = 100


class Shuffle(NamedTuple):
    """Block by block, output i is element `picks[i]` of the planes that make up an input block.

    `source` is [..., planes, depth] and `target` is [..., outputs].
    """

    source: Strided
    target: Strided
    picks: Array

    @property
    def cycles(self) -> float:
        *outer, planes, depth = self.source.shape
        outputs = len(self.picks)
        steps = -(-depth // 32) if planes == 1 else 2 * -(-depth // 8) * -(-planes // 4)
        compute = 2 * -(-outputs // 8) * steps * self.source.dtype.size_bytes
        memory = -(-outputs // 32) * planes * max(depth / 8, 4) + max(outputs / 4, 4)
        kernels = math.prod(sorted(outer)[: -2 if planes == 1 else -1])
        start = KERNEL_CYCLES + outputs * _CHANNEL_CYCLES
        return math.prod(outer) * max(compute, memory, outputs / 2) + kernels * start


def find(source: Strided, target: Strided) -> Shuffle | None:
    """The quickest shuffle that copies `source` to `target`, unless a plain copy is as good."""
    strides = zip(target.strides, source.strides, strict=True)
    axes = merge_axes(sorted(zip(target.shape, strides, strict=True), key=lambda a: -a[1][0]))
    run = axes[-1][0] if axes and axes[-1][1] == (1, 1) else 1
    if run >= _SHORT_RUN or source.tensor.data is not None:
        return None
    best = min(_choices(source, target, axes), key=lambda each: each.cycles, default=None)
    return best if best and _beats(best, target.elements // run, 1) else None


def of_channels(
    source: Strided, target: Strided, positions: Sequence[int], copies: int
) -> Shuffle | None:
    """The shuffle that picks channels, unless so many plain `copies` are as good."""
    *outer, depth = source.shape
    fits = max(depth, len(positions)) <= MAX_BLOCK and source.dtype.size_bytes <= 2
    if not (fits and source.has_dense_depth and source.tensor.data is None):
        return None
    SHAPES.require(0 <= min(positions) <= max(positions) < depth, list(source.shape))
    shuffle = Shuffle(source.reshaped(*outer, 1, depth), target, np.array(positions))
    return shuffle if _beats(shuffle, math.prod(outer) * copies, copies) else None


def _beats(shuffle: Shuffle, runs: int, copies: int) -> bool:
    """A shuffle takes flash, so it has to win clearly."""
    return 1.5 * shuffle.cycles < runs * RUN_CYCLES + copies * KERNEL_CYCLES


def _choices(source: Strided, target: Strided, axes: list[Axis]) -> Iterator[Shuffle]:
    """A block is the target's innermost axes, the last of them perhaps only in part."""
    if not axes or axes[-1][1][0] != 1:
        return
    yield from _blocks(source, target, axes, (1, 0))
    count, (_, step) = axes[-1]
    if count <= _MAX_PLANES and step > count:
        yield from _blocks(source, target, axes[:-1], (count, step))


def _blocks(
    source: Strided, target: Strided, axes: list[Axis], planes: tuple[int, int]
) -> Iterator[Shuffle]:
    plane_count, plane_stride = planes
    offsets = np.zeros(1, np.intp)
    for position in reversed(range(len(axes))):
        length, (target_step, step) = axes[position]
        if target_step != plane_count * len(offsets):
            return
        for part in (n for n in range(2, min(length, MAX_BLOCK) + 1) if length % n == 0):
            grown = np.add.outer(np.arange(part) * step, offsets).ravel()
            depth = int(grown.max()) + 1
            if plane_count * max(depth, len(grown)) > MAX_BLOCK:
                return
            outer = [*axes[:position], (length // part, (target_step * part, step * part))]
            shape = tuple(size for size, _ in outer)
            target_steps, steps = zip(*(each for _, each in outer), strict=True)
            picks = np.add.outer(grown, np.arange(plane_count) * depth).ravel()
            yield Shuffle(
                source._replace(
                    shape=(*shape, plane_count, depth), strides=(*steps, plane_stride, 1)
                ),
                target._replace(shape=(*shape, len(picks)), strides=(*target_steps, 1)),
                picks,
            )
        if length > MAX_BLOCK:
            return
        offsets = grown
