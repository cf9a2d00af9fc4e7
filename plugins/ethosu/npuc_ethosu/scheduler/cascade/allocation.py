"""Gives the feature maps of a partition their addresses. Weights get theirs later."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.memory import Buffer, plan, usage, whole
from npuc_ethosu.arch import ALIGNMENT, round_up
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.partition import Segment
from npuc_ethosu.scheduler.cascade.unroll import Unrolled, unroll
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage


class Allocation(NamedTuple):
    """`offsets` are those of the unrolled buffers. The rest is by segment, in the fast memory.

    `live_bytes` is the most that its feature maps need at once. `top_bytes` is the highest address
    that it reaches, with room for the weights that it means to hold.
    """

    segments: tuple[Segment, ...]
    unrolled: Unrolled
    offsets: tuple[int, ...]
    live_bytes: tuple[int, ...]
    top_bytes: tuple[int, ...]

    @property
    def size_bytes(self) -> int:
        return round_up(max(self.top_bytes, default=0), ALIGNMENT)


def allocate(
    problem: Problem, segments: Sequence[Segment], storages: Sequence[Storage], effort: int
) -> Allocation:
    unrolled = unroll(problem, segments, storages)
    live = usage(unrolled.buffers, problem.fast)
    peaks = [int(live[steps.start : steps.stop].max(initial=0)) for steps in unrolled.steps]
    buffers = list(unrolled.buffers)
    for segment, steps in zip(segments, unrolled.steps, strict=True):
        if segment.heights and segment.weight_bytes:
            size_bytes = int(segment.weight_bytes * tuning.WEIGHT_SIZE_MARGIN)
            spans = whole(size_bytes, steps.start, steps.stop)
            buffers.append(Buffer("weights", size_bytes, problem.fast, spans))
    offsets = plan(buffers, effort).offsets
    reach = np.zeros(max(len(unrolled.stripes), 1), int)
    for buffer, offset in zip(buffers, offsets, strict=True):
        if buffer.spans and buffer.memory == problem.fast:
            during = reach[buffer.spans[0].start : buffer.spans[-1].end]
            np.maximum(during, offset + buffer.size_bytes, out=during)
    tops = [int(reach[steps.start : steps.stop].max()) for steps in unrolled.steps]
    maps = tuple(offsets[: len(unrolled.buffers)])
    return Allocation(tuple(segments), unrolled, maps, tuple(peaks), tuple(tops))
