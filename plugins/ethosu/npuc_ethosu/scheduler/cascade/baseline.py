"""What a region takes with no cascades. The search measures its prices and limits against this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler import tuning
from npuc_ethosu.scheduler.cascade.cost_model import CostModel
from npuc_ethosu.scheduler.problem import Problem
from npuc_ethosu.scheduler.storage import Storage


class Baseline(NamedTuple):
    """One whole layer after another, with every tensor in bricks that can be."""

    live_bytes: Array  # of feature maps in the fast memory, by stage
    peak_bytes: int  # with room for the weights of one layer
    ample_bytes: int  # with room for all weights: more cannot help
    cycles: float  # with all weights read in place, and the commands fetched
    cycles_per_byte: float  # the unit for prices of SRAM
    cycles_per_stripe: float  # what the flash for one further stripe is worth


def measure_baseline(model: CostModel) -> Baseline:
    problem, stages = model.problem, range(len(model.problem.stages))
    bricked = _bricked(problem)
    live = _live_bytes(problem, bricked)
    sizes = [weights.size_bytes for weights in model.weights]
    compute_cycles = sum(model.whole_cycles(n, bricked, prefetched=True) for n in stages)
    file_bytes = sum(sizes) + model.command_bytes * len(stages) + tuning.FILE_OVERHEAD_BYTES
    stripe_share = model.command_bytes / file_bytes
    return Baseline(
        live_bytes=live,
        peak_bytes=int(live.max() + max(np.array(sizes)[live == live.max()])),
        ample_bytes=int(live.max() + sum(sizes)),
        cycles=sum(model.whole_cycles(n, bricked, False) + model.fetch_cycles for n in stages),
        cycles_per_byte=compute_cycles / max(live.max(), 1),
        cycles_per_stripe=tuning.FLASH_WEIGHT * stripe_share * compute_cycles,
    )


def ideal_cycles(model: CostModel) -> float:
    """Of whole layers, if computing never waited for weights, nor loading for room."""
    kernels, bricked = model.problem.kernels, _bricked(model.problem)
    loads = {k.weights: w.load_cycles for k, w in zip(kernels, model.weights, strict=True)}
    computing = sum(model.whole_cycles(n, bricked, prefetched=True) for n in range(len(kernels)))
    return max(computing, sum(loads.values()))


def _bricked(problem: Problem) -> list[Storage]:
    storages = list(problem.storages)
    for number in problem.brickable:
        storages[number] = storages[number]._replace(bricks=True)
    return storages


def _live_bytes(problem: Problem, storages: Sequence[Storage]) -> Array:
    change = np.zeros(len(problem.stages) + 2, np.int64)
    for number, life in enumerate(problem.live_ranges):
        if problem.takes_room(number) and life.first <= life.last:
            change[max(life.first, 0)] += storages[number].size_bytes
            change[life.last + 1] -= storages[number].size_bytes
    live = change.cumsum()[:-2]
    for index in range(len(live)):
        reused = problem.overwritable(index, storages)
        if reused is not None and problem.takes_room(reused):
            live[index] -= storages[reused].size_bytes
    return live
