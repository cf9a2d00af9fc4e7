"""Holds a compile to the sizes of the target's memories, or says what would fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from npuc.backend import Goal
from npuc.compilation import Compilation
from npuc.errors import JobError
from npuc.memory.choice import SRAM, Choice, Chooser
from npuc.memory.footprints import peak
from npuc.memory.problem import Buffer
from npuc.partition import Partition
from npuc.target.model import Target

# Each round makes room for the constants of the one before, which differ little between schedules.
_ROUNDS = 4
_TENSORS_NAMED = 8

Build = Callable[[Choice], Compilation]


def within_budget(partition: Partition, target: Target, goal: Goal, build: Build) -> Compilation:
    """The first compilation that fits every memory. If none does, raises `JobError`."""
    tried = []
    for compilation in _attempts(partition, target, goal, build):
        if not _overflows(compilation):
            return compilation
        tried.append(compilation)
    raise JobError(_explain(tried))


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


def _attempts(
    partition: Partition, target: Target, goal: Goal, build: Build
) -> Iterator[Compilation]:
    """The last does not depend on any limit. So the size that a failure quotes fits when given."""
    layout = target.layout
    unplanned: Counter[str] = Counter()
    for _ in range(_ROUNDS):
        limits = {
            name: None if memory.size_bytes is None else max(memory.size_bytes - unplanned[name], 0)
            for name, memory in target.memories.items()
        }
        chooser = Chooser(partition, goal, limits, layout.arena)
        while choice := chooser.fit():
            yield (compilation := build(choice))
            over = _overflows(compilation)
            if layout.arena in over or not chooser.spare_flash():
                break
        if choice is None or layout.arena not in over:
            break
        unplanned[layout.arena] = compilation.sizes[layout.arena] - compilation.arena_bytes
    least = Chooser(partition, "size", dict.fromkeys(target.memories), layout.arena).fit()
    assert least is not None
    yield build(least)


def _overflows(compilation: Compilation) -> list[str]:
    """The memories that are too small, SRAM first."""
    memories = compilation.target.memories
    over = [
        name
        for name, size_bytes in compilation.sizes.items()
        if (limit := memories[name].size_bytes) is not None and size_bytes > limit
    ]
    return sorted(over, key=lambda name: name != SRAM)


def _explain(tried: Sequence[Compilation]) -> str:
    least, target = tried[-1], tried[-1].target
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
        named = [f"{name!r} ({size_bytes} bytes)" for name, size_bytes in alive[:_TENSORS_NAMED]]
        rest = f" and {len(alive) - len(named)} more" if len(alive) > len(named) else ""
        message += f"; tensors alive at the peak: {', '.join(named)}{rest}"
    return message + "".join(f"; {name} needs {least.sizes[name]} bytes too" for name in others)
