"""A schedule whose feature maps have addresses, but whose weights have none yet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.memory import Buffer, plan, usage, whole
from npuc_ethosu.arch.u55.hardware import ALIGNMENT, round_up
from npuc_ethosu.scheduler.cascade.cost_table import Segment
from npuc_ethosu.scheduler.cascade.unroll import Unrolled, unroll
from npuc_ethosu.scheduler.pricing import SIZE_MARGIN
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage


class Draft(NamedTuple):
    """For each segment, in the fast memory: the most bytes alive, and the highest that it reaches.

    The latter includes room for the weights that it means to hold.
    """

    segments: Sequence[Segment]
    unrolled: Unrolled
    offsets: Sequence[int]
    live_bytes: Sequence[int]
    tops: Sequence[int]

    @property
    def planned_bytes(self) -> int:
        return round_up(max(self.tops, default=0), ALIGNMENT)


def make_draft(
    problem: Problem, segments: Sequence[Segment], storages: Sequence[Storage], effort: int
) -> Draft:
    unrolled = unroll(problem, segments, storages)
    live = usage(unrolled.buffers, problem.fast)
    peaks = [int(live[steps.start : steps.stop].max(initial=0)) for steps in unrolled.steps]
    buffers = list(unrolled.buffers)
    for segment, steps in zip(segments, unrolled.steps, strict=True):
        if segment.heights and segment.weight_bytes:
            size_bytes = int(segment.weight_bytes * SIZE_MARGIN)
            spans = whole(size_bytes, steps.start, steps.stop)
            buffers.append(Buffer("weights", size_bytes, problem.fast, spans))
    offsets = plan(buffers, effort).offsets
    reach = np.zeros(max(len(unrolled.stripes), 1), int)
    for buffer, offset in zip(buffers, offsets, strict=True):
        if buffer.spans and buffer.memory == problem.fast:
            during = reach[buffer.spans[0].start : buffer.spans[-1].end]
            np.maximum(during, offset + buffer.size_bytes, out=during)
    tops = [int(reach[steps.start : steps.stop].max()) for steps in unrolled.steps]
    return Draft(segments, unrolled, offsets[: len(unrolled.buffers)], peaks, tops)
