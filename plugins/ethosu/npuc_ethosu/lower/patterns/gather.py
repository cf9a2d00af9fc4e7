"""Picks constant positions along an axis, with as few strided copies as cover them."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import DType
from npuc_ethosu.arch import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns import shuffles
from npuc_ethosu.lower.patterns.indexed import gather_indexed
from npuc_ethosu.lower.rules import SHAPES, Rule
from npuc_ethosu.lower.strided import Strided

_MAX_PERIOD = 64
_FEW_COPIES = 256  # cost about as much as to leave the NPU and come back
_LEAST_COPY = 16  # elements, which the CPU moves in the time that the NPU takes to start
_LARGE_COPY = 256  # elements, which take longer to move twice than another copy takes to start
_LONG_REVERSAL, _LONG_MIRRORING = 32, 4  # positions, for copies and for an NPU that reverses
_WORTH_INDEXING = 8  # copies, in place of which one gather of whole rows is quicker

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
    least = _LONG_MIRRORING if _mirroring_pays(b, target, axis) else _LONG_REVERSAL
    falling = _falling(positions, least) if is_thin or len(positions) > _FEW_COPIES else []
    cover, start = [], 0
    for stretch in (*falling, range(len(positions), len(positions))):
        if between := positions[start : stretch.start]:
            cover += [run._replace(first_output=start + run.first_output) for run in runs(between)]
        start = stretch.stop
    is_worthwhile = len(cover) <= max(_FEW_COPIES, target.elements // _LEAST_COPY)
    takes_rows = math.prod(source.shape[:axis]) == 1 and source.has_dense_depth
    is_slow = is_thin and takes_rows and len(cover) > _WORTH_INDEXING
    if b.can(Operation.GATHER) and (is_slow or not is_worthwhile):
        is_inside = 0 <= min(positions) <= max(positions) < source.shape[axis]
        SHAPES.require(is_inside, list(source.shape))
        gather_indexed(b, source, axis, b.constant(np.array(positions), DType.INT32), target)
        return
    SCATTERED.require(is_worthwhile, f"{len(cover)} for {target.elements} elements")
    for run in cover:
        b.copy(run.inputs(source, axis), run.outputs(target, axis))
    for stretch in falling:
        step = positions[stretch[0]] - positions[stretch[1]]
        rising = source.cut(axis, positions[stretch[-1]], len(stretch), step)
        part = target.cut(axis, stretch.start, len(stretch))
        if not (least == _LONG_MIRRORING and _mirror(b, rising.raw, part.raw, axis)):
            _reverse(b, rising, part, axis)


def _falling(positions: Sequence[int], least: int) -> list[range]:
    """The long stretches of outputs whose positions fall evenly."""
    found, start, free = [], 0, 0
    for step, group in itertools.groupby(y - x for x, y in itertools.pairwise(positions)):
        end = start + len(list(group))
        if step < 0 and end - start >= least:
            found.append(range(max(start, free), end + 1))
            free = end + 1
        start = end
    return found


def _mirroring_pays(b: Builder, place: Strided, axis: int) -> bool:
    """For each position: a reversal works on whole bricks, at half the rate of a copy."""
    outer, inner = math.prod(place.shape[:axis]), math.prod(place.shape[axis + 1 :])
    padded = round_up(inner, BRICK_DEPTH) if inner > 1 else 1
    is_quicker = outer * padded / 2 < shuffles.KERNEL_CYCLES + outer * inner / 4
    return b.can(Operation.REVERSE_X, Operation.REVERSE_C) and (is_quicker or inner == 1)


def _mirror(b: Builder, source: Strided, target: Strided, axis: int) -> bool:
    """Reverses with one operation, and says if the views allow that."""
    shape = source.shape
    size = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    operation = Operation.REVERSE_X
    if size[2] == 1 and source.strides[axis] == target.strides[axis] == 1:
        operation, size = Operation.REVERSE_C, (1, *size[:2])
    fits = max(size) <= b.limits.max_extent and source.dtype.size_bytes <= b.limits.max_pool_bytes
    ifm, ofm = source.try_reshape(size), target.try_reshape(size)
    if not (fits and ifm and ofm and ifm.has_dense_depth):
        return False
    b.emit(operation, ifm.view(), ofm.view(), None)
    return True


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
