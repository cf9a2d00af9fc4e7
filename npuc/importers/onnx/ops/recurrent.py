"""LSTM, GRU and RNN, unrolled. ONNX has no way to give their state a scale, so they are float."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from npuc import limits
from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import DType, Value
from npuc.ir.checks import LimitError
from npuc.ir.shapes import ranked, require

_GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
_OPERATORS_A_STEP = 20
_USUAL = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"], "RNN": ["Tanh"]}


class _Cell(NamedTuple):
    """One direction's weights on the hidden state, and their bias."""

    graph: Graph
    node: Node
    weights: Value
    bias: Value

    def recurrence(self, hidden: Value, first: int, count: int) -> Value:
        """The hidden state's share of `count` gates."""
        size = hidden.shape[1]
        weights, bias = (self.graph.slice(each, 0, first * size, count * size) for each in self[2:])
        return self.graph.add("FULLY_CONNECTED", (hidden, weights, bias))

    def gates(self, sums: Value, count: int) -> list[Value]:
        size = sums.shape[1] // count
        return [self.graph.slice(sums, 1, at * size, size) for at in range(count)]

    def of(self, kind: str, *operands: Value) -> Value:
        return self.graph.add(kind, operands)


def _lstm(cell: _Cell, sums: Value, state: list[Value]) -> list[Value]:
    of = cell.of
    *gates, candidate = cell.gates(of("ADD", sums, cell.recurrence(state[0], 0, 4)), 4)
    entering, leaving, kept = (of("LOGISTIC", gate) for gate in gates)
    memory = of("ADD", of("MUL", kept, state[1]), of("MUL", entering, of("TANH", candidate)))
    return [of("MUL", leaving, of("TANH", memory)), memory]


def _gru(cell: _Cell, sums: Value, state: list[Value]) -> list[Value]:
    of, (hidden,) = cell.of, state
    *given, candidate = cell.gates(sums, 3)
    pairs = zip(given, cell.gates(cell.recurrence(hidden, 0, 2), 2), strict=True)
    update, reset = (of("LOGISTIC", of("ADD", *pair)) for pair in pairs)
    if cell.node.int("linear_before_reset", 0):
        recalled = of("MUL", reset, cell.recurrence(hidden, 2, 1))
    else:
        recalled = cell.recurrence(of("MUL", reset, hidden), 2, 1)
    candidate = of("TANH", of("ADD", candidate, recalled))
    return [of("ADD", candidate, of("MUL", update, of("SUB", hidden, candidate)))]


def _rnn(cell: _Cell, sums: Value, state: list[Value]) -> list[Value]:
    return [cell.of("TANH", cell.of("ADD", sums, cell.recurrence(state[0], 0, 1)))]


_STEPS: dict[str, Callable[[_Cell, Value, list[Value]], list[Value]]] = {
    "LSTM": _lstm,
    "GRU": _gru,
    "RNN": _rnn,
}


def _check_plain(node: Node, steps: int, directions: int) -> None:
    importable(node.input(0).dtype is DType.FLOAT32, f"on {node.input(0).dtype}")
    is_usual = node.texts("activations") in ([], _USUAL[node.type] * directions)
    importable(is_usual and "clip" not in node.attributes, "with other activations, or a clip")
    importable(not node.int("layout", 0), "with the batch first")
    importable(not node.optional(7) and not node.int("input_forget", 0), "with peepholes")
    is_whole = not node.optional(4) or (node.array(4, "lengths") == steps).all()
    importable(is_whole, "with sequences of several lengths")


@rule(*_GATES)
def _recurrent(graph: Graph, node: Node) -> list[Value]:
    steps, batch, depth = ranked(node.input(0), 3)
    _, rows, size = ranked(node.input(2), 3)
    direction = node.text("direction", "forward")
    backwards = [False, True] if direction == "bidirectional" else [direction == "reverse"]
    _check_plain(node, steps, len(backwards))
    require(steps and batch and size and rows == _GATES[node.type] * size, "has misshapen weights")
    if steps * len(backwards) * _OPERATORS_A_STEP > limits.OPERATORS:
        raise LimitError(f"unrolls to over the limit of {limits.OPERATORS:,} operators")

    def part(index: int, at: int, *shape: int) -> Value:
        """One direction's share of an input; zeros if that is left out."""
        value = node.optional(index)
        if value is None:
            graph.reserve(shape, DType.FLOAT32)
            return graph.floats(np.zeros(shape))
        require(
            value.shape == (len(backwards), *shape), f"has {list(value.shape)} at input {index}"
        )
        return graph.reshape(graph.slice(value, 0, at, 1), shape)

    sequences, finals = [], []
    for at, is_backward in enumerate(backwards):
        biases = [graph.slice(part(3, at, 2 * rows), 0, start, rows) for start in (0, rows)]
        sums = graph.add("FULLY_CONNECTED", (node.input(0), part(1, at, rows, depth), biases[0]))
        cell = _Cell(graph, node, part(2, at, rows, size), biases[1])
        state = [
            part(index, at, batch, size) for index in ((5, 6) if node.type == "LSTM" else (5,))
        ]
        outputs = {}
        for step in reversed(range(steps)) if is_backward else range(steps):
            state = _STEPS[node.type](cell, graph.slice(sums, 0, step * batch, batch), state)
            outputs[step] = graph.reshape(state[0], (1, 1, batch, size))
        sequences.append(_joined(graph, [outputs[step] for step in range(steps)], 0))
        finals.append([graph.reshape(each, (1, batch, size)) for each in state])
    ends = [_joined(graph, list(each), 0) for each in zip(*finals, strict=True)]
    return [_joined(graph, sequences, 1), *ends]


def _joined(graph: Graph, parts: list[Value], axis: int) -> Value:
    return graph.concatenate(parts, axis) if len(parts) > 1 else parts[0]
