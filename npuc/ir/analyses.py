"""Questions that passes and backends ask of a graph. None of them changes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from npuc.ir.graph import Function, Module, Op, Value
from npuc.ir.operators import OPERATORS, has_effect, operator
from npuc.ir.types import DType, TensorType

RESHAPES = frozenset({"RESHAPE", "SQUEEZE", "EXPAND_DIMS"})


class Dimension(NamedTuple):
    """An axis whose size the model leaves open."""

    value: Value
    axis: int


def all_values(function: Function) -> list[Value]:
    """Every value that `function` mentions, in first-seen order."""
    values = list(function.params)
    for op in function.ops:
        values += [*op.operands, *op.intermediates, *op.outputs]
    return list(dict.fromkeys(values + function.results))


def bound_values(function: Function) -> list[Value]:
    """The values that `function` defines: its parameters, then its operators' outputs."""
    outputs = [value for op in function.ops for value in op.outputs]
    return list(dict.fromkeys(function.params + outputs))


def free_values(function: Function) -> list[Value]:
    """The values that `function` reads but does not define, in first-seen order.

    In a whole function those are its constants and variables.
    """
    bound = set(bound_values(function))
    read = [value for op in function.ops for value in op.operands] + function.results
    return [value for value in dict.fromkeys(read) if value not in bound]


def all_dtypes(function: Function) -> set[DType]:
    return {value.dtype for value in all_values(function)}


def use_counts(function: Function) -> Counter[Value]:
    """How many operands and results each value is."""
    return Counter([value for op in function.ops for value in op.operands] + function.results)


def free_dimensions(values: Iterable[Value]) -> list[Dimension]:
    return [Dimension(value, axis) for value in values for axis in value.type.open_axes]


def substitute(value: Value, sizes: Mapping[Dimension, int]) -> TensorType:
    """The type of `value` with those of its open axes that `sizes` names bound."""
    shape = tuple(sizes.get(Dimension(value, axis), n) for axis, n in enumerate(value.shape))
    still_open = tuple(axis for axis in value.type.open_axes if (value, axis) not in sizes)
    return replace(value.type, shape=shape, open_axes=still_open)


def is_dynamic(op: Op) -> bool:
    """Whether the shape of an input or output is known only when the model runs."""
    return any(value.type.open_axes for value in (*op.operands, *op.outputs))


def is_data_dependent(op: Op) -> bool:
    """Whether the outputs' shapes depend on computed values, which fixed slices' do not."""
    inputs = zip(operator(op.kind).inputs, op.inputs, strict=False)
    return any(role.gives_shape and value and value.data is None for role, value in inputs)


def is_non_negative_constant(value: Value) -> bool:
    """Whether `value` is a constant with nothing below 0, however reshaped or transposed."""
    while (op := value.producer) and (op.kind in RESHAPES or op.kind == "TRANSPOSE"):
        if op.input(0).type.quantization != value.type.quantization:
            return False
        value = op.input(0)
    quantization = value.type.quantization
    zero = max(quantization.zero_points) if quantization else 0
    return value.data is not None and bool(np.all(value.data >= zero))


def is_compiled(module: Module) -> bool:
    """Whether the model is compiled: its operators take a part of the plan as scratch."""
    params = {value for function in module.functions for value in function.params}
    return any(
        op.kind not in OPERATORS
        for value in module.offsets
        if value.producer is None and not value.is_variable and value not in params
        for op in value.users
    )


def dependencies(function: Function) -> dict[Op, list[Op]]:
    """For each operator, those that must run before it: its producers, and the last effect."""
    found: dict[Op, list[Op]] = {}
    last_effect: Op | None = None
    for op in function.ops:
        earlier = [value.producer for value in op.operands]
        if has_effect(op):
            earlier.append(last_effect)
            last_effect = op
        found[op] = [other for other in dict.fromkeys(earlier) if other is not None]
    return found
