"""The report: where each operator runs and why, and where the bytes and cycles go."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from npuc import registry
from npuc.backend import Cost, Unconfirmed
from npuc.config.target import SRAM
from npuc.emit.tflm.arena import arena_bytes as tflm_arena_bytes
from npuc.emit.tflm.arena import unknown_kernels
from npuc.emit.tflm.obstacles import obstacles
from npuc.ir import Module, SourceOp, Value
from npuc.memory.footprints import peak
from npuc.partition.fallbacks import Cause, fallbacks, suggested_cut
from npuc.partition.records import Placement, Region
from npuc.report.c_figures import c_figures
from npuc.report.json_text import json_text
from npuc.report.owners import Owners
from npuc.report.shortfall import alive_at
from npuc.target import describe

if TYPE_CHECKING:
    from npuc.compilation import Compilation

SCHEMA_VERSION = 1

Record = dict[str, Any]


def emit(compilation: Compilation) -> dict[str, bytes]:
    return {f"{compilation.name}.report.json": json_text(compilation.report, depth=1)}


def report(compilation: Compilation) -> Record:
    causes = fallbacks(compilation.placements, compilation.source)
    owners = Owners(compilation.source)
    operators = _operators(compilation, causes, owners)
    cut = suggested_cut(causes, compilation.source)
    tflm = _tflm(compilation.module)
    return {
        "schema_version": SCHEMA_VERSION,
        "model": compilation.name,
        "optimize": compilation.goal,
        "summary": _summary(compilation, Counter(operator["on"] for operator in operators), tflm),
        **({"c": _c(compilation)} if compilation.for_c else {}),
        "tflm": tflm,
        "target": describe(compilation.target),
        "plugins": {
            plugin.name: plugin.version for plugin in registry.plugins() if not plugin.error
        },
        "operators": operators,
        "fallbacks": [
            {
                **cause._asdict(),
                "pinned": cause.rule == "pinned",
                "operators": [source._asdict() for source in sources],
            }
            for cause, sources in causes.items()
        ],
        **({"suggested_cut": {k: list(v) for k, v in cut._asdict().items()}} if cut else {}),
        "regions": [_region(region) for region in compilation.regions],
        "unconfirmed": unconfirmed(
            (region.backend, region.artifact.unconfirmed) for region in compilation.regions
        ),
        "flash": _flash(compilation),
        "memory": _memory(compilation, owners),
    }


def unconfirmed(regions: Iterable[tuple[str, Iterable[Unconfirmed]]]) -> list[Record]:
    """One record for each setting, given each region's backend and settings."""
    users: dict[tuple[str, Unconfirmed], list[int]] = {}
    for number, (backend, settings) in enumerate(regions):
        for setting in settings:
            users.setdefault((backend, setting), []).append(number)
    return [
        {"backend": backend, **setting._asdict(), "regions": numbers}
        for (backend, setting), numbers in users.items()
    ]


def _c(compilation: Compilation) -> Record:
    regions = compilation.in_one_arena.regions
    settings = unconfirmed((region.backend, region.artifact.unconfirmed) for region in regions)
    return c_figures(compilation) | {"unconfirmed": settings}


def _tflm(module: Module) -> Record:
    state = (value for value in module.offsets if value.is_variable)
    return {
        "obstacles": obstacles(module),
        "unknown_kernels": unknown_kernels(module),
        "planned_state_bytes": sum(value.type.size_bytes for value in state),
    }


def _summary(compilation: Compilation, counts: Counter[str], tflm: Record) -> Record:
    cycles = compilation.cycles
    return {
        "npu_operators": counts["npu"],
        "cpu_operators": counts["cpu"],
        "regions": len(compilation.regions),
        "arena_bytes": compilation.arena_bytes,
        "tflm_arena_bytes": None if tflm["obstacles"] else tflm_arena_bytes(compilation),
        "sram_bytes": compilation.sizes.get(SRAM, 0),
        "flash_bytes": len(compilation.tflite),
        "cycles": cycles,
        "milliseconds": cycles * 1000 / compilation.target.clock_hz,
    }


def _operators(
    compilation: Compilation, causes: Mapping[Cause, list[SourceOp]], owners: Owners
) -> list[Record]:
    """One record for each of the user's operators. One partly on the CPU counts as there."""
    placed = {
        source: placement
        for placement in sorted(compilation.placements, key=lambda p: p.region is None)
        for source in placement.op.sources
    }
    cause_of = {source: index for index, group in enumerate(causes.values()) for source in group}
    costs = _costs(compilation, owners)
    return [
        {
            **source._asdict(),
            "inputs": [_position(value) for value in op.operands],
            "outputs": [_position(value) for value in op.outputs],
            **_placement(placed.get(source)),
            "fallback": cause_of.get(source),
            **_cost(costs.get(source, [])),
        }
        for source, op in owners.ops.items()
    ]


def _position(value: Value) -> int:
    return value.source.position if value.source else -1


def _placement(placement: Placement | None) -> Record:
    if placement is None:
        return {"on": "removed", "backend": None, "region": None, "pattern": None, "refusals": []}
    return {
        "on": "npu" if placement.region else "cpu",
        "backend": placement.backend,
        "region": placement.region,
        "pattern": placement.pattern or None,
        "refusals": [
            {"backend": backend, "rule": refusal.rule, "reason": refusal.reason}
            for backend, refusal in placement.refusals
        ],
    }


def _costs(compilation: Compilation, owners: Owners) -> dict[SourceOp, list[Cost]]:
    costs: dict[SourceOp, list[Cost]] = {}
    for cost in (cost for region in compilation.regions for cost in region.artifact.costs):
        if cost.sources:
            costs.setdefault(owners.worker(cost.sources), []).append(cost)
    return costs


def _cost(costs: list[Cost]) -> Record:
    bounds: Counter[str] = Counter()
    for cost in costs:
        bounds[cost.bound] += cost.cycles
    return {
        "cycles": bounds.total(),
        "bound": max(bounds, key=bounds.__getitem__, default=None),
        "flash_bytes": sum(cost.flash_bytes for cost in costs),
        "command_bytes": sum(cost.command_bytes for cost in costs),
    }


def _region(region: Region) -> Record:
    return {
        "name": region.name,
        "backend": region.backend,
        "operators": len(region.call.sources),
        "cycles": region.artifact.cycles,
        "payload_bytes": len(region.artifact.payload),
        "steps": list(region.steps),
        "inputs": [value.name for value in region.inputs],
        "outputs": [value.name for value in region.outputs],
        "packed": region.packs is not None,
    }


def _flash(compilation: Compilation) -> Record:
    """The file stores equal constants once, so they count once here."""
    calls = {region.call for region in compilation.regions}
    pools = {region.backend: region.call.input(1) for region in compilation.regions}
    ops = [op for function in compilation.module.functions for op in function.ops]
    read = {value for op in ops if op not in calls for value in op.operands}
    passed = {value for region in compilation.regions for value in region.inputs}
    return {
        "file_bytes": len(compilation.tflite),
        "payload_bytes": sum(map(len, {region.artifact.payload for region in compilation.regions})),
        "npu_constants_bytes": _stored_bytes({*pools.values(), *(passed - read)}),
        "cpu_constants_bytes": _stored_bytes(read),
    }


def _stored_bytes(values: set[Value]) -> int:
    return sum(map(len, {value.data.tobytes() for value in values if value.data is not None}))


def _memory(compilation: Compilation, owners: Owners) -> Record:
    buffers, plan = compilation.buffers, compilation.plan
    memories = {}
    for name, memory in compilation.target.memories.items():
        step, live_bytes = peak(buffers, name)
        alive = [held for held, _ in alive_at(buffers, name, step)]
        memories[name] = {
            "used_bytes": compilation.sizes[name],
            "size_bytes": memory.size_bytes,
            "planned_bytes": plan.sizes.get(name, 0),
            "peak": {"step": step, "live_bytes": live_bytes, "buffers": alive},
        }
    return {
        "steps": max((span.end for buffer in buffers for span in buffer.spans), default=0),
        "layout": compilation.target.layout._asdict(),
        "memories": memories,
        "buffers": [
            {
                "name": buffer.name,
                "memory": buffer.memory,
                "offset": offset,
                "size_bytes": buffer.size_bytes,
                "spans": [list(span) for span in buffer.spans],
                **owners.describe(buffer.owner),
            }
            for buffer, offset in zip(buffers, plan.offsets, strict=True)
        ],
    }
