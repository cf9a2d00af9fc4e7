"""Picks constant positions along an axis, with as few strided copies as cover them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns import shuffles
from npuc_ethosu.lower.rules import Rule
from npuc_ethosu.lower.strided import Strided

_MAX_PERIOD = 64
_FEW_COPIES = 256  # cost about as much as to leave the NPU and come back
_LEAST_COPY = 16  # elements, which the CPU moves in the time that the NPU takes to start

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
        for output in range(phase, len(positions), period):
            if output > phase and labels[output] == labels[output - period]:
                step, last = positions[output] - positions[output - period], found[-1]
                if step >= 0 and (last.length == 1 or step == last.step):
                    found[-1] = last._replace(step=step, length=last.length + 1)
                    continue
            found.append(Run(output, period, positions[output], 1, 1))
    return found


def gather(b: Builder, source: Strided, axis: int, positions: Sequence[int]) -> Strided:
    """A view of `source` if one run covers the positions, and otherwise a copy."""
    cover = runs(positions)
    if len(cover) == 1:
        return cover[0].inputs(source, axis)
    shape = (*source.shape[:axis], len(positions), *source.shape[axis + 1 :])
    target = b.temporary(shape, source.dtype, source.zero_point)
    is_depth = axis == len(shape) - 1
    if is_depth and (
        shuffle := shuffles.of_channels(source.raw, target.raw, positions, len(cover))
    ):
        b.shuffle(shuffle)
    else:
        is_worthwhile = len(cover) <= max(_FEW_COPIES, target.elements // _LEAST_COPY)
        SCATTERED.require(is_worthwhile, f"{len(cover)} for {target.elements} elements")
        for run in cover:
            b.copy(run.inputs(source, axis), run.outputs(target, axis))
    return target
