"""A resolved target in the form of a target file, which loads back as the same target."""

from __future__ import annotations

from dataclasses import asdict, is_dataclass
from typing import Any

import msgspec
import yaml

from npuc.config.records import FORMAT_VERSION
from npuc.config.target import TENSOR_ALIGNMENTS, BackendUse, PassUse, Target
from npuc.config.units import format_frequency


def describe(target: Target) -> dict[str, Any]:
    """The target as JSON values, with sizes in bytes and the clock in hertz."""
    homes = [
        {"memory": each.memory, "size": each.size_bytes, "copied": each.is_copied}
        for each in target.weight_memories
    ]
    alignment = target.tensor_alignment
    return {
        "version": FORMAT_VERSION,
        "name": target.name,
        "clock": target.clock_hz,
        "memories": {
            name: {
                "size": memory.size_bytes,
                "bytes_per_cycle": memory.bytes_per_cycle,
                "read_latency": memory.read_latency,
                "write_latency": memory.write_latency,
                "burst_bytes": memory.burst_bytes,
                **({"max_reads": memory.max_reads} if memory.max_reads else {}),
                **({"max_writes": memory.max_writes} if memory.max_writes else {}),
            }
            for name, memory in target.memories.items()
        },
        "memory_mode": target.layout._asdict(),
        **({"weight_memories": homes} if homes else {}),
        "backends": [_entry(use) for use in target.backends],
        "pipeline": [_entry(use) for use in target.pipeline],
        "placement": [
            {key: value for key, value in pin._asdict().items() if value and key != "where"}
            for pin in target.placement
        ],
        **({"cut_after": list(target.cut_after)} if target.cut_after else {}),
        **({"cut_before": list(target.cut_before)} if target.cut_before else {}),
        **({"channels_last": True} if target.channels_last else {}),
        **({"tensor_alignment": alignment} if alignment != TENSOR_ALIGNMENTS[0] else {}),
    }


def target_yaml(target: Target, allow_unicode: bool = False) -> str:
    return dump(describe(target) | {"clock": format_frequency(target.clock_hz)}, allow_unicode)


def dump(data: dict[str, Any], allow_unicode: bool = False) -> str:
    return yaml.safe_dump(
        data, sort_keys=False, default_flow_style=None, width=120, allow_unicode=allow_unicode
    )


def _entry(use: BackendUse | PassUse) -> dict[str, Any]:
    """Defaults are spelt out, so that the build repeats even after a plugin has changed them."""
    # msgspec would leave out a dataclass's fields that it left at their defaults.
    options: Any = asdict(use.options) if is_dataclass(type(use.options)) else use.options
    return {"name": use.name, **(_with_lists(msgspec.to_builtins(options)) or {})}


def _with_lists(value: Any) -> Any:
    """msgspec keeps tuples, which JSON does not have."""
    if isinstance(value, dict):
        return {key: _with_lists(each) for key, each in value.items()}
    return [_with_lists(each) for each in value] if isinstance(value, list | tuple) else value
