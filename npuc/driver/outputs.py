"""Schedules the C apart from the .tflite, where it can do what an interpreter cannot."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.config.target import SRAM, Target
from npuc.driver.budget import within_budget
from npuc.driver.choice import Choice
from npuc.errors import InputError, JobError
from npuc.partition import Partition
from npuc.partition.streaming import Feed, Streaming, streaming

Build = Callable[[Target, Partition, Streaming | None, Choice], Compilation]


def for_each_output(
    partition: Partition, target: Target, goal: Goal, build: Build, *, streams: bool
) -> Compilation:
    """The .tflite's compilation, with the C's as `for_c` if that differs.

    Then only the C must fit the target. A .tflite that cannot is the smallest that there is.
    """
    if not streams:
        return _compiled(partition, target, goal, build)
    if not partition.module.main.params:
        raise InputError(f"cannot stream the input of {partition.module.name}: it has none")
    found = streaming(partition, target.layout)
    if isinstance(found, str):
        return _unstreamed(_compiled(partition, target, goal, build), found)
    whole = _fitted(partition, target, goal, build)
    streamed = _fitted(found.partition, target, goal, build, found)
    if isinstance(whole, Compilation):
        if isinstance(streamed, Compilation) and _gains(streamed, whole.in_one_arena, target, goal):
            return replace(whole, for_c=streamed)
        return _unstreamed(whole, "the model needs that much SRAM anyway")
    if isinstance(streamed, JobError):
        raise streamed
    unlimited = {name: replace(memory, size_bytes=None) for name, memory in target.memories.items()}
    smallest = _compiled(partition, replace(target, memories=unlimited), "size", build)
    return replace(smallest, target=target, for_c=streamed)


def _compiled(partition: Partition, target: Target, goal: Goal, build: Build) -> Compilation:
    return within_budget(partition, target, goal, partial(build, target, partition, None))


def _fitted(
    partition: Partition,
    target: Target,
    goal: Goal,
    build: Build,
    streamed: Streaming | None = None,
) -> Compilation | JobError:
    try:
        return within_budget(partition, target, goal, partial(build, target, partition, streamed))
    except JobError as error:
        return error


def _gains(streamed: Compilation, whole: Compilation, target: Target, goal: Goal) -> bool:
    """Within a budget, the room that the input leaves may buy cycles instead."""
    if goal == "speed" and streamed.cycles < whole.cycles:
        return True
    is_budgeted = goal == "speed" and target.memories[SRAM].size_bytes is not None
    return streamed.sizes[SRAM] < whole.sizes[SRAM] and not is_budgeted


def _unstreamed(compilation: Compilation, obstacle: str) -> Compilation:
    return replace(compilation, for_c=replace(compilation.in_one_arena, feed=Feed(obstacle)))
