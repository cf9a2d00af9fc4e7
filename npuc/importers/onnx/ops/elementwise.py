"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from npuc.importers.onnx.graph import Graph
from npuc.importers.onnx.nodes import Node, importable
from npuc.importers.onnx.ops import spelt_out
from npuc.importers.onnx.ops.layers import arithmetic
from npuc.importers.onnx.ops.rules import rule
from npuc.ir import DType, TensorType, Value, attrs
from npuc.ir.shapes import require

_UNARY = {
    "Abs": "ABS",
    "Ceil": "CEIL",
    "Cos": "COS",
    "Exp": "EXP",
    "Floor": "FLOOR",
    "HardSwish": "HARD_SWISH",
    "Log": "LOG",
    "Neg": "NEG",
    "Not": "LOGICAL_NOT",
    "Round": "ROUND",
    "Sigmoid": "LOGISTIC",
    "Sign": "SIGN",
    "Sin": "SIN",
    "Sqrt": "SQRT",
    "Tanh": "TANH",
}
_COMPARISONS = {
    "And": "LOGICAL_AND",
    "Equal": "EQUAL",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
    "Or": "LOGICAL_OR",
    "Xor": "NOT_EQUAL",
}
_CLAMPS: dict[tuple[float, float], str] = {
    (0, math.inf): "RELU",
    (0, 6): "RELU6",
    (-1, 1): "RELU_N1_TO_1",
}
_BOOL = TensorType((), DType.BOOL)
_LARGEST = float(np.finfo(np.float32).max)


def _numbers(values: Sequence[Value]) -> Sequence[Value]:
    """ONNX wraps narrow integers round, where the IR would read them as quantized."""
    for value in values:
        is_narrow = value.dtype.numpy.kind in "iu" and value.dtype.size_bytes < 4
        importable(not is_narrow, "on 8- or 16-bit integers that are not dequantized")
    return values


def _real(node: Node) -> Value:
    importable(node.input(0).dtype is DType.FLOAT32, f"on {node.input(0).dtype}")
    return node.input(0)


def _apply(graph: Graph, kind: str, *operands: Value | float) -> Value:
    values = [each if isinstance(each, Value) else graph.floats(each) for each in operands]
    return graph.add(kind, values, like=_BOOL if kind in _COMPARISONS.values() else None)


def _select(graph: Graph, condition: Value, a: Value, b: Value) -> Value:
    return graph.add("SELECT_V2", (condition, a, b), like=a.type)


@rule(*_UNARY)
def _unary(graph: Graph, node: Node) -> Value:
    return graph.add(_UNARY[node.type], _numbers([node.input(0)]))


@rule(*_COMPARISONS)
def _comparison(graph: Graph, node: Node) -> Value:
    return _apply(graph, _COMPARISONS[node.type], *_numbers([node.input(0), node.input(1)]))


@rule("IsNaN")
def _is_nan(graph: Graph, node: Node) -> Value:
    return _apply(graph, "NOT_EQUAL", _real(node), _real(node))


@rule("Add", "Sub", "Mul", "Div")
def _arithmetic(graph: Graph, node: Node) -> Value:
    kind, (a, b) = node.type.upper(), _numbers([node.input(0), node.input(1)])
    return spelt_out.normalization(graph, kind, a, b) or arithmetic(graph, kind, a, b)


@rule("Sum", "Mean", "Max", "Min")
def _variadic(graph: Graph, node: Node) -> Value:
    kind = {"Max": "MAXIMUM", "Min": "MINIMUM"}.get(node.type, "ADD")
    result = reduce(partial(_apply, graph, kind), _numbers(node.operands))
    return _apply(graph, "DIV", result, len(node.inputs)) if node.type == "Mean" else result


@rule("Mod")
def _modulo(graph: Graph, node: Node) -> Value:
    importable(not node.int("fmod", 0), "with fmod")
    return graph.add("FLOOR_MOD", _numbers([node.input(0), node.input(1)]))


@rule("Pow")
def _power(graph: Graph, node: Node) -> Value:
    x, exponent = _numbers([node.input(0), node.input(1)])
    if exponent.data is not None:
        is_scalar = exponent.data.size == 1 and len(exponent.shape) <= len(x.shape)
        if is_scalar and exponent.data.item() == 2:
            return graph.add("MUL", (x, x))
        exponent = graph.constant(exponent.data.astype(x.dtype.numpy), x.dtype)
    return graph.add("POW", (x, exponent))


@rule("Where")
def _where(graph: Graph, node: Node) -> Value:
    return _select(graph, node.input(0), *_numbers([node.input(1), node.input(2)]))


def clamp(graph: Graph, x: Value, low: float, high: float) -> Value:
    low, high = (-math.inf if low <= -_LARGEST else low), (math.inf if high >= _LARGEST else high)
    if x.dtype is DType.FLOAT32 and (low, high) in _CLAMPS:
        return graph.add(_CLAMPS[low, high], (x,))
    y = x
    for kind, bound in ("MAXIMUM", low), ("MINIMUM", high):
        y = graph.add(kind, (y, graph.like(x, bound))) if math.isfinite(bound) else y
    return y


@rule("Relu")
def _relu(graph: Graph, node: Node) -> Value:
    return clamp(graph, node.input(0), 0, math.inf)


@rule("Clip")
def _clip(graph: Graph, node: Node) -> Value:
    low, high = (
        node.scalar(index, "bounds") if node.optional(index) else node.float(name, default)
        for index, name, default in ((1, "min", -math.inf), (2, "max", math.inf))
    )
    return clamp(graph, node.input(0), low, high)


def _finite(node: Node, name: str, default: float) -> float:
    value = node.float(name, default)
    require(math.isfinite(value), f"has the {name} {value}")
    return value


@rule("LeakyRelu")
def _leaky_relu(graph: Graph, node: Node) -> Value:
    options = attrs.LeakyReluOptions(_finite(node, "alpha", 0.01))
    return graph.add("LEAKY_RELU", (_real(node),), options)


@rule("PRelu")
def _prelu(graph: Graph, node: Node) -> Value:
    return graph.add("PRELU", (_real(node), node.input(1)))


@rule("HardSigmoid")
def _hard_sigmoid(graph: Graph, node: Node) -> Value:
    line = _apply(graph, "MUL", _real(node), node.float("alpha", 0.2))
    return graph.add("RELU_0_TO_1", (_apply(graph, "ADD", line, node.float("beta", 0.5)),))


@rule("Gelu", "FastGelu", "BiasGelu")
def _gelu(graph: Graph, node: Node) -> Value:
    x = arithmetic(graph, "ADD", _real(node), node.input(1)) if node.optional(1) else _real(node)
    approximate = node.type == "FastGelu" or node.text("approximate", "none") == "tanh"
    return graph.add("GELU", (x,), attrs.GeluOptions(approximate))


@rule("QuickGelu", "Swish")
def _swish(graph: Graph, node: Node) -> Value:
    x, alpha = _real(node), node.float("alpha", 1.702 if node.type == "QuickGelu" else 1)
    return _apply(graph, "MUL", x, _apply(graph, "LOGISTIC", _apply(graph, "MUL", x, alpha)))


@rule("Erf")
def _erf(graph: Graph, node: Node) -> Value:
    """The IR has it only within GELU, which is x / 2 * (1 + erf(x / sqrt(2)))."""
    x = _real(node)
    size = _apply(graph, "MUL", _apply(graph, "MAXIMUM", _apply(graph, "ABS", x), 1e-9), 2**0.5)
    doubled = _apply(graph, "MUL", _apply(graph, "DIV", _apply(graph, "GELU", size), size), 2)
    return _apply(graph, "MUL", _apply(graph, "SUB", doubled, 1), _apply(graph, "SIGN", x))


@rule("Elu", "Selu", "Celu")
def _elu(graph: Graph, node: Node) -> Value:
    x, is_scaled = _real(node), node.type == "Selu"
    alpha = node.float("alpha", 1.6732631921768188 if is_scaled else 1)
    if alpha == 1 and not is_scaled:
        return graph.add("ELU", (x,))
    below = _apply(graph, "MINIMUM", x, 0)
    below = _apply(graph, "DIV", below, alpha) if node.type == "Celu" else below
    below = _apply(graph, "MUL", _apply(graph, "ELU", below), alpha)
    y = _apply(graph, "ADD", _apply(graph, "RELU", x), below)
    return _apply(graph, "MUL", y, node.float("gamma", 1.0507010221481323)) if is_scaled else y


@rule("Softplus", "Mish")
def _softplus(graph: Graph, node: Node) -> Value:
    """As max(x, 0) + log(1 + exp(-|x|)), which cannot overflow."""
    x = _real(node)
    small = _apply(graph, "EXP", _apply(graph, "NEG", _apply(graph, "ABS", x)))
    rest = _apply(graph, "LOG", _apply(graph, "ADD", small, 1))
    y = _apply(graph, "ADD", _apply(graph, "RELU", x), rest)
    return _apply(graph, "MUL", x, _apply(graph, "TANH", y)) if node.type == "Mish" else y


@rule("Softsign")
def _softsign(graph: Graph, node: Node) -> Value:
    x = _real(node)
    return _apply(graph, "DIV", x, _apply(graph, "ADD", _apply(graph, "ABS", x), 1))


@rule("Reciprocal")
def _reciprocal(graph: Graph, node: Node) -> Value:
    return _apply(graph, "DIV", 1, _real(node))


@rule("ThresholdedRelu")
def _thresholded(graph: Graph, node: Node) -> Value:
    x = _real(node)
    return _select(graph, _apply(graph, "GREATER", x, node.float("alpha", 1)), x, graph.floats(0))
