"""From a merged target file to a `Target`: units, defaults, and every name checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from npuc import registry
from npuc.config.document import Node, choose
from npuc.config.records import (
    Frequency,
    LayoutEntry,
    MemoryEntry,
    PinEntry,
    Size,
    read_record,
    read_value,
)
from npuc.config.target import TENSOR_ALIGNMENTS, BackendUse, Layout, Memory, PassUse, Pin, Target
from npuc.target.weight_memories import weight_memories

MEMORY_MODES = ("shared-sram", "sram-only", "dedicated-sram")


def resolve(root: Node, name: str) -> Target:
    entries = root.mapping()
    for key in ("clock", "memories", "backends"):
        if key not in entries:
            raise root.error(f"{key!r} is missing; give it, or add 'extends: <a bundled target>'")
    absent = root._replace(value=None)
    memories = _memories(entries["memories"])
    backends = _backends(entries["backends"])
    mode = entries.get("memory_mode", root._replace(value=MEMORY_MODES[0]))
    layout = _layout(mode, memories)
    if (default := entries.get("default_cache_size")) and default.value is not None:
        size_bytes = int(read_value(default, Size))
        if layout.cache and "size" not in entries["memories"].mapping()[layout.cache].mapping():
            memories[layout.cache] = replace(memories[layout.cache], size_bytes=size_bytes)
    return Target(
        name=name,
        clock_hz=int(read_value(entries["clock"], Frequency)),
        memories=memories,
        layout=layout,
        backends=backends,
        pipeline=_pipeline(entries.get("pipeline", absent)),
        cut_after=_tensor_names(entries.get("cut_after", absent)),
        cut_before=_tensor_names(entries.get("cut_before", absent)),
        channels_last=read_value(entries.get("channels_last", root._replace(value="no")), bool),
        tensor_alignment=_tensor_alignment(entries.get("tensor_alignment")),
        weight_memories=weight_memories(
            entries.get("weight_memories", absent), memories, layout, backends
        ),
        placement=tuple(
            _pin(node, backends, memories) for node in entries.get("placement", absent).sequence()
        ),
    )


def named_entry(node: Node) -> tuple[Node, dict[str, Node]]:
    """The name and options of a list entry, written `a-name` or `{name: a-name, option: 1}`."""
    if isinstance(node.value, str):
        return node, {}
    options = dict(node.mapping())
    if "name" not in options:
        raise node.error(f"an entry of {node.key!r} needs a 'name', as in {{name: a, option: 1}}")
    return options.pop("name"), options


def _tensor_alignment(node: Node | None) -> int:
    least, *_, most = TENSOR_ALIGNMENTS
    if node is None:
        return least
    if (alignment := int(read_value(node, Size))) not in TENSOR_ALIGNMENTS:
        raise node.error(f"tensor_alignment must be a power of two from {least} to {most:,}")
    return alignment


def _tensor_names(node: Node) -> tuple[str, ...]:
    nodes = [node] if isinstance(node.value, str) else node.sequence()
    return tuple(each.text() for each in nodes)


def _memories(node: Node) -> dict[str, Memory]:
    memories = {}
    for name, child in node.mapping().items():
        if isinstance(child.value, str):
            raise child.error(f"a memory's size is written as '{name}: {{size: {child.value}}}'")
        entry = read_record(child.mapping(), MemoryEntry, child)
        memories[name] = Memory(
            name=name,
            size_bytes=None if entry.size is None else int(entry.size),
            bytes_per_cycle=entry.bytes_per_cycle,
            read_latency=entry.read_latency,
            write_latency=entry.write_latency,
            burst_bytes=entry.burst_bytes,
            max_reads=entry.max_reads,
            max_writes=entry.max_writes,
        )
    if "sram" not in memories:
        raise node.error("'memories' needs one called 'sram'")
    return memories


def _layout(node: Node, memories: Mapping[str, Memory]) -> Layout:
    if not isinstance(node.value, str):
        entry = read_record(node.mapping(), LayoutEntry, node)
        arena, constants = (
            choose(name, "memory", memories, node.where) for name in (entry.arena, entry.constants)
        )
        cache = entry.cache and choose(entry.cache, "memory", memories, node.where)
        if "flash" in (arena, cache):
            raise node.error("flash is read-only, so it can hold the constants alone")
        return Layout(arena, constants, cache if cache and cache != arena else None)

    mode = choose(node.value.replace("_", "-"), "memory mode", MEMORY_MODES, node.where)
    slow = next((name for name in ("flash", "dram") if name in memories), "flash")
    layout = {
        "shared-sram": Layout("sram", slow),
        "sram-only": Layout("sram", "sram"),
        "dedicated-sram": Layout("dram", "dram", "sram"),
    }[mode]
    if layout.constants not in memories:
        raise node.error(f"memory mode {mode} needs a memory called {layout.constants!r}")
    return layout


def _backends(node: Node) -> tuple[BackendUse, ...]:
    known = registry.backends()
    broken = {plugin.name: plugin.error for plugin in registry.plugins() if plugin.error}
    uses: dict[str, BackendUse] = {}
    for entry in node.sequence():
        word, options = named_entry(entry)
        if word.text() in broken.keys() - known.keys():
            raise word.error(f"the plugin {word.value!r} failed to load: {broken[word.text()]}")
        name = word.choice("backend", known)
        if name in uses:
            raise word.error(f"backend {name!r} is listed twice")
        uses[name] = BackendUse(name, _options(options, known[name].options, name, entry))
    if not uses:
        raise node.error(f"'backends' is empty; choose from {', '.join(known)}")
    return tuple(uses.values())


def _pipeline(node: Node) -> tuple[PassUse, ...]:
    known = registry.passes()
    uses = []
    for entry in node.sequence():
        word, options = named_entry(entry)
        name = word.choice("pass", known)
        uses.append(PassUse(name, _options(options, known[name].options, name, entry)))
    return tuple(uses)


def _options(entries: Mapping[str, Node], record: type | None, name: str, owner: Node) -> Any:
    if record is not None:
        return read_record(entries, record, owner, f"{name} option")
    for key, node in entries.items():
        raise node.error(f"unknown option {key!r}; {name} takes none")
    return None


def _pin(node: Node, backends: tuple[BackendUse, ...], memories: Mapping[str, Memory]) -> Pin:
    entries = node.mapping()
    entry = read_record(entries, PinEntry, node)
    if not (entry.op or entry.name):
        raise node.error("a pin needs an 'op' or a 'name' to match, as in {op: SOFTMAX, ...}")
    if not (entry.backend or entry.memory):
        raise node.error("a pin needs a 'backend' or a 'memory' to send its operators to")
    builtin, colon, custom_code = (entry.op or "").partition(":")
    return Pin(
        op=builtin.upper() + colon + custom_code or None,
        name=entry.name or None,
        backend=_pinned_backend(entries["backend"], backends) if entry.backend else None,
        memory=entries["memory"].choice("memory", memories) if entry.memory else None,
        where=node.where,
    )


def _pinned_backend(node: Node, backends: tuple[BackendUse, ...]) -> str:
    name = node.choice("backend", registry.backends())
    if name not in [use.name for use in backends]:
        raise node.error(f"this pin names {name!r}, so add that to 'backends'")
    return name
