"""Holds a compile to the sizes of the target's memories, or says what would fit."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.errors import JobError
from npuc.memory.choice import SRAM, Choice, Chooser, Slack
from npuc.memory.footprints import peak
from npuc.memory.problem import Buffer
from npuc.partition import Partition
from npuc.target.model import Target
from npuc.wording import short_name

# Each round makes room for the constants of the one before, which differ little between schedules.
_ROUNDS = 4
_BISECTIONS = 4
_TIGHT = 1.02  # a plan this close to the bytes alive at once has no gap worth another search
_TENSORS_NAMED = 8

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
        for compilation in _within_room(partition, target.layout.arena, room, goal, build):
            if not _overflows(compilation):
                return compilation
            tried.append(compilation)
        return None

    if goal == "speed" and (found := first_fit(goal)):
        return found
    smallest = _smallest(partition, target, build)
    if not _overflows(smallest):
        return smallest
    if goal == "size" and (found := first_fit(goal)):
        return found
    # The commands for many stripes take flash. Where that is what is short, SRAM must give way.
    if goal == "size" and SRAM not in _overflows(smallest) and (found := first_fit("speed")):
        too_little = smallest.sizes.get(SRAM, 0)
        for _ in range(_BISECTIONS if SRAM in found.sizes else 0):
            middle = (too_little + found.sizes[SRAM]) // 2
            if leaner := first_fit("speed", middle):
                found = leaner
            else:
                too_little = middle
        return found
    raise JobError(_explain(smallest, tried))


def alive_at(buffers: Sequence[Buffer], memory: str, step: int) -> list[tuple[str, int]]:
    """The names of the buffers in use at a step and the bytes that each holds, most first."""
    held = [
        (
            buffer.name,
            sum(span.high - span.low for span in buffer.spans if span.start <= step < span.end),
        )
        for buffer in buffers
        if buffer.memory == memory
    ]
    return sorted((entry for entry in held if entry[1]), key=lambda entry: -entry[1])


def _smallest(partition: Partition, target: Target, build: Build) -> Compilation:
    """Regions may spend SRAM that the model needs anyway, unless that leaves gaps in the plan."""

    def choose(goal: Goal, slack: Slack) -> Choice:
        unlimited = dict.fromkeys(target.memories)
        choice = Chooser(partition, goal, unlimited, target.layout.arena, slack).fit()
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
    partition: Partition, arena: str, room: Mapping[str, int | None], goal: Goal, build: Build
) -> Iterator[Compilation]:
    """Compilations whose buffers fit, though the file and the state may not fit beside them."""
    left = dict(room)
    for _ in range(_ROUNDS):
        chooser = Chooser(partition, goal, left, arena)
        while choice := chooser.fit():
            yield (compilation := build(choice))
            over = _overflows(compilation)
            if arena in over or not chooser.spare_flash():
                break
        if choice is None or arena not in over:
            break
        unplanned_bytes = compilation.sizes[arena] - compilation.arena_bytes
        left[arena] = max((room[arena] or 0) - unplanned_bytes, 0)


def _overflows(compilation: Compilation) -> list[str]:
    """The memories that are too small, SRAM first."""
    memories = compilation.target.memories
    over = [
        name
        for name, size_bytes in compilation.sizes.items()
        if (limit := memories[name].size_bytes) is not None and size_bytes > limit
    ]
    return sorted(over, key=lambda name: name != SRAM)


def _explain(least: Compilation, tried: Sequence[Compilation]) -> str:
    target = least.target
    memory, *others = _overflows(least)
    if memory not in least.plan.sizes:
        rivals = [other for other in tried if _overflows(other) == [memory]]
        least = min([least, *rivals], key=lambda other: other.sizes[memory])
    label = memory.upper() if memory.endswith("ram") else memory
    message = (
        f"{least.name} does not fit in {label}: the least that would fit is "
        f"{least.sizes[memory]} bytes, and there are {target.memories[memory].size_bytes}"
    )
    if memory == target.layout.constants and memory in least.plan.sizes:
        message += f"; the compiled file takes {len(least.tflite)} of them"
    if alive := alive_at(least.buffers, memory, peak(least.buffers, memory)[0]):
        # Converters' names run to hundreds of letters, so only the largest has its own in full.
        named = [
            f"{short_name(name) if rank else name!r} ({size_bytes} bytes)"
            for rank, (name, size_bytes) in enumerate(alive[:_TENSORS_NAMED])
        ]
        rest = f" and {len(alive) - len(named)} more" if len(alive) > len(named) else ""
        message += f"; tensors alive at the peak: {', '.join(named)}{rest}"
    return message + "".join(f"; {name} needs {least.sizes[name]} bytes too" for name in others)
