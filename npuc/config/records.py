"""What each part of a target file may say, and reading a part with errors that give lines."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
from msgspec import Meta, Struct

from npuc.config.document import Node, choose
from npuc.config.units import parse_frequency, parse_number, parse_size
from npuc.errors import InputError

FORMAT_VERSION = 1
KEYS = (
    "version",
    "name",
    "extends",
    "clock",
    "memories",
    "memory_mode",
    "default_cache_size",
    "weight_memories",
    "backends",
    "pipeline",
    "cut_after",
    "cut_before",
    "channels_last",
    "tensor_alignment",
    "placement",
)

_Record = TypeVar("_Record")


class Size(int):
    """Bytes, written with or without a unit."""


class Frequency(int):
    """Hertz, written with or without a unit."""


class MemoryEntry(Struct):
    """A memory as the accelerator sees it. Times are in cycles of the target's clock."""

    size: Size | None = None
    bytes_per_cycle: Annotated[float, Meta(ge=1e-4, le=1e4)] = 8.0
    read_latency: Annotated[int, Meta(ge=0, le=10**6)] = 0
    write_latency: Annotated[int, Meta(ge=0, le=10**6)] = 0
    burst_bytes: Annotated[int, Meta(ge=1, le=1 << 16)] = 32
    max_reads: Annotated[int, Meta(ge=1, le=1 << 16)] | None = None
    max_writes: Annotated[int, Meta(ge=1, le=1 << 16)] | None = None


class LayoutEntry(Struct):
    """Which memory holds the arena, the constants and, if any, the accelerator's own cache."""

    arena: str
    constants: str
    cache: str | None = None


class WeightMemoryEntry(Struct):
    """A further memory for weights in the generated C: how much of it, and if start-up fills it."""

    memory: str
    size: Size | None = None
    copied: bool | None = None


class PinEntry(Struct):
    """Sends operators of kind `op`, whose name matches the glob `name`, to a backend or memory."""

    op: str | None = None
    name: str | None = None
    backend: str | None = None
    memory: str | None = None


_UNITS = {Size: parse_size, Frequency: parse_frequency}
_PLAIN_WORDS = {
    "Expected": "expected",
    "Object missing required field": "missing",
    "`int`": "a whole number",
    "`float`": "a number",
    "`str`": "one word",
    "`array`": "a list",
    "`object`": "a mapping",
    "`": "'",
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@cache
def field_types(record: type) -> Mapping[str, Any]:
    hints = get_type_hints(record, include_extras=True)
    if dataclasses.is_dataclass(record):
        return {field.name: hints[field.name] for field in dataclasses.fields(record)}
    return hints


def options_fault(record: type) -> str | None:
    """Why a target file could not give, nor a report record, the options of a backend or pass."""
    if not (isinstance(record, type) and dataclasses.is_dataclass(record)):
        return "are not a dataclass"
    for name, hint in field_types(record).items():
        if not _is_plain(hint):
            return f"give {name!r} a type other than numbers, text, choices, lists and mappings"
    return None


def _is_plain(hint: Any) -> bool:
    origin, members = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return _is_plain(members[0])
    if origin in (Union, UnionType, tuple, list, dict, Sequence, Mapping):
        return all(map(_is_plain, members))
    if dataclasses.is_dataclass(hint):
        return options_fault(cast(type, hint)) is None
    is_choice = origin is Literal or (isinstance(hint, type) and issubclass(hint, Enum))
    return is_choice or hint in (bool, int, float, str, NoneType, ..., Any)


def read_record(
    entries: Mapping[str, Node], record: type[_Record], owner: Node, what: str = "key"
) -> _Record:
    """Build a Struct or a dataclass, field by field so that an error gives the field's own line."""
    hints = field_types(cast(type, record))
    fields = {}
    for key, node in entries.items():
        if node.value is None and (slip := _flow_slip(key)):
            raise node.error(slip)
        name = choose(key, what, hints, node.where)
        fields[name] = read_value(node, hints[name])
    try:
        return msgspec.convert(fields, record, dec_hook=_with_units)
    except (msgspec.ValidationError, InputError) as error:
        # The record's own check failed. It names the value, which leads to the line.
        named = (n for n in entries.values() if isinstance(n.value, str) and n.value in str(error))
        raise next(named, owner).error(_reworded(error)) from error


def read_value(node: Node, hint: Any) -> Any:
    if node.value is None and NoneType not in get_args(hint):
        raise node.error(f"{node.key!r} has no value")
    if hint is bool or (hint == bool | None and node.value is not None):
        return _BOOLEANS[node.choice(f"value of {node.key}", _BOOLEANS)]
    if get_origin(hint) is Literal:
        choices = {str(choice): choice for choice in get_args(hint)}
        return choices[node.choice(f"value of {node.key}", choices)]
    value = node.plain()
    if isinstance(value, str) and _is_number(hint) and (number := parse_number(value)) is not None:
        value = number  # msgspec would take only the spellings that JSON has
    try:
        return msgspec.convert(value, hint, strict=False, dec_hook=_with_units)
    except InputError as error:
        raise node.error(f"{node.key}: {error}") from error
    except msgspec.ValidationError as error:
        found = repr(node.plain())[:60]
        raise node.error(f"{node.key} cannot be {found}: {_reworded(error)}") from error


def _flow_slip(key: str) -> str | None:
    """Between braces, YAML takes `size:1K`, and the `144` of `262,144`, for keys with no value."""
    if ":" in key:
        return f"{key!r} needs a space after its colon"
    if key[:1].isdigit():
        return f"the comma before {key!r} ends the value; write the number without commas"
    return None


def _is_number(hint: Any) -> bool:
    if get_origin(hint) is Annotated:
        return _is_number(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return all(member is NoneType or _is_number(member) for member in get_args(hint))
    return hint in (int, float)


def _with_units(kind: type, value: Any) -> Any:
    if kind not in _UNITS:
        raise NotImplementedError
    return kind(_UNITS[kind](str(value)))


def _reworded(error: Exception) -> str:
    # Every scalar reaches msgspec as text, so its "got `str`" says nothing.
    message = re.sub(r", got `\w+`", "", str(error))
    for jargon, plain in _PLAIN_WORDS.items():
        message = message.replace(jargon, plain)
    return message
