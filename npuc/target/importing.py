"""For a `TargetImporter`: reading another tool's settings, and writing them as a target file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from npuc.config import document
from npuc.config.records import (
    FORMAT_VERSION,
    Frequency,
    MemoryEntry,
    Size,
    field_types,
    read_value,
)
from npuc.config.units import format_frequency
from npuc.errors import InputError
from npuc.target.loading import parse_target
from npuc.target.writing import dump

__all__ = ["Setting", "parse_target", "read_settings", "target_text"]


class Setting(NamedTuple):
    """A value as typed, read as a target file's would be. `where` is its file and line."""

    text: str
    key: str
    where: str

    def error(self, problem: str) -> InputError:
        return self._node.error(problem)

    def choice(self, what: str, valid: Iterable[str]) -> str:
        """The one of `valid` that it names, in any letter case. The error gives the nearest."""
        return self._node.choice(what, valid)

    def size_bytes(self) -> int:
        return int(read_value(self._node, Size))

    def frequency_hz(self) -> int:
        return int(read_value(self._node, Frequency))

    def integer(self, least: int, most: int) -> int:
        return int(read_value(self._node, Annotated[int, Meta(ge=least, le=most)]))

    def real(self, least: float, most: float) -> float:
        return float(read_value(self._node, Annotated[float, Meta(ge=least, le=most)]))

    def memory_value(self, key: str) -> Any:
        """As the value of a memory's `key` in a target file, such as `read_latency`."""
        return read_value(self._node, field_types(MemoryEntry)[key])

    @property
    def _node(self) -> document.Node:
        return document.Node(self.text, self.key, self.where)


def read_settings(path: Path) -> str:
    """A settings file's text, in whichever encoding it was saved. Raises `InputError`."""
    return document.read_text(path)


def target_text(entries: Mapping[str, Any], comment: str) -> str:
    """A target file with these keys, under a comment of one line. A `clock` is given in hertz."""
    content = {"version": FORMAT_VERSION, **entries}
    if "clock" in content:
        content["clock"] = format_frequency(content["clock"])
    return f"# {comment}\n{dump(content)}"
