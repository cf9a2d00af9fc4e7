"""The JSON Schema of target files, for editors. It covers the plugins that are installed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec

from npuc import registry
from npuc.config.records import (
    FORMAT_VERSION,
    Frequency,
    LayoutEntry,
    MemoryEntry,
    PinEntry,
    Size,
    WeightMemoryEntry,
)
from npuc.config.target import TENSOR_ALIGNMENTS
from npuc.target.loading import bundled_targets
from npuc.target.resolving import MEMORY_MODES

_Schema = dict[str, Any]


def json_schema() -> _Schema:
    definitions: _Schema = {}
    backends = {name: backend.options for name, backend in registry.backends().items()}
    passes = {name: item.options for name, item in registry.passes().items()}
    properties = {
        "version": {"description": "The version of this format.", "const": FORMAT_VERSION},
        "name": {"description": "Defaults to the file's name.", "type": "string"},
        "extends": {
            "description": "A bundled target, or a path from this file.",
            "type": "string",
            "examples": list(bundled_targets()),
        },
        "clock": _quantity(Frequency),
        "memories": {"type": "object", "additionalProperties": _record(MemoryEntry, definitions)},
        "memory_mode": {"anyOf": [{"enum": list(MEMORY_MODES)}, _record(LayoutEntry, definitions)]},
        "default_cache_size": _quantity(Size),
        "weight_memories": {
            "description": "Further memories for weights in the generated C.",
            "type": ["array", "string"],
            "items": {"anyOf": [{"type": "string"}, _record(WeightMemoryEntry, definitions)]},
        },
        "backends": _named_list("Backends, in order of preference.", backends, definitions),
        "pipeline": _named_list("Optional passes, in order.", passes, definitions),
        "cut_after": _tensor_names("Tensors that become outputs; what follows is dropped."),
        "cut_before": _tensor_names("Tensors that become inputs; what precedes is dropped."),
        "channels_last": {"description": "Makes an ONNX model's images NHWC.", "type": "boolean"},
        "tensor_alignment": {
            "description": "In bytes, of the tensors that the CPU sees.",
            "enum": list(TENSOR_ALIGNMENTS),
        },
        "placement": {"type": "array", "items": _record(PinEntry, definitions)},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "npuc target",
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "$defs": definitions,
    }


def _tensor_names(description: str) -> _Schema:
    return {"description": description, "type": ["array", "string"], "items": {"type": "string"}}


def _quantity(kind: type) -> _Schema:
    examples = ["500MHz"] if kind is Frequency else ["256KiB"]
    return {"description": kind.__doc__, "type": ["number", "string"], "examples": examples}


def _record(record: type, definitions: _Schema) -> _Schema:
    """The record's schema in place, as two plugins may both call theirs `Options`."""
    (reference,), components = msgspec.json.schema_components([record], schema_hook=_quantity)
    schema: _Schema = components.pop(reference["$ref"].rpartition("/")[2])
    definitions.update(components)
    return schema | {"additionalProperties": False}


def _named_list(
    description: str, options: Mapping[str, type | None], definitions: _Schema
) -> _Schema:
    forms: list[_Schema] = [{"enum": list(options)}]
    for name, record in options.items():
        fields = _record(record, definitions)["properties"] if record else {}
        forms.append(
            {
                "type": "object",
                "properties": {"name": {"const": name}, **fields},
                "required": ["name"],
                "additionalProperties": False,
            }
        )
    return {"description": description, "type": "array", "items": {"anyOf": forms}}
