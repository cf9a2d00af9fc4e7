"""The TFLite schema, taken from the generated modules of the `tflite` package.

Those modules' accessors check no bounds and are slow, so npuc takes only the layout from them.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any, NamedTuple

IDENTIFIER = b"TFL3"
VERSION = 3
NPUC_METADATA = "npuc"
PLAN_METADATA = "OfflineMemoryAllocation"
# A builtin with a code, or with options, from a newer schema has this and its code for a kind.
UNKNOWN_PREFIX = "BUILTIN:"
# The scalar type of a field that points to a string, a vector or a table.
POINTER = "UOffsetTRelative"


class Field(NamedTuple):
    """`scalar` is the type as `flatbuffers.Builder` names it, such as "Int32"."""

    slot: int
    scalar: str
    default: Any


# Element types that are newer than the `tflite` package.
NEWER_TYPES = {19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}

# The tables of TFLite Micro's compression metadata, which is a flatbuffer of its own.
_OTHER_LAYOUTS = {
    "Compression": {"schema_version": Field(0, "Uint32", 1), "subgraphs": Field(1, POINTER, 0)},
    "Compressed": {"lut_tensors": Field(0, POINTER, 0)},
    "LutTensor": {
        "tensor": Field(0, "Int32", 0),
        "value_buffer": Field(1, "Uint32", 0),
        "index_bitwidth": Field(2, "Uint8", 0),
    },
}


@cache
def _package_path() -> list[str] | None:
    package = find_spec("tflite")
    assert package is not None
    return package.submodule_search_locations


@cache
def _generated(name: str) -> ModuleType:
    """Load one generated module. `import tflite` would load all 190, for 40 ms of every start."""
    spec = PathFinder.find_spec(f"tflite.{name}", _package_path())
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _FieldRecorder:
    """Stands in for a builder, to learn what a generated `Add...` function would store."""

    field: Field

    def __getattr__(self, method: str) -> Callable[[int, Any, Any], None]:
        def record(slot: int, _: Any, default: Any) -> None:
            self.field = Field(slot, method.removeprefix("Prepend").removesuffix("Slot"), default)

        return record


@cache
def layout(table: str) -> dict[str, Field]:
    """The fields of a table, by their names in the schema."""
    if table in _OTHER_LAYOUTS:
        return _OTHER_LAYOUTS[table]
    fields = {}
    recorder = _FieldRecorder()
    prefix = f"{table}Add"
    for name, add in vars(_generated(table)).items():
        if name.startswith(prefix):
            add(recorder, 0)
            words = re.findall(r"[A-Z][a-z0-9]*", name.removeprefix(prefix))
            fields["_".join(words).lower()] = recorder.field
    return fields


@cache
def codes(enum: str) -> dict[str, int]:
    """The members of an enum, or the tables of a union."""
    members = vars(getattr(_generated(enum), enum))
    return {name: code for name, code in members.items() if not name.startswith("_")}


@cache
def names(enum: str) -> dict[int, str]:
    return {code: name for name, code in codes(enum).items()}
