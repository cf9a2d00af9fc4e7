"""What a model holds and needs, measured from its file alone, whichever compiler wrote it."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from npuc import registry
from npuc.backend import Backend, Inspection
from npuc.config.target import SRAM
from npuc.errors import InputError, NpucError
from npuc.importers import as_module
from npuc.ir import Function, Module, Op, Shape, Value
from npuc.memory.footprints import peak
from npuc.memory.problem import Buffer, whole
from npuc.partition.state import unplanned_state_bytes
from npuc.report.summary import unconfirmed
from npuc.target import Layout, Target, bundled_targets, load_target
from npuc.target.loading import shared_sram_target
from npuc.wording import memory_title

__all__ = ["inspect"]

SCHEMA_VERSION = 1


class _Region(NamedTuple):
    op: Op
    backend: Backend

    def inspect(self, target: Target | None) -> Inspection:
        if self.backend.inspect is None:
            return Inspection(self.backend.name, None, tuple)
        return self.backend.inspect(self.op, target)

    @property
    def cache(self) -> Value | None:
        """The operand that spans the cache, unless there is none or it is the arena again."""
        operands = dict(zip(self.backend.convention.operands, self.op.inputs, strict=False))
        cache = operands.get("cache")
        return None if cache is operands.get("arena") else cache


def inspect(
    model: str | os.PathLike[str],
    target: str | os.PathLike[str] | Target | None = None,
    *,
    listing: bool = False,
    input_shapes: Mapping[str, Shape] | None = None,
    progress: Callable[[str], None] | None = None,
) -> dict[str, Any]:
    """The facts of a source or compiled model, as JSON values. docs/cli.md describes each.

    Cycles are estimated for `target`, by default the bundled one that suits the file. A source
    model is compiled for `target`, if given, to tell what it would need; `progress` is then as for
    `compile`. With `listing`, each region also has its disassembled commands. `input_shapes` binds
    a source's open dimensions.
    """
    module = as_module(Path(model), input_shapes)
    if input_shapes:
        from npuc.passes.binding import bind_shapes

        bind_shapes(module, input_shapes)
    if not Path(model).is_file():
        raise InputError(f"{model} is a pipe or a device, so its size is unknown; give a file")
    owners = registry.region_owners()
    ops = [op for function in module.functions for op in function.ops]
    regions = [_Region(op, owners[op.kind]) for op in ops if op.kind in owners]
    cpu_kinds = Counter(op.kind for op in ops if op.kind not in owners)
    if target is None:
        target = _suited_target(regions)
    elif not isinstance(target, Target):
        target = load_target(target)

    found = [region.inspect(target) for region in regions]
    estimates = [item.cycles for item in found if item.cycles is not None]
    cycles = sum(estimates) if found and len(estimates) == len(found) else None
    compiled = bool(regions or module.offsets)
    computed = module if compiled else _with_computed_shapes(module)
    memory = _memory(computed, regions, target, Path(model).stat().st_size)
    warnings = list(dict.fromkeys(text for item in found for text in item.warnings))
    if_compiled = None
    if target and compiled:
        warnings += _overflows(memory, target)
    elif target:
        from npuc.driver.compiler import compile

        try:
            if_compiled = compile(module, target, progress=progress).report["summary"]
        except NpucError as error:
            warnings.append(f"it cannot be compiled for {target.name}: {error}")
    return {
        "schema_version": SCHEMA_VERSION,
        "model": module.name,
        "compiled": compiled,
        "accelerators": sorted({item.accelerator for item in found}),
        "target": target and target.name,
        **_ports(module.main, computed.main),
        "signatures": [
            {
                "key": signature.key,
                **_ports(
                    module.functions[signature.function], computed.functions[signature.function]
                ),
            }
            for signature in module.signatures
        ],
        "cpu_operators": cpu_kinds.total(),
        "cpu_operator_kinds": dict(cpu_kinds.most_common()),
        **memory,
        "cycles": cycles,
        "milliseconds": cycles * 1000 / target.clock_hz if cycles is not None and target else None,
        "regions": [
            {"backend": region.backend.name, "accelerator": item.accelerator, "cycles": item.cycles}
            | ({"listing": list(item.listing())} if listing else {})
            for region, item in zip(regions, found, strict=True)
        ],
        "unconfirmed": unconfirmed(
            (region.backend.name, item.unconfirmed)
            for region, item in zip(regions, found, strict=True)
        ),
        "if_compiled": if_compiled,
        "warnings": warnings,
    }


def _with_computed_shapes(module: Module) -> Module:
    """A model whose shapes cannot be worked out is still described, by those that it declares."""
    from npuc.runtime.shapes import reshaped_for

    try:
        return reshaped_for(module, {})
    except InputError:
        return module


def _suited_target(regions: list[_Region]) -> Target | None:
    """The bundled target named after the file's accelerator, in the memory mode that it shows."""
    bundled = bundled_targets()
    names = (region.inspect(None).accelerator for region in regions)
    name = next((name for name in names if name in bundled), None)
    if name is None:
        return None
    has_cache = any(region.cache for region in regions)
    return load_target(bundled[name]) if has_cache else shared_sram_target(name)


def _memory(
    module: Module, regions: list[_Region], target: Target | None, file_bytes: int
) -> dict[str, int]:
    dedicated = target is None or target.layout.cache is not None
    caches = {cache for region in regions if dedicated and (cache := region.cache)}
    cache_bytes = max((cache.type.size_bytes for cache in caches), default=0)
    planned_bytes = max(
        (
            offset + value.type.size_bytes
            for value, offset in module.offsets.items()
            if value not in caches
        ),
        default=0,
    )
    placed = module.offsets.keys() | caches
    unplanned_bytes = max(_peak_bytes(function, placed) for function in module.functions)
    arena_bytes = _aligned(planned_bytes) + unplanned_bytes
    state_bytes = unplanned_state_bytes(module)
    layout = target.layout if target else Layout(SRAM, "flash")
    return {
        "arena_bytes": arena_bytes,
        "cache_bytes": cache_bytes,
        "sram_bytes": cache_bytes
        + (arena_bytes + state_bytes if layout.arena == SRAM else 0)
        + (file_bytes if layout.constants == SRAM else 0),
        "flash_bytes": file_bytes,
        "state_bytes": state_bytes,
    }


def _overflows(memory: Mapping[str, int], target: Target) -> Iterator[str]:
    needs: Counter[str | None] = Counter()
    needs[target.layout.arena] += memory["arena_bytes"] + memory["state_bytes"]
    needs[target.layout.constants] += memory["flash_bytes"]
    needs[target.layout.cache] += memory["cache_bytes"]
    for name, present in target.memories.items():
        if present.size_bytes is not None and needs[name] > present.size_bytes:
            yield (
                f"the model needs {needs[name]:,} bytes of {memory_title(name)}, "
                f"but the target {target.name} has {present.size_bytes:,}"
            )


def _peak_bytes(function: Function, placed: Container[Value]) -> int:
    """The most bytes alive at once among the tensors that are left to the interpreter to place."""
    live_ranges: dict[Value, tuple[int, int]] = {}
    for value, step in _uses(function):
        if value.data is None and not value.is_variable and value not in placed:
            live_ranges[value] = live_ranges.get(value, (step, step))[0], step + 1
    sizes = {value: _aligned(value.type.size_bytes) for value in live_ranges}
    buffers = [Buffer(v.name, size, "", whole(size, *live_ranges[v])) for v, size in sizes.items()]
    return peak(buffers, "")[1]


def _uses(function: Function) -> Iterator[tuple[Value, int]]:
    yield from ((value, 0) for value in function.params)
    for step, op in enumerate(function.ops):
        yield from ((value, step) for value in (*op.operands, *op.outputs))
    yield from ((value, max(len(function.ops) - 1, 0)) for value in function.results)


def _aligned(size_bytes: int) -> int:
    return size_bytes + -size_bytes % 16


def _ports(function: Function, computed: Function) -> dict[str, Any]:
    return {
        "inputs": list(map(_tensor, function.params, computed.params)),
        "outputs": list(map(_tensor, function.results, computed.results)),
    }


def _tensor(value: Value, computed: Value) -> dict[str, Any]:
    quantized = value.type.quantization is not None
    return {
        "name": value.name,
        "dtype": str(value.dtype),
        "shape": list(computed.shape),
        "open_axes": list(value.type.open_axes),
        "scale": value.scale if quantized else None,
        "zero_point": value.zero_point if quantized else None,
    }
