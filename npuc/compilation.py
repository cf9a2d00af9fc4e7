"""The result of a compile, which emitters turn into files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from npuc import registry
from npuc.backend import Artifact, Goal, Refusal
from npuc.config.target import Target
from npuc.errors import InputError
from npuc.ir import Function, Module, Op, Value
from npuc.memory.problem import Buffer, Plan

__all__ = ["Compilation", "Pack", "Placement", "Region"]


class Pack(NamedTuple):
    """One buffer that holds several tensors: a window of the arena, starting at `offset`.

    Each member is where the planner put it, so its offset here is from the start of the window.
    The gaps between members belong to other tensors, which is why packing costs no memory.
    """

    offset: int
    size_bytes: int
    members: tuple[tuple[Value, int], ...]


class Region(NamedTuple):
    """A compiled region.

    `call` is its custom operator. `inputs` and `outputs` are that operator's, less the payload,
    constants, scratch and fast scratch that come first. `packs` is the one input buffer and the one
    output buffer, or None where the region is not packed. It runs during `steps` of the plan.
    """

    name: str
    backend: str
    function: Function
    call: Op
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    packs: tuple[Pack, Pack] | None
    artifact: Artifact
    steps: tuple[int, int]


class Placement(NamedTuple):
    """Where an operator runs, and why each backend before that one did not take it.

    `backend` is None if none took it: it is left for the interpreter. `region` is None on the CPU.
    """

    op: Op
    backend: str | None
    region: str | None
    pattern: str
    refusals: tuple[tuple[str, Refusal], ...]


@dataclass(frozen=True, eq=False, repr=False)
class Compilation:
    """A compiled model.

    `module` is what the compiled .tflite holds: a custom operator for each region, and `offsets`
    for every tensor in the arena. `buffers` and `plan` are the memory plan behind those offsets.
    `sizes` gives the bytes needed in each of the target's memories, constants included, and
    `arena_bytes` the arena alone.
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

    def __bytes__(self) -> bytes:
        return self.tflite

    @property
    def arena_bytes(self) -> int:
        return self.plan.sizes.get(self.target.layout.arena, 0)

    @cached_property
    def report(self) -> dict[str, Any]:
        """What `<name>.report.json` holds."""
        from npuc.report.summary import report

        return report(self)

    def files(self, emit: str | Iterable[str] = "tflite") -> dict[str, bytes]:
        """The outputs by relative path: the named emitters', the report and the commands."""
        from npuc.report import commands
        from npuc.report import summary as report

        emitters = registry.emitters()
        files: dict[str, bytes] = {}
        for name in [emit] if isinstance(emit, str) else emit:
            if name not in emitters:
                raise InputError(f"cannot emit {name!r}: choose from {', '.join(emitters)}")
            files.update(emitters[name].emit(self))
        return {**files, **report.emit(self), **commands.emit(self)}
