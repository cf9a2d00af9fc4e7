"""A schedule whose feature maps have addresses, but whose weights have none yet."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from npuc.memory.footprints import footprints, live_bytes
from npuc.memory.planner import plan
from npuc.memory.problem import Plan
from npuc_ethosu.hardware import ALIGNMENT, round_up
from npuc_ethosu.scheduler.menu import Segment
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage
from npuc_ethosu.scheduler.unroll import Unrolled, unroll


class Draft(NamedTuple):
    """In the fast memory, `live_bytes` are each segment's most, and `planned_bytes` the plan's."""

    segments: Sequence[Segment]
    unrolled: Unrolled
    plan: Plan
    live_bytes: Sequence[int]
    planned_bytes: int


def make_draft(
    problem: Problem, segments: Sequence[Segment], storages: Sequence[Storage], effort: int
) -> Draft:
    unrolled = unroll(problem, segments, storages)
    live = live_bytes(list(footprints(unrolled.buffers, problem.fast).values()))
    peaks = [int(live[steps.start : steps.stop].max(initial=0)) for steps in unrolled.steps]
    placed = plan(unrolled.buffers, effort)
    planned_bytes = round_up(placed.sizes.get(problem.fast, 0), ALIGNMENT)
    return Draft(segments, unrolled, placed, peaks, planned_bytes)
