"""Chooses NHWC or bricks for each tensor."""

from __future__ import annotations

from npuc_ethosu.arch.u55.hardware import BRICK_DEPTH
from npuc_ethosu.scheduler.pricing import Pricer


def choose_layouts(pricer: Pricer, cycles_per_byte: float) -> None:
    """Bricks make for long bursts, but pad the depth to 16: worth it only above the given price."""
    problem, storages = pricer.problem, pricer.problem.storages
    padded = []
    for number in problem.brickable:
        if storages[number].tensor.shape.depth % BRICK_DEPTH:
            padded.append(number)
        else:
            storages[number] = storages[number]._replace(bricks=True)
    for number in padded:
        life, dense = problem.lives[number], storages[number]
        bricks = dense._replace(bricks=True)
        if not _waits_for_memory(pricer, life.writers + life.readers):
            continue
        before = _cycles(pricer, life.writers + life.readers)
        storages[number] = bricks
        saved = before - _cycles(pricer, life.writers + life.readers)
        if saved <= (bricks.size_bytes - dense.size_bytes) * cycles_per_byte:
            storages[number] = dense


def _waits_for_memory(pricer: Pricer, stages: list[int]) -> bool:
    costs = (pricer.price(index, pricer.problem.storages)[1] for index in stages)
    return any(cost.bound in pricer.memories for cost in costs)


def _cycles(pricer: Pricer, stages: list[int]) -> int:
    return sum(pricer.price(index, pricer.problem.storages)[1].cycles for index in stages)
