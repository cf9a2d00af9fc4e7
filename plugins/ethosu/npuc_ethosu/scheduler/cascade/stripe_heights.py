"""Stripe plans: a stripe height for every stage, at each of several prices of a byte of SRAM.

A plan does not depend on where cascades begin and end, so the cost of any run of stages is a sum
over it. Arrays here are indexed [plan, stage] or [plan, tensor].
"""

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
    """`heights` is [stage, choice], the others [plan, stage, choice].

    A stage with fewer choices than others repeats its last, which is to run whole.
    """

    heights: Array
    cycles: Array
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
    choices = _choices(model, family, striped, prices, cycles_per_stripe)
    picks = _cheapest_chain(model.problem, choices, prices[:, None])
    return _picked(choices, np.arange(len(prices)), picks)


def _uniform(
    model: CostModel, heights: Sequence[int], cycles_per_stripe: float
) -> tuple[Array, Array, Array]:
    prices = np.array([0, np.finfo(np.float32).max])  # weights are free, or never worth it
    striped = np.ones(len(model.problem.stages), bool)
    choices = _choices(model, tuning.Family(heights), striped, prices, cycles_per_stripe)
    picks = (choices.heights[:, :-1] < np.array(heights)[:, None, None]).sum(axis=2)
    plans = np.arange(len(prices)).repeat(len(heights))
    return _picked(choices, plans, np.tile(picks, (len(prices), 1)))


def _picked(choices: _Choices, plans: Array, picks: Array) -> tuple[Array, Array, Array]:
    """Each row of `picks` has a choice for every stage, at the price of one of `plans`."""
    where = plans[:, None], np.arange(picks.shape[1]), picks
    return choices.heights[where[1:]], choices.cycles[where], choices.weight_bytes[where]


def _choices(
    model: CostModel, family: tuning.Family, striped: Array, prices: Array, cycles_per_stripe: float
) -> _Choices:
    loads, rows = [each.size_bytes * each.can_prefetch for each in model.weights], []
    for index, (stage, load) in enumerate(zip(model.problem.stages, loads, strict=True)):
        offered = family.heights if striped[index] else ()
        cuts = [h for h in offered if h % stage.granule == 0 and h < stage.iterations]
        row = []
        for height in *cuts, stage.iterations:
            held = model.striped_cycles(index, height, True)
            unheld = model.striped_cycles(index, height, False) if load else held
            row.append((height, held, unheld))
        rows.append(row + row[-1:] * (len(family.heights) + 1 - len(row)))
    heights, prefetched, in_place = np.array(rows, float).transpose(2, 0, 1)
    heights, load_bytes = heights.astype(np.int64), np.array(loads)[:, None]
    prefetched += np.array([each.load_cycles for each in model.weights])[:, None]
    holds = (prefetched + prices[:, None, None] * load_bytes < in_place) & family.holds_weights
    commands = -(-heights[:, -1:] // heights) - 1
    cycles = np.where(holds, prefetched, in_place) + commands * cycles_per_stripe
    return _Choices(heights, cycles, holds * load_bytes)


def _cheapest_chain(problem: Problem, choices: _Choices, prices: Array) -> Array:
    """Viterbi along the stages: a buffer between neighbours holds the larger of their stripes."""
    rates, previous_output = [], -1
    for stage in problem.stages:
        between = others = 0.0
        for access in stage.reads:
            if access.tensor == previous_output:
                between = _bytes_per_row(problem, access)
            else:
                others += _bytes_per_row(problem, access)
        rates.append((between, others, _bytes_per_row(problem, stage.write)))
        previous_output = stage.write.tensor
    read, unshared, produced = np.array(rates).T[:, :, None] * choices.heights
    before = np.vstack([np.zeros_like(produced[:1]), produced[:-1]])
    buffers = np.maximum(before[:, :, None], read[:, None, :]) + unshared[:, None, :]
    own = choices.cycles + prices[:, :, None] * choices.weight_bytes
    total, trail = np.zeros_like(own[:, 0]), []
    for index, each in enumerate(buffers):
        trail.append(total)
        through = total.T[:, :, None] + prices * each[:, None, :]  # [choice before, plan, choice]
        total = np.minimum.reduce(through) + own[:, index]
    picks = [(total + prices * produced[-1]).argmin(axis=1)]
    for totals, each in zip(trail[:0:-1], buffers[:0:-1], strict=True):
        picks.append((totals + prices * each.T[picks[-1]]).argmin(axis=1))
    return np.array(picks[::-1]).T


def _bytes_per_row(problem: Problem, access: Access) -> float:
    """The bytes that an access moves on by with each row of a stripe."""
    return access.stride * problem.storages[access.tensor].row_bytes / access.divisor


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
    if life.writers[0] in problem.recomputed:
        read = stages[last].reads[0]
        return (heights[:, last] - 1) * read.stride + read.extent, np.ones(len(heights), bool)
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
