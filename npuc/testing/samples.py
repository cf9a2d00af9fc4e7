"""Small int8 models, each shaped to catch one mistake that a backend can make."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from npuc.ir import DType, Function, Module, Op, Quantization, Shape, TensorType, Value, attrs
from npuc.ir.rewriter import constant, link
from npuc.tflite import read_model, write_model

_SCALE = 1 / 16


class _Graph:
    def __init__(self) -> None:
        self.function = Function("main")
        self._random = np.random.default_rng(0)

    def input(self, *shape: int) -> Value:
        params = self.function.params
        params.append(Value(f"input_{len(params)}", _int8(shape, _SCALE, -3)))
        return params[-1]

    def op(self, kind: str, inputs: list[Value], type: TensorType, options: Any = None) -> Value:
        output = Value(f"{kind.lower()}_{len(self.function.ops)}", type)
        self.function.ops.append(link(Op(kind, tuple(inputs), (output,), options)))
        return output

    def dense(self, x: Value, units: int) -> Value:
        inputs = self._weighted(x, (units, math.prod(x.shape[1:])))
        type = _int8((x.shape[0], units), _SCALE, 5)
        return self.op("FULLY_CONNECTED", inputs, type, attrs.FullyConnectedOptions())

    def conv(self, x: Value, channels: int) -> Value:
        inputs = self._weighted(x, (channels, 3, 3, x.shape[3]))
        type = _int8((*x.shape[:3], channels), _SCALE, 5)
        return self.op("CONV_2D", inputs, type, attrs.Conv2DOptions("SAME", 1, 1))

    def add(self, a: Value, b: Value) -> Value:
        return self.op("ADD", [a, b], _int8(a.shape, 1.5 * _SCALE, 2), attrs.AddOptions())

    def normalize(self, x: Value) -> Value:
        type = _int8(x.shape, 1 / 128, 0)
        return self.op("L2_NORMALIZATION", [x], type, attrs.ActivationOptions())

    def _weighted(self, x: Value, shape: Shape) -> list[Value]:
        """The weights are scaled so that results neither saturate nor vanish."""
        scale = _SCALE / x.scale / 100 / math.sqrt(math.prod(shape[1:]))
        weights = self._random.integers(-127, 128, shape)
        bias = self._random.integers(-1000, 1000, shape[0])
        return [
            x,
            constant("weights", weights, DType.INT8, Quantization((scale,), (0,))),
            constant("bias", bias, DType.INT32, Quantization((scale * x.scale,), (0,))),
        ]


def _int8(shape: Shape, scale: float, zero_point: int) -> TensorType:
    return TensorType(shape, DType.INT8, Quantization((scale,), (zero_point,)))


def _dense_chain(g: _Graph) -> list[Value]:
    hidden = g.dense(g.input(2, 40), 33)
    return [g.dense(g.op("RELU", [hidden], hidden.type), 7)]


def _residual_cnn(g: _Graph) -> list[Value]:
    skip = g.conv(g.input(1, 16, 12, 3), 16)
    joined = g.add(g.conv(g.conv(skip, 24), 16), skip)
    return [g.dense(g.conv(joined, 2), 10)]


def _input_read_again(g: _Graph) -> list[Value]:
    """The input and an inner tensor must both survive the first region."""
    x = g.input(1, 24)
    hidden = g.dense(x, 24)
    return [g.add(g.dense(g.normalize(g.dense(hidden, 24)), 24), x), hidden, x]


def _odd_sizes(g: _Graph) -> list[Value]:
    """More tensors than a driver may have base addresses for, none a multiple of 16 bytes."""
    outputs = [g.dense(g.input(1, 5 + 6 * index), 3 + 4 * index) for index in range(5)]
    return [*reversed(outputs), outputs[0]]


def _operand_twice(g: _Graph) -> list[Value]:
    hidden = g.dense(g.input(3, 20), 20)
    return [g.dense(g.add(hidden, hidden), 9), g.dense(hidden, 9)]


SAMPLES: dict[str, Callable[[_Graph], list[Value]]] = {
    "dense_chain": _dense_chain,
    "residual_cnn": _residual_cnn,
    "input_read_again": _input_read_again,
    "odd_sizes": _odd_sizes,
    "operand_twice": _operand_twice,
}


def sample(name: str) -> Module:
    graph = _Graph()
    graph.function.results = SAMPLES[name](graph)
    return read_model(write_model(Module(name, [graph.function])), name)
