"""Runs one operator through the executor registered for its kind."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from npuc import registry
from npuc.backend import Executor, Invocation
from npuc.errors import InputError
from npuc.ir import Array, Op
from npuc.ir.operators import CUSTOM_PREFIX

_MOST_LETTERS = 100  # a damaged length makes a name of any size


def evaluate(op: Op, inputs: Sequence[Array | None]) -> list[Array]:
    """The outputs of one stateless operator. Raises InputError if no plugin can compute them."""
    outputs = [np.empty(value.shape, value.dtype.numpy) for value in op.outputs]
    execute(executor_for(op, registry.executors()), Invocation(op, inputs, outputs))
    return outputs


def executor_for(op: Op, executors: Mapping[str, Executor]) -> Executor:
    if op.kind not in executors:
        code = op.kind.removeprefix(CUSTOM_PREFIX)
        name = op.kind if code == op.kind else f"the custom operator {code[:_MOST_LETTERS]!r}"
        raise InputError(
            f"no kernel on the host for {name}: "
            "a plugin can supply one through the npuc_executors hook"
        )
    return executors[op.kind]


def execute(executor: Executor, invocation: Invocation) -> None:
    """Call `executor`, and leave its results in the invocation's outputs."""
    results = executor(invocation)
    if results is None:
        return
    op = invocation.op
    if len(results) != len(op.outputs):
        raise InputError(f"{op.kind} gives {len(results)} outputs, not {len(op.outputs)}")
    for value, result, output in zip(op.outputs, results, invocation.outputs, strict=True):
        if result.size != output.size or result.dtype != output.dtype:
            raise InputError(
                f"{op.kind} gives {result.dtype}{list(result.shape)}, but the model declares its "
                f"output {value.name!r} as {value.dtype}{list(value.shape)}"
            )
        output[...] = result.reshape(output.shape)
