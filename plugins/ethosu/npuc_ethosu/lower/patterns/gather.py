"""Picks constant positions along an axis, with as few strided copies as cover them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns import shuffles
from npuc_ethosu.lower.rules import Rule
from npuc_ethosu.lower.strided import Strided

_MAX_PERIOD = 64
_FEW_COPIES = 256  # cost about as much as to leave the NPU and come back
_LEAST_COPY = 16  # elements, which the CPU moves in the time that the NPU takes to start
_LARGE_COPY = 256  # elements, which take longer to move twice than another copy takes to start
_LONG_REVERSAL = 32

SCATTERED = Rule(
    "slower-than-cpu",
    "the number of separate copies",
    f"at most {_FEW_COPIES}, or one for every {_LEAST_COPY} elements, or else the CPU is quicker",
    "none is needed at the start or the end of a model; elsewhere, move longer runs of elements",
)


class Run(NamedTuple):
    """`length` outputs, `period` apart, whose inputs are `step` apart."""

    first_output: int
    period: int
    first_input: int
    step: int
    length: int

    def outputs(self, target: Strided, axis: int) -> Strided:
        return target.cut(axis, self.first_output, self.length, self.period)

    def inputs(self, source: Strided, axis: int, shift: int = 0) -> Strided:
        return source.cut(axis, self.first_input + shift, self.length, self.step)


def runs(positions: Sequence[int], labels: Sequence[object] | None = None) -> list[Run]:
    """Few runs that cover `positions`. The outputs of one run have equal `labels`."""
    labels = labels or [None] * len(positions)
    best = _runs_with_period(positions, labels, 1)
    for period in range(2, _MAX_PERIOD + 1):
        if period >= len(best):
            break
        best = min(best, _runs_with_period(positions, labels, period), key=len)
    return best


def _runs_with_period(positions: Sequence[int], labels: Sequence[object], period: int) -> list[Run]:
    found: list[Run] = []
    for phase in range(period):
        inputs, kinds = positions[phase::period], labels[phase::period]
        start, step = 0, 1
        for end in range(1, len(inputs) + 1):
            if end < len(inputs) and kinds[end] == kinds[start]:
                distance = inputs[end] - inputs[end - 1]
                if distance >= 0 and (end == start + 1 or distance == step):
                    step = distance
                    continue
            found.append(Run(phase + start * period, period, inputs[start], step, end - start))
            start, step = end, 1
    return found


def gather(b: Builder, source: Strided, axis: int, positions: Sequence[int]) -> Strided:
    """A view of `source` if one run covers the positions, and otherwise a copy."""
    cover = _runs_with_period(positions, [None] * len(positions), 1)
    if len(cover) == 1:
        return cover[0].inputs(source, axis)
    shape = (*source.shape[:axis], len(positions), *source.shape[axis + 1 :])
    target = b.temporary(shape, source.dtype, source.zero_point)
    is_depth = axis == len(shape) - 1 and len(positions) <= shuffles.MAX_BLOCK
    if is_depth and (
        shuffle := shuffles.of_channels(source.raw, target.raw, positions, len(runs(positions)))
    ):
        b.shuffle(shuffle)
    else:
        _copy_runs(b, source, target, axis, positions)
    return target


def _copy_runs(
    b: Builder, source: Strided, target: Strided, axis: int, positions: Sequence[int]
) -> None:
    """Strides cannot be negative, so long falling stretches are reversed apart from the rest."""
    is_thin = target.elements < _LARGE_COPY * len(positions)
    falling = _falling(positions) if is_thin or len(positions) > _FEW_COPIES else []
    cover, start = [], 0
    for stretch in (*falling, range(len(positions), len(positions))):
        if between := positions[start : stretch.start]:
            cover += [run._replace(first_output=start + run.first_output) for run in runs(between)]
        start = stretch.stop
    is_worthwhile = len(cover) <= max(_FEW_COPIES, target.elements // _LEAST_COPY)
    SCATTERED.require(is_worthwhile, f"{len(cover)} for {target.elements} elements")
    for run in cover:
        b.copy(run.inputs(source, axis), run.outputs(target, axis))
    for stretch in falling:
        step = positions[stretch[0]] - positions[stretch[1]]
        rising = source.cut(axis, positions[stretch[-1]], len(stretch), step)
        _reverse(b, rising, target.cut(axis, stretch.start, len(stretch)), axis)


def _falling(positions: Sequence[int]) -> list[range]:
    """The long stretches of outputs whose positions fall evenly."""
    found, start, free = [], 0, 0
    for step, group in itertools.groupby(y - x for x, y in itertools.pairwise(positions)):
        end = start + len(list(group))
        if step < 0 and end - start >= _LONG_REVERSAL:
            found.append(range(max(start, free), end + 1))
            free = end + 1
        start = end
    return found


def _reverse(b: Builder, source: Strided, target: Strided, axis: int) -> None:
    """Reverses the order of some blocks, then each block: about 2 * sqrt(n) copies, not n."""
    length = source.shape[axis]
    side = math.isqrt(length)
    blocks, rest = divmod(length, side)
    for index in range(rest):
        b.copy(source.cut(axis, length - 1 - index, 1), target.cut(axis, index, 1))
    target = target.cut(axis, rest, length - rest)
    moved = b.temporary(target.shape, source.dtype)
    for block in range(blocks):
        last = (blocks - 1 - block) * side
        b.copy(source.cut(axis, block * side, side), moved.cut(axis, last, side))
    for index in range(side):
        last = side - 1 - index
        b.copy(moved.cut(axis, index, blocks, side), target.cut(axis, last, blocks, side))
