"""Stripe plans: a stripe height for every stage, at each of several prices of a byte of SRAM.

A plan does not depend on where cascades begin and end, so the cost of any run of stages is a sum
over it. Arrays here are indexed [plan, stage] or [plan, tensor].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc.schedule import Access
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import CostModel
from npuc_ethosu.scheduler.problem import Problem


class StripePlans(NamedTuple):
    """`weight_bytes` are those held in SRAM. `cycles` includes loading them, and the commands."""

    heights: Array
    cycles: Array
    weight_bytes: Array
    longest: Array  # [plan]: the most stages in a cascade
    rolling_bytes: Array
    is_transient: Array  # a rolling buffer that is empty between one stripe and the next


class _Choices(NamedTuple):
    heights: Array
    cycles: Array  # [plan, height]
    weight_bytes: Array


def plan_stripes(
    model: CostModel,
    families: Sequence[tuning.Family],
    striped: Array,
    prices: Array,
    cycles_per_stripe: float,
    uniform_heights: Sequence[int] = (),
) -> StripePlans:
    """A plan for each family, at each price in cycles for a byte, less those that repeat.

    Only the stages in the mask `striped` get stripes. Prices skip some heights, so each of
    `uniform_heights` is also given to all stages, with weights held and in place.
    """
    prices = prices[:, None]
    parts = [_uniform(model, uniform_heights, cycles_per_stripe)] if uniform_heights else []
    uniform_plans = sum(len(heights) for heights, _, _ in parts)
    parts += [_for_family(model, family, striped, prices, cycles_per_stripe) for family in families]
    heights, cycles, weight_bytes = map(np.vstack, zip(*parts, strict=True))
    last_like = {row.tobytes(): n for n, row in enumerate(np.hstack([heights, weight_bytes]))}
    kept = np.array(sorted(last_like.values()))
    longest = np.where(kept < uniform_plans, tuning.LONGEST_UNIFORM, tuning.LONGEST_CASCADE)
    rolling = _rolling_buffers(model.problem, heights[kept])
    return StripePlans(heights[kept], cycles[kept], weight_bytes[kept], longest, *rolling)


def _for_family(
    model: CostModel, family: tuning.Family, striped: Array, prices: Array, cycles_per_stripe: float
) -> tuple[Array, Array, Array]:
    problem, unstriped = model.problem, family._replace(heights=())
    choices = [
        _choices(model, index, family if striped[index] else unstriped, prices, cycles_per_stripe)
        for index in range(len(problem.stages))
    ]
    picks = _cheapest_chain(problem, choices, prices)
    rows = np.arange(len(prices))
    pairs = list(zip(choices, picks, strict=True))
    heights = np.stack([choice.heights[pick] for choice, pick in pairs], axis=1)
    cycles = np.stack([choice.cycles[rows, pick] for choice, pick in pairs], axis=1)
    weight_bytes = np.stack([choice.weight_bytes[rows, pick] for choice, pick in pairs], axis=1)
    return heights, cycles, weight_bytes


def _uniform(
    model: CostModel, heights: Sequence[int], cycles_per_stripe: float
) -> tuple[Array, Array, Array]:
    prices = np.array([[0], [np.finfo(np.float32).max]])  # weights are free, or never worth it
    columns = []
    for index in range(len(model.problem.stages)):
        choice = _choices(model, index, tuning.Family(heights), prices, cycles_per_stripe)
        picks = np.minimum(np.searchsorted(choice.heights, heights), len(choice.heights) - 1)
        by_plan = np.tile(choice.heights, (len(prices), 1)), choice.cycles, choice.weight_bytes
        columns.append([each[:, picks].ravel() for each in by_plan])
    all_heights, cycles, weight_bytes = (np.stack(c, axis=1) for c in zip(*columns, strict=True))
    return all_heights, cycles, weight_bytes


def _choices(
    model: CostModel, index: int, family: tuning.Family, prices: Array, cycles_per_stripe: float
) -> _Choices:
    stage = model.problem.stages[index]
    heights = [h for h in family.heights if h % stage.granule == 0 and h < stage.iterations]
    heights.append(stage.iterations)
    weights = model.weights[index]
    load = weights.size_bytes * weights.can_prefetch
    prefetched, in_place = (
        np.array([model.striped_cycles(index, height, held or not load) for height in heights])
        for held in (True, False)
    )
    prefetched = prefetched + weights.load_cycles
    holds = (prefetched + prices * load < in_place) & family.holds_weights
    commands = -(-stage.iterations // np.array(heights)) - 1
    cycles = np.where(holds, prefetched, in_place) + commands * cycles_per_stripe
    return _Choices(np.array(heights), cycles, holds * load)


def _cheapest_chain(problem: Problem, choices: list[_Choices], prices: Array) -> list[Array]:
    """Viterbi along the stages: a buffer between neighbours holds the larger of their stripes."""
    total = np.zeros((len(prices), 1))
    produced, previous_output = np.zeros(1), -1
    trail = []
    for stage, choice in zip(problem.stages, choices, strict=True):
        between, others = np.zeros(len(choice.heights)), np.zeros(len(choice.heights))
        for access in stage.reads:
            read = _stripe_bytes(problem, access, choice.heights)
            if access.tensor == previous_output:
                between = read
            else:
                others += read
        buffers = np.maximum(produced[:, None], between) + others
        through = total[:, :, None] + prices[:, :, None] * buffers
        trail.append(through.argmin(axis=1))
        total = through.min(axis=1) + choice.cycles + prices * choice.weight_bytes
        produced = _stripe_bytes(problem, stage.write, choice.heights)
        previous_output = stage.write.tensor
    picks = [(total + prices * produced).argmin(axis=1)]
    for best_before in trail[:0:-1]:
        picks.append(best_before[np.arange(len(prices)), picks[-1]])
    return picks[::-1]


def _stripe_bytes(problem: Problem, access: Access, heights: Array) -> Array:
    """The bytes that an access moves on by with each stripe."""
    row_bytes = problem.storages[access.tensor].row_bytes
    return heights * (access.stride * row_bytes / access.divisor)


def _rolling_buffers(problem: Problem, heights: Array) -> tuple[Array, Array]:
    """The size of each tensor's rolling buffer, should all its stages be in one cascade."""
    sizes = np.tile([storage.size_bytes for storage in problem.storages], (len(heights), 1))
    is_transient = np.zeros(sizes.shape, bool)
    for number, (life, storage) in enumerate(
        zip(problem.live_ranges, problem.storages, strict=True)
    ):
        inside = life.first >= 0 and life.last < min(
            len(problem.stages), life.first + tuning.LONGEST_CASCADE
        )
        period = problem.wrap_period(number)
        if inside and period and storage.rows > 1 and life.readers and life.writers:
            rows, is_transient[:, number] = _rolling_rows(problem, number, heights)
            rows = np.ceil(rows / period) * period
            sizes[:, number] = np.minimum(rows, storage.rows) * storage.row_bytes
    return sizes, is_transient


def _rolling_rows(problem: Problem, number: int, heights: Array) -> tuple[Array, Array]:
    """Follow one stripe of the last reader back through the stages that feed it.

    The buffer reaches from that stripe's first row to the furthest row that any of them needs,
    which is how a residual branch comes to hold as many rows as the main branch runs ahead.
    """
    life, stages = problem.live_ranges[number], problem.stages
    last = life.readers[-1]
    ends: dict[int, Array] = {}  # by tensor, in its rows, counted from that stripe's start
    steps: dict[int, Array] = {}
    start = 0.0
    for index in range(last, life.readers[0] - 1, -1):
        stage, height = stages[index], heights[:, index]
        written = stage.write.tensor
        if index != last and written in ends:
            end = _produced(stage.write, height, ends[written], steps[written])
        elif index in life.readers:
            end = height
            if index == last:  # other writers of its output must get as far
                ends[written] = height * stage.write.stride + stage.write.offset
                steps[written] = np.maximum(height * stage.write.stride, 1)
        else:
            continue
        for access in stage.reads:
            reach = ((end - 1) * access.stride + access.offset + access.extent) / access.divisor
            ends[access.tensor] = np.maximum(ends.get(access.tensor, 0), np.ceil(reach))
            steps[access.tensor] = np.maximum(height * access.stride // access.divisor, 1)
            if access.tensor == number:
                start = min(start, access.offset // access.divisor) if index == last else start
    write, height = stages[life.writers[0]].write, heights[:, life.writers[0]]
    rows = (
        _produced(write, height, ends[number], steps[number]) * write.stride + write.offset - start
    )
    alone = len(life.readers) == 1 == len(life.writers)
    return rows, alone & (rows == height) & (height == steps[number])


def _produced(write: Access, height: Array, end: Array, step: Array) -> Array:
    """How many iterations a writer has done, at most, once its reader has rows up to `end`."""
    stride = max(write.stride, 1)
    ahead = np.maximum(height * stride // step - 1, 0) * step
    return np.asarray(np.ceil((end + ahead - write.offset) / stride))
