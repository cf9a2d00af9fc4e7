"""Finds a normalization in the arithmetic that exporters write for it.

PyTorch does so for LayerNorm before opset 17, for RMSNorm before opset 23, and for F.normalize.
"""

from __future__ import annotations

import math

from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.integers.normalization import NORMALIZE, Normalization, mean_square
from npuc.importers.onnx.ops.normalization import unit_length
from npuc.ir import Value

# A floor under a length that is no higher than this only guards against dividing by 0.
_MOST_FLOOR = 1e-7


def _operands(value: Value, kind: str) -> list[Value]:
    return list(value.producer.operands) if value.producer and value.producer.kind == kind else []


def _number(value: Value) -> float:
    """NaN unless it is one constant."""
    return float(value.data.item()) if value.data is not None and value.data.size == 1 else math.nan


def normalization(graph: Graph, kind: str, a: Value, b: Value) -> Value | None:
    """The result of `kind`, if that ends a normalization that has no scale inside."""
    if kind == "DIV":
        return _quotient(graph, a, b) or _unit_length(graph, a, b)
    for x, factor in ((a, b), (b, a)) if kind == "MUL" else ():
        if (parts := _operands(factor, "DIV")) and _number(parts[0]) == 1:
            return _quotient(graph, x, parts[1])
    return None


def _quotient(graph: Graph, x: Value, root: Value) -> Value | None:
    """x / sqrt(mean(x * x) + epsilon)"""
    terms = [term for total in _operands(root, "SQRT") for term in _operands(total, "ADD")]
    for variance, epsilon in (terms, terms[::-1]) if terms else ():
        found = mean_square(variance)
        is_whole = found and found.squared is x and len(root.shape) == len(x.shape)
        if found and is_whole and 0 < _number(epsilon) < math.inf:
            options = Normalization(found.axes, _number(epsilon), found.source is not x)
            return graph.add(NORMALIZE, (found.source,), options)
    return None


def _unit_length(graph: Graph, x: Value, length: Value) -> Value | None:
    """x / max(sqrt(sum(x * x)), floor)"""
    if len(length.shape) != len(x.shape):
        return None
    if length.shape == x.shape and (parts := _operands(length, "BROADCAST_TO")):
        length = parts[0]
    if (parts := _operands(length, "MAXIMUM")) and 0 <= _number(parts[1]) <= _MOST_FLOOR:
        length = parts[0]
    parts = [part for total in _operands(length, "SQRT") for part in _operands(total, "SUM")]
    if not parts or _operands(parts[0], "MUL") != [x, x] or parts[1].data is None:
        return None
    return unit_length(graph, x, tuple(parts[1].data.tolist()))
