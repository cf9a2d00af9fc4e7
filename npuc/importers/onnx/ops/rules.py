"""The table of rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node
from npuc.ir import Value

Rule: TypeAlias = Callable[[Graph, Node], Value | Sequence[Value]]
_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[str, Rule] = {}


def rule(*types: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        RULES.update(dict.fromkeys(types, function))
        return function

    return register
