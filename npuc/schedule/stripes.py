"""Unrolls a group into stripes: each producer runs just far enough for its consumer's next."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from npuc.schedule.groups import Group
from npuc.schedule.stages import Access, Stage


class Stripe(NamedTuple):
    """Iterations `first` to `last` of a stage, half-open."""

    stage: int
    first: int
    last: int


def interleave(
    stages: Sequence[Stage],
    group: Group,
    heights: Mapping[int, int],
    backwards: bool = False,
    recomputed: Container[int] = (),
) -> list[Stripe]:
    """The stripes of a valid group in execution order, each of about `heights[stage]` iterations.

    Forwards, an output can grow into a freed input from below it; `backwards`, from above it.
    Alternating the two keeps a chain of such groups from drifting through memory.

    A `recomputed` stage has one reader. For each stripe of that it computes all the rows that are
    read, so that none need be kept in between, and its own stripes overlap.
    """
    members = {index: _mirror(stages[index]) if backwards else stages[index] for index in group}
    run = _Run(members, heights, recomputed)
    for index in reversed(group):
        run.advance(index, members[index].iterations)
    if not backwards:
        return run.stripes
    return [
        Stripe(index, stages[index].iterations - last, stages[index].iterations - first)
        for index, first, last in run.stripes
    ]


def _mirror(stage: Stage) -> Stage:
    """The same loop counted from its other end, with row r renamed -1 - r."""

    def flip(access: Access) -> Access:
        end = (stage.iterations - 1) * access.stride + access.offset + access.extent
        return access._replace(low=-access.high, high=-access.low, offset=-end)

    granule = stage.granule if stage.iterations % stage.granule == 0 else stage.iterations
    return stage._replace(
        reads=tuple(map(flip, stage.reads)), write=flip(stage.write), granule=granule
    )


class _Run:
    def __init__(
        self, stages: dict[int, Stage], heights: Mapping[int, int], recomputed: Container[int]
    ) -> None:
        self.stages, self.heights, self.recomputed = stages, heights, recomputed
        self.done = dict.fromkeys(stages, 0)
        self.stripes: list[Stripe] = []
        # A second writer of a tensor follows the first, as a reader does.
        self.feeds: dict[int, list[tuple[Access, int]]] = {}
        writers: dict[int, list[int]] = {}
        for index, stage in stages.items():
            self.feeds[index] = [
                (access, writer)
                for access in (*stage.reads, stage.write)
                for writer in writers.get(access.tensor, ())
            ]
            writers.setdefault(stage.write.tensor, []).append(index)

    def advance(self, index: int, goal: int, usual_step: int = 1) -> None:
        """Run a stage up to iteration `goal`, which is usually asked to move by `usual_step`.

        It runs ahead only by whole such steps, so that its stripes stay in phase with the demand.
        """
        stage, height = self.stages[index], self.heights[index]
        if self.done[index] >= min(goal, stage.iterations):
            return
        goal += max(self.done[index] + height - goal, 0) // usual_step * usual_step
        goal = min(goal + -goal % stage.granule, stage.iterations)
        height += -height % stage.granule
        while (first := self.done[index]) < goal:
            self._stripe(index, first, min(first + height, goal), height)

    def _stripe(self, index: int, first: int, last: int, height: int) -> None:
        """After what it reads. `height` is that of the stage's usual stripe."""
        for access, writer in self.feeds[index]:
            write, (low, high) = self.stages[writer].write, access.rows(first, last)
            needed = -((write.offset - high) // write.stride)
            step = max(height * access.stride // (access.divisor * write.stride), 1)
            if writer in self.recomputed:
                self._stripe(writer, (low - write.offset) // write.stride, needed, step)
            else:
                self.advance(writer, needed, step)
        self.stripes.append(Stripe(index, first, last))
        self.done[index] = last
