"""Tells whether a WHILE will end in time, without doing the work in its body.

Most loops end by a counter that the rest of the body does not affect. Following that counter alone
shows quickly that a loop passes the limit, however much a round costs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from npuc.backend import Executor, Invocation
from npuc.ir import Array, Function, Op, Value
from npuc.ir.operators import OPERATORS, callees, has_effect
from npuc.registry.execution import execute


def outlasts(
    condition: Function,
    body: Function,
    state: Sequence[Array],
    rounds: int,
    executors: Mapping[str, Executor],
) -> bool:
    """Whether the loop is sure to go round more than `rounds` times from `state`."""
    test = _needed(condition, condition.results[:1])
    carried = _positions(condition, test, condition.results[:1])
    while True:
        results = [body.results[position] for position in carried]
        step = _needed(body, results)
        if (more := _positions(body, step, results)) <= carried:
            break
        carried |= more
    reads_state = any(value.is_variable for value in (*condition.results, *results))
    if reads_state or not all(map(_is_scalar_arithmetic, test + step)):
        return False
    counters = {position: state[position].copy() for position in carried}
    seen = set()
    for _ in range(rounds + 1):
        if not _run(condition, test, counters, [0], executors)[0].item():
            return False
        key = b"".join(array.tobytes() for array in counters.values())
        if key in seen:
            break
        seen.add(key)
        counters = _run(body, step, counters, list(counters), executors)
    return True


def _needed(function: Function, results: Sequence[Value]) -> list[Op]:
    wanted, ops = set(results), []
    for op in reversed(function.ops):
        if wanted.intersection(op.outputs):
            wanted.update(op.operands)
            ops.append(op)
    return ops[::-1]


def _positions(function: Function, ops: Sequence[Op], results: Sequence[Value]) -> set[int]:
    read = {*results, *(value for op in ops for value in op.operands)}
    return {position for position, value in enumerate(function.params) if value in read}


def _is_scalar_arithmetic(op: Op) -> bool:
    is_pure = op.kind in OPERATORS and not has_effect(op) and not callees(op)
    return is_pure and all(value.type.elements == 1 for value in (*op.operands, *op.outputs))


def _run(
    function: Function,
    ops: Sequence[Op],
    params: Mapping[int, Array],
    results: Sequence[int],
    executors: Mapping[str, Executor],
) -> dict[int, Array]:
    known = {function.params[position]: array for position, array in params.items()}
    for op in ops:
        inputs = [None if value is None else known.get(value, value.data) for value in op.inputs]
        outputs = [np.empty(value.shape, value.dtype.numpy) for value in op.outputs]
        execute(executors[op.kind], Invocation(op, inputs, outputs))
        known.update(zip(op.outputs, outputs, strict=True))
    values = ((position, function.results[position]) for position in results)
    return {position: np.asarray(known.get(value, value.data)) for position, value in values}
