"""YAML as a tree that remembers lines and leaves every scalar as text.

PyYAML's own tree would make `on` a boolean and `010` an octal number, let a duplicate key win in
silence, and expand aliases without limit. So the tree is built here, from its parser's events.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from npuc.errors import InputError
from npuc.limits import YAML_NODES

_MAX_FILE_BYTES = 1 << 20
_MAX_DEPTH = 16
_CHARACTERS_PER_NODE = 64  # so that aliases cannot multiply one long text either

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


class Node(NamedTuple):
    """A value with the key that it stands under, and that key's file and line.

    A mapping is indexed in lower case, while `key` is as it was typed.
    """

    value: str | list[Node] | dict[str, Node] | None
    key: str
    where: str

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.error(f"{self.key!r} takes one value, but has {self._found()}")
        return self.value

    def sequence(self) -> list[Node]:
        if not isinstance(self.value, list | None):
            raise self.error(f"{self.key!r} takes a list, as in [a, b], but has {self._found()}")
        return self.value or []

    def mapping(self) -> dict[str, Node]:
        if not isinstance(self.value, dict | None):
            raise self.error(f"expected 'key: value' pairs in {self.key!r}, not {self._found()}")
        return self.value or {}

    def choice(self, what: str, valid: Iterable[str]) -> str:
        """The one of `valid` that this scalar names."""
        return choose(self.text(), what, valid, self.where)

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        if isinstance(self.value, dict):
            return {node.key: node.plain() for node in self.value.values()}
        return self.value

    def _found(self) -> str:
        if isinstance(self.value, str):
            return repr(self.value[:60])
        if self.value is None:
            return "nothing"
        return "a list" if isinstance(self.value, list) else "a mapping"


def choose(word: str, what: str, valid: Iterable[str], where: str = "") -> str:
    """The one of `valid` that `word` is, in any letter case. The error gives the nearest."""
    spellings = {name.lower(): name for name in valid}
    if word.lower() in spellings:
        return spellings[word.lower()]
    family = [name for low, name in spellings.items() if low.startswith(f"{word.lower()}-")]
    if len(family) > 1:
        plain = (name for name in family if not name.startswith(tuple(f"{n}-" for n in family)))
        advice = f"did you mean one of {', '.join(plain)}?"
    elif nearest := _nearest(word[:100].lower(), list(spellings)):
        advice = f"did you mean {spellings[nearest]!r}?"
    elif spellings:
        advice = f"choose from {', '.join(spellings.values())}"
    else:
        advice = "there are none"
    raise InputError(f"{where and where + ': '}unknown {what} {word[:100]!r}; {advice}")


def _nearest(word: str, names: list[str]) -> str | None:
    import difflib

    close = difflib.get_close_matches(word, names, n=1, cutoff=0.6)
    if close:
        return close[0]
    parts = set(re.split("[-_ ]", word))
    related = [name for name in names if parts <= set(re.split("[-_ ]", name))]
    return related[0] if len(related) == 1 else None


def read_text(path: Path, most_bytes: int = _MAX_FILE_BYTES) -> str:
    """A settings file's text. Stray bytes are let through, as comments may hold them."""
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > most_bytes:
        raise InputError(f"{path} is larger than the {most_bytes:,} bytes allowed for settings")
    text = data.decode(json.detect_encoding(data), errors="replace")
    return text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page or a PDF


def parse(text: str, file: str) -> Node:
    try:
        return _Builder(yaml.parse(text, _LOADER), file).document()
    except yaml.MarkedYAMLError as error:
        line, problem = _syntax_fault(error, text.splitlines())
        raise InputError(f"{file}:{line + 1}: not valid YAML: {problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not a text file, so it cannot be a target") from error


def from_json(data: Any, key: str, where: str, depth: int = 0) -> Node:
    """The tree of values that the `json` module has read, which keeps no lines."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{where}: nested more than {_MAX_DEPTH} levels deep")
    if isinstance(data, dict):
        entries = {k.lower(): from_json(item, k, where, depth + 1) for k, item in data.items()}
        return Node(entries, key, where)
    if isinstance(data, list):
        return Node([from_json(item, key, where, depth + 1) for item in data], key, where)
    return Node(None if data is None else str(data), key, where)


def _syntax_fault(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    """The line to mend and what is wrong with it. The parser often notices only further on."""
    began_earlier = re.search("simple key|quoted scalar|flow (seq|map)", error.context or "")
    mark = error.context_mark if began_earlier else error.problem_mark
    line = mark.line if mark else 0
    typed = "".join(lines[line : line + 1])
    if "\t" in typed:
        problem = "indent with spaces, not tabs"
    elif error.context == "while scanning a simple key":
        problem = "expected 'key: value', with a space after the colon"
    elif error.context and "block mapping" in error.context:
        problem = "the indentation does not match the lines above"
    else:
        problem = str(error.problem)
    return line, f"{problem}, in {typed[:80]!a}" if typed else problem


class _Anchored(NamedTuple):
    node: Node
    nodes: int
    depth: int


class _Builder:
    def __init__(self, events: Iterator[Any], file: str) -> None:
        self._events = events
        self._file = file
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = 0

    def document(self) -> Node:
        roots = [
            self._node(event, self._file, self._where(event), depth=0)
            for event in self._events
            if isinstance(event, yaml.NodeEvent)
        ]
        roots = [root for root in roots if root.value is not None]
        if not roots:
            raise InputError(f"{self._file} is empty; start it with 'extends: <a bundled target>'")
        if len(roots) > 1:
            raise roots[1].error("a second YAML document starts here, but a target is only one")
        return roots[0]

    def _where(self, event: Any) -> str:
        return f"{self._file}:{event.start_mark.line + 1}"

    def _node(self, event: Any, key: str, where: str, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                advice = "if it is a glob, put it in quotes"
                raise InputError(f"{where}: *{event.anchor} names no YAML anchor; {advice}")
            anchored = self._anchors[event.anchor]
            self._count(anchored.nodes, depth + anchored.depth, where)
            return Node(anchored.node.value, key, where)
        before = self._nodes
        length = len(event.value) if isinstance(event, yaml.ScalarEvent) else 0
        self._count(1 + length // _CHARACTERS_PER_NODE, depth, where)
        node = Node(self._value(event, key, depth), key, where)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(node, self._nodes - before, _depth(node))
        return node

    def _count(self, nodes: int, depth: int, where: str) -> None:
        self._nodes += nodes
        if self._nodes > YAML_NODES:
            raise InputError(f"{where}: more than {YAML_NODES} values once aliases are expanded")
        if depth > _MAX_DEPTH:
            raise InputError(f"{where}: nested more than {_MAX_DEPTH} levels deep")

    def _value(self, event: Any, key: str, depth: int) -> str | list[Node] | dict[str, Node] | None:
        if isinstance(event, yaml.ScalarEvent):
            return None if not event.style and event.value in _NULLS else event.value
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._node(item, key, self._where(item), depth + 1) for item in self._members()]
        return self._mapping(depth + 1)

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for event in self._members():
            where = self._where(event)
            if not isinstance(event, yaml.ScalarEvent):
                raise InputError(f"{where}: a key must be a plain word")
            key = event.value.lower()
            if key in entries:
                raise InputError(f"{where}: duplicate key {key!r}, first at {entries[key].where}")
            entries[key] = self._node(next(self._events), event.value, where, depth)
        if merge := entries.pop("<<", None):
            for base in merge.value if isinstance(merge.value, list) else [merge]:
                entries = base.mapping() | entries
        return entries

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _depth(node: Node) -> int:
    if not isinstance(node.value, list | dict):
        return 0
    members = node.value.values() if isinstance(node.value, dict) else node.value
    return 1 + max(map(_depth, members), default=0)
