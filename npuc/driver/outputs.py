"""Schedules the C apart from the .tflite, where it can do what an interpreter cannot."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.config.target import SRAM, Target, without_limits
from npuc.driver.budget import within_budget
from npuc.driver.choice import Choice
from npuc.driver.weight_homes import Outcome, with_weights_placed
from npuc.errors import InputError, JobError
from npuc.partition import Partition
from npuc.partition.streaming import Feed, Streaming, streaming

_CYCLES_EXPONENT = 0.1  # 1% less arena is worth up to 10% more cycles

Build = Callable[[Target, Partition, Streaming | None, Choice], Compilation]


def for_each_output(
    partition: Partition, target: Target, goal: Goal, build: Build, *, streams: bool
) -> Compilation:
    """The .tflite's compilation, with the C's as `for_c` if that may differ.

    Then only the C must fit the target. A .tflite that cannot is the smallest that there is.
    """
    if streams and not partition.module.main.params:
        raise InputError(f"cannot stream the input of {partition.module.name}: it has none")
    compile = partial(_fitted, goal=goal, build=build)
    tflite = compile(partition, target)
    c = with_weights_placed(partition, target, compile, tflite)
    if streams:
        c = _streamed(partition, target, goal, build, c)
    if isinstance(c, JobError):
        raise c
    if not (streams or target.weight_memories):
        return c
    if isinstance(tflite, JobError):
        tflite = _fitted(partition, without_limits(target, target.memories), "size", build)
        assert isinstance(tflite, Compilation)
    return replace(tflite, target=target, for_c=c.in_one_arena)


def _streamed(
    partition: Partition, target: Target, goal: Goal, build: Build, whole: Outcome
) -> Outcome:
    """With its input streamed or, where that cannot be or gains nothing, as it is `whole`."""
    found = streaming(partition, target.layout)
    if isinstance(found, Streaming):
        compile = partial(_fitted, goal=goal, build=build, streamed=found)
        unmoved = compile(found.partition, target)
        streamed = with_weights_placed(found.partition, target, compile, unmoved)
        if isinstance(whole, JobError):
            return streamed
        if isinstance(streamed, Compilation) and _gains(streamed, whole.in_one_arena, goal):
            return streamed
        found = "streaming it would gain nothing"
    return whole if isinstance(whole, JobError) else replace(whole.in_one_arena, feed=Feed(found))


def _fitted(
    partition: Partition,
    target: Target,
    goal: Goal,
    build: Build,
    streamed: Streaming | None = None,
) -> Outcome:
    try:
        return within_budget(partition, target, goal, partial(build, target, partition, streamed))
    except JobError as error:
        return error


def _gains(streamed: Compilation, whole: Compilation, goal: Goal) -> bool:
    """Within a budget, the room that the input leaves must buy cycles."""
    if goal == "speed" and streamed.cycles < whole.cycles:
        return True
    is_budgeted = goal == "speed" and whole.target.memories[SRAM].size_bytes is not None
    slowdown: float = (streamed.cycles / max(whole.cycles, 1)) ** _CYCLES_EXPONENT
    return streamed.arena_bytes * max(slowdown, 1) < whole.arena_bytes and not is_budgeted
