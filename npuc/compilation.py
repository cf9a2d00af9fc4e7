"""The result of a compile, which emitters turn into files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from npuc import registry
from npuc.backend import Goal
from npuc.config.target import Target
from npuc.errors import InputError
from npuc.ir import Module
from npuc.memory.problem import Buffer, Plan
from npuc.partition.records import Pack, Placement, Region
from npuc.partition.streaming import Feed
from npuc.report import commands, summary

__all__ = ["Compilation", "Pack", "Placement", "Region"]


@dataclass(frozen=True, eq=False, repr=False)
class Compilation:
    """A compiled model.

    `module` is what the compiled .tflite holds: a custom operator for each region, and `offsets`
    for every tensor in the arena. `buffers` and `plan` are the memory plan behind those offsets.
    `sizes` gives the bytes needed in each of the target's memories, constants included, and
    `arena_bytes` the arena alone. Where the .tflite leaves an accelerator's state to the
    interpreter, `with_planned_state` is the same schedule with that state in the plan.

    Where the C has a schedule of its own, as with `stream_input` or a target's `weight_memories`,
    that is `for_c`. Its `tflite` is only for running on the host, and `feed` says how it gets its
    input.
    """

    name: str
    target: Target
    goal: Goal
    source: Module
    module: Module
    regions: tuple[Region, ...]
    placements: tuple[Placement, ...]
    buffers: tuple[Buffer, ...]
    plan: Plan
    sizes: Mapping[str, int]
    tflite: bytes
    with_planned_state: Compilation | None = None
    for_c: Compilation | None = None
    feed: Feed | None = None

    def __bytes__(self) -> bytes:
        return self.tflite

    @property
    def arena_bytes(self) -> int:
        return self.plan.sizes.get(self.target.layout.arena, 0)

    @property
    def cycles(self) -> int:
        """Estimated, for the accelerators alone."""
        return sum(region.artifact.cycles for region in self.regions)

    @property
    def weight_bytes(self) -> dict[str, int]:
        """What lies in each of the target's `weight_memories`; empty unless some are used."""
        pools = {region.backend: region.weight_bytes for region in self.regions}.values()
        return {name: sum(each.get(name, 0) for each in pools) for pool in pools for name in pool}

    @property
    def in_one_arena(self) -> Compilation:
        """What C is written from: its accelerators reach nothing but the plan."""
        return self.for_c or self.with_planned_state or self

    @cached_property
    def report(self) -> dict[str, Any]:
        """What `<name>.report.json` holds."""
        return summary.report(self)

    def files(self, emit: str | Iterable[str] = "tflite") -> dict[str, bytes]:
        """The outputs by relative path: the named emitters', the report and the commands."""
        emitters = registry.emitters()
        files: dict[str, bytes] = {}
        for name in [emit] if isinstance(emit, str) else emit:
            if name not in emitters:
                raise InputError(f"cannot emit {name!r}: choose from {', '.join(emitters)}")
            files.update(emitters[name].emit(self))
        return {**files, **summary.emit(self), **commands.emit(self)}
