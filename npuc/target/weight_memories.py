"""Reads a target's `weight_memories`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from npuc import registry
from npuc.config.document import Node
from npuc.config.records import WeightMemoryEntry, read_record
from npuc.config.target import SRAM, BackendUse, Layout, Memory, WeightMemory


def weight_memories(
    node: Node, memories: Mapping[str, Memory], layout: Layout, backends: Sequence[BackendUse]
) -> tuple[WeightMemory, ...]:
    found: dict[str, WeightMemory] = {}
    for each in [node] if isinstance(node.value, str) else node.sequence():
        entries = {"memory": each} if isinstance(each.value, str) else each.mapping()
        entry = read_record(entries, WeightMemoryEntry, each)
        name = entries["memory"].choice("memory", memories)
        if name == layout.constants:
            raise each.error(f"{name!r} holds the constants already; list only further memories")
        if name in found:
            raise each.error(f"{name!r} is listed twice")
        is_ram = name in (SRAM, "dram", layout.arena, layout.cache)
        size_bytes = None if entry.size is None else int(entry.size)
        found[name] = WeightMemory(
            name, size_bytes, is_ram if entry.copied is None else entry.copied
        )
    for backend in (registry.backends()[use.name] for use in backends):
        if backend.places_weights and len(found) > (most := backend.convention.state_inputs):
            raise node.error(f"{backend.name} can address at most {most} weight memories")
    return tuple(found.values())
