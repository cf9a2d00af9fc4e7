"""A resolved target: what a target file says once `extends`, units and defaults are applied."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

TENSOR_ALIGNMENTS = tuple(1 << bits for bits in range(4, 17))
SRAM = "sram"  # the memory that every target has, and that `--sram` limits


@dataclass(frozen=True)
class Memory:
    """A memory as the accelerator sees it. Times are in cycles of the target's clock.

    `max_reads` and `max_writes` limit the bursts that are outstanding at once, over all its ports.
    """

    name: str
    size_bytes: int | None
    bytes_per_cycle: float
    read_latency: int
    write_latency: int
    burst_bytes: int
    max_reads: int | None = None
    max_writes: int | None = None


class Layout(NamedTuple):
    """Which memory holds what. `cache` is SRAM for accelerators alone, beside a slower arena."""

    arena: str
    constants: str
    cache: str | None = None


class WeightMemory(NamedTuple):
    """A further memory, of which weights in the generated C may take `size_bytes`.

    It `is_copied` if it must be filled at start-up, from the constants' memory.
    """

    memory: str
    size_bytes: int | None
    is_copied: bool


class BackendUse(NamedTuple):
    """A backend with its validated options, an instance of `Backend.options`."""

    name: str
    options: Any


class PassUse(NamedTuple):
    """A pass with its validated options, an instance of `Pass.options`."""

    name: str
    options: Any


class Pin(NamedTuple):
    """Sends operators of kind `op`, whose name matches the glob `name`, to a backend or memory.

    `where` is the file and line, for messages.
    """

    op: str | None
    name: str | None
    backend: str | None
    memory: str | None
    where: str


@dataclass(frozen=True)
class Target:
    """`backends` is in order of preference."""

    name: str
    clock_hz: int
    memories: Mapping[str, Memory]
    layout: Layout
    backends: tuple[BackendUse, ...]
    pipeline: tuple[PassUse, ...] = ()
    placement: tuple[Pin, ...] = ()
    cut_after: tuple[str, ...] = ()
    cut_before: tuple[str, ...] = ()
    channels_last: bool = False
    weight_memories: tuple[WeightMemory, ...] = ()
    tensor_alignment: int = TENSOR_ALIGNMENTS[0]


def without_limits(target: Target, names: Collection[str]) -> Target:
    """The target with no size for those memories."""
    unlimited = {name: replace(target.memories[name], size_bytes=None) for name in names}
    return replace(target, memories={**target.memories, **unlimited})
