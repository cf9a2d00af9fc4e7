"""Holds a compile to the sizes of the target's memories."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.config.target import SRAM, Target
from npuc.driver.choice import Choice, Chooser, Slack
from npuc.errors import JobError
from npuc.memory.footprints import peak
from npuc.partition import Partition
from npuc.report.shortfall import explain, overflows

# Each round makes room for the constants of the one before, which differ little between schedules.
_ROUNDS = 4
_BISECTIONS = 4
_TIGHT = 1.02  # a plan this close to the bytes alive at once has no gap worth another search

Build = Callable[[Choice], Compilation]


def within_budget(partition: Partition, target: Target, goal: Goal, build: Build) -> Compilation:
    """The best compilation that fits every memory. If none does, raises `JobError`.

    The smallest compilation does not depend on any limit, and is always tried. So the size that a
    failure quotes fits when it is given back.
    """
    tried: list[Compilation] = []

    def first_fit(goal: Goal, most_sram_bytes: int | None = None) -> Compilation | None:
        room = {name: memory.size_bytes for name, memory in target.memories.items()}
        if most_sram_bytes is not None:
            room[SRAM] = most_sram_bytes
        for compilation in _within_room(partition, target, room, goal, build):
            if not overflows(compilation):
                return compilation
            tried.append(compilation)
        return None

    if goal == "speed" and (found := first_fit(goal)):
        return found
    smallest = _smallest(partition, target, build)
    if not overflows(smallest):
        return smallest
    if goal == "size" and (found := first_fit(goal)):
        return found
    # The commands for many stripes take flash. Where that is what is short, SRAM must give way.
    if goal == "size" and SRAM not in overflows(smallest) and (found := first_fit("speed")):
        too_little = smallest.sizes.get(SRAM, 0)
        for _ in range(_BISECTIONS if SRAM in found.sizes else 0):
            middle = (too_little + found.sizes[SRAM]) // 2
            if smaller := first_fit("speed", middle):
                found = smaller
            else:
                too_little = middle
        return found
    raise JobError(explain(smallest, tried))


def _smallest(partition: Partition, target: Target, build: Build) -> Compilation:
    """Regions may spend SRAM that the model needs anyway, unless that leaves gaps in the plan."""

    def choose(goal: Goal, slack: Slack) -> Choice:
        unlimited = dict.fromkeys(target.memories)
        arena, alignment = target.layout.arena, target.tensor_alignment
        choice = Chooser(partition, goal, unlimited, arena, slack, alignment).fit()
        assert choice is not None
        return choice

    choices = []
    is_shared = sum(len(function.ops) for function in partition.module.functions) > 1
    for slack in Slack if is_shared else [Slack.SPEND]:
        choices.append(choose("size", slack))
        if _sram_bytes(choices[-1]) <= _TIGHT * peak(choices[-1].timeline.buffers, SRAM)[1] + 16:
            break
    compilations = [build(min(choices, key=_sram_bytes))]
    if target.layout.constants == SRAM:
        # The commands for many stripes may cost more than they save.
        compilations.append(build(choose("speed", Slack.SPEND)))
    return min(compilations, key=lambda compilation: compilation.sizes.get(SRAM, 0))


def _sram_bytes(choice: Choice) -> int:
    return choice.plan.sizes.get(SRAM, 0)


def _within_room(
    partition: Partition, target: Target, room: Mapping[str, int | None], goal: Goal, build: Build
) -> Iterator[Compilation]:
    """Compilations whose buffers fit, though the file and the state may not fit beside them."""
    left, arena = dict(room), target.layout.arena
    for _ in range(_ROUNDS):
        chooser = Chooser(partition, goal, left, arena, alignment=target.tensor_alignment)
        while choice := chooser.fit():
            yield (compilation := build(choice))
            over = overflows(compilation)
            if arena in over or not chooser.spare_flash():
                break
        if choice is None or arena not in over:
            break
        unplanned_bytes = compilation.sizes[arena] - compilation.arena_bytes
        left[arena] = max((room[arena] or 0) - unplanned_bytes, 0)
