"""Einsum, as transposes, sums and matrix products."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.layers import matrix_product
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import DType, Value
from npuc.ir.shapes import require

_TERM = r"[A-Za-z]*(?:\.\.\.[A-Za-z]*)?"
_EQUATION = re.compile(f"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?")
# The labels of the axes that an ellipsis stands for, which count from the last.
_UNNAMED = "9876543210"


class _Term(NamedTuple):
    """A tensor, with a letter for each axis."""

    value: Value
    labels: str

    def sizes(self, labels: str) -> list[int]:
        """An axis that it lacks has the size 1."""
        sizes = dict(zip(self.labels, self.value.shape, strict=True))
        return [sizes.get(label, 1) for label in labels]


@rule("Einsum")
def _einsum(graph: Graph, node: Node) -> Value:
    terms, result = _parsed(node)
    wanted = [set(result).union(*(t.labels for t in terms[at + 1 :])) for at in range(len(terms))]
    total = _summed(graph, terms[0], wanted[0])
    for term, kept in zip(terms[1:], wanted[1:], strict=True):
        total = _product(graph, total, _summed(graph, term, {*kept, *total.labels}), kept)
    return _arranged(graph, total, result)


def _parsed(node: Node) -> tuple[list[_Term], str]:
    """The operands, and the labels of the result."""
    equation = node.text("equation", "", 200).replace(" ", "")
    match, operands = _EQUATION.fullmatch(equation), node.operands
    fault = f"has the equation {equation!r} for {[list(each.shape) for each in operands]}"
    require(match and match[1].count(",") + 1 == len(operands), fault)
    assert match is not None
    terms, most = [], 0
    for value, text in zip(operands, match[1].split(","), strict=True):
        importable(value.dtype is DType.FLOAT32, f"on {value.dtype}")
        unnamed = max(len(value.shape) - len(text) + 3, 0) if "..." in text else 0
        labels, most = text.replace("...", _UNNAMED[10 - unnamed :]), max(most, unnamed)
        require(len(labels) == len(value.shape) and value.type.elements, fault)
        importable(len(set(labels)) == len(labels), "of a diagonal")
        terms.append(_Term(value, labels))
    every = "".join(term.labels for term in terms)
    single = "".join(sorted(each for each in every if each.isalpha() and every.count(each) == 1))
    result = (f"...{single}" if match[2] is None else match[2]).replace(
        "...", _UNNAMED[10 - most :]
    )
    require(len(set(result)) == len(result) and set(result) <= set(every), fault)
    return terms, result


def _arranged(graph: Graph, term: _Term, labels: str) -> Value:
    order = [term.labels.index(label) for label in labels if label in term.labels]
    return graph.reshape(graph.transpose(term.value, order), term.sizes(labels))


def _summed(graph: Graph, term: _Term, kept: Collection[str]) -> _Term:
    """Over the axes that nothing else has."""
    axes = [at for at, label in enumerate(term.labels) if label not in kept]
    labels = "".join(label for label in term.labels if label in kept)
    value = graph.reduce("SUM", term.value, axes) if axes else term.value
    return _Term(graph.reshape(value, term.sizes(labels)), labels)


def _product(graph: Graph, a: _Term, b: _Term, kept: Collection[str]) -> _Term:
    """Summed over the axes that both have and that are not `kept`."""
    batch = "".join(label for label in a.labels if label in b.labels and label in kept)
    inner = "".join(label for label in a.labels if label not in kept)
    rows = "".join(label for label in a.labels if label not in b.labels)
    columns = "".join(label for label in b.labels if label not in a.labels)
    labels = batch + rows + columns
    if not inner:
        return _Term(graph.add("MUL", [_arranged(graph, each, labels) for each in (a, b)]), labels)
    importable(a.sizes(inner) == b.sizes(inner), "that sums over axes of different sizes")

    def matrices(term: _Term, groups: Sequence[str]) -> Value:
        shape = term.sizes(batch) + [math.prod(term.sizes(group)) for group in groups]
        return graph.reshape(_arranged(graph, term, batch + "".join(groups)), shape)

    y = matrix_product(graph, matrices(a, (rows, inner)), matrices(b, (inner, columns)))
    return _Term(graph.reshape(y, (*y.shape[:-2], *a.sizes(rows), *b.sizes(columns))), labels)
