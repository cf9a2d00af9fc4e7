"""Chooses NHWC or bricks (NHCWB16) for each tensor."""

from __future__ import annotations

from collections.abc import Sequence

from npuc_ethosu.arch import BRICK_DEPTH, KernelCost
from npuc_ethosu.scheduler.kernel_costs import KernelCosts
from npuc_ethosu.scheduler.problem import Problem


def choose_layouts(problem: Problem, kernels: KernelCosts, cycles_per_byte: float) -> Problem:
    """Bricks make for long bursts, but pad the depth to 16: worth it only above the given price."""
    storages = list(problem.storages)

    def costs(stages: Sequence[int]) -> list[KernelCost]:
        return [kernels.best(index, storages).cost for index in stages]

    padded = []
    for number in problem.brickable:
        if storages[number].tensor.shape.depth % BRICK_DEPTH:
            padded.append(number)
        else:
            storages[number] = storages[number]._replace(bricks=True)
    for number in padded:
        life, dense = problem.live_ranges[number], storages[number]
        users = life.writers + life.readers
        before = costs(users)
        if not any(cost.bound in kernels.memories for cost in before):
            continue
        storages[number] = bricks = dense._replace(bricks=True)
        saved = sum(cost.cycles for cost in before) - sum(cost.cycles for cost in costs(users))
        if saved <= (bricks.size_bytes - dense.size_bytes) * cycles_per_byte:
            storages[number] = dense
    return problem.with_storages(storages)
