"""An interpreter for whole models, which treats control flow and state as TFLite Micro does."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from npuc import limits, registry
from npuc.backend import Executor, Invocation
from npuc.errors import InputError, JobError
from npuc.ir import Array, Function, Module, Op, Value
from npuc.ir.attrs import CallOnceOptions, IfOptions, VarHandleOptions, WhileOptions
from npuc.ir.operators import CALLING_KINDS
from npuc.registry.execution import execute, executor_for
from npuc.runtime.arrays import conform
from npuc.runtime.loops import outlasts
from npuc.runtime.shapes import as_it_runs, may_change_shape
from npuc.runtime.storage import Storage, initial_state

# The session runs these itself, with no executor.
CONTROL_KINDS = (*CALLING_KINDS, "ASSIGN_VARIABLE", "READ_VARIABLE", "VAR_HANDLE")
_LONG_LOOP = 64  # rounds, after which it pays to look for the loop's end


class Session:
    """A loaded model, whose state lasts from one `invoke` to the next.

    `on_result(value, array)` sees each operator's outputs as they are made, and
    `on_observation(op, index, array)` what an executor shows of its insides. Those arrays are
    valid only during the call. `seed` chooses the noise that the arena starts with. `executors`,
    by kind of operator, replace the plugins'.
    """

    def __init__(
        self,
        module: Module,
        *,
        seed: int = 0,
        on_result: Callable[[Value, Array], None] | None = None,
        on_observation: Callable[[Op, int, Array], None] | None = None,
        executors: Mapping[str, Executor] | None = None,
    ) -> None:
        self._module = module
        self._on_result = on_result
        self._on_observation = on_observation
        self._control: dict[str, Callable[[Op], None]] = {
            "ASSIGN_VARIABLE": self._assign_variable,
            "CALL_ONCE": self._call_once,
            "IF": self._if,
            "READ_VARIABLE": self._read_variable,
            "VAR_HANDLE": self._var_handle,
            "WHILE": self._while,
        }
        executors = {**registry.executors(), **(executors or {})}
        self._executors = {
            op.kind: executor_for(op, executors)
            for function in module.functions
            for op in function.ops
            if op.kind not in CONTROL_KINDS
        }
        self._last_uses = {function: _last_uses(function) for function in module.functions}
        self._data_dependent = {
            op for function in module.functions for op in function.ops if may_change_shape(op)
        }
        self._storage = Storage(module, seed)
        self._states: dict[Op, dict[str, Any]] = defaultdict(dict)
        self._handles: dict[VarHandleOptions, int] = {}
        self._resources: dict[int, Array] = {}
        self._called: set[Op] = set()
        self._iterations = 0

    def invoke(
        self,
        inputs: Sequence[Array],
        function: int = 0,
        progress: Callable[[float], None] | None = None,
    ) -> list[Array]:
        """Run the function at that position on arrays of its parameters' shapes and types."""
        entry = self._module.functions[function]
        for value, array in zip(entry.params, conform(entry.params, inputs), strict=True):
            self._store(value, array)
        self._iterations = 0
        self._run(entry, progress)
        return [self._storage[value].copy() for value in entry.results]

    def _run(self, function: Function, progress: Callable[[float], None] | None = None) -> None:
        for position, op in enumerate(function.ops):
            report = progress and partial(report_part, progress, position, len(function.ops))
            if op.kind in self._control:
                self._control[op.kind](op)
            else:
                self._execute(op, report)
            if self._on_result:
                for value in op.outputs:
                    self._on_result(value, self._storage[value])
            for value in self._last_uses[function][op]:
                self._storage.release(value)
            if report:
                report(1.0)

    def _execute(self, op: Op, progress: Callable[[float], None] | None) -> None:
        inputs = [None if value is None else self._storage[value] for value in op.inputs]
        running = op
        if op in self._data_dependent or any(
            value.data is None and self._storage[value].shape != value.shape
            for value in op.operands
        ):
            running = as_it_runs(op, inputs)
            for value, computed in zip(op.outputs, running.outputs, strict=True):
                self._storage.resize(value, computed.shape)
        else:
            for value in op.outputs:
                self._storage.resize(value, value.shape)
        invocation = Invocation(
            running,
            inputs=inputs,
            outputs=[self._storage[value] for value in op.outputs],
            state=self._states[op],
            observe=self._on_observation and partial(self._on_observation, op),
            progress=progress,
        )
        execute(self._executors[op.kind], invocation)

    def _store(self, value: Value, array: Array) -> None:
        is_resized = value.type.open_axes or array.size != self._storage[value].size
        if is_resized and array.ndim == len(value.shape) and value not in self._module.offsets:
            self._storage.resize(value, array.shape)
        target = self._storage[value]
        if array.nbytes != target.nbytes or not target.flags.writeable:
            raise InputError(
                f"{array.dtype}{list(array.shape)} cannot be stored in tensor {value.name!r}, "
                f"a {'' if target.flags.writeable else 'constant '}{value.dtype}{list(value.shape)}"
            )
        target[...] = array.ravel().view(target.dtype).reshape(target.shape)

    def _copy(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        """One at a time, so that a plan which overlaps them fails here as it would on a board."""
        if len(sources) != len(targets):
            raise InputError(f"control flow passes {len(sources)} tensors for {len(targets)}")
        for source, target in zip(sources, targets, strict=True):
            self._store(target, self._storage[source])

    def _is_true(self, condition: Sequence[Value]) -> bool:
        if not condition or condition[0].type.elements != 1:
            raise InputError("the condition of an IF or a WHILE is not a single value")
        return bool(self._storage[condition[0]].item())

    def _if(self, op: Op) -> None:
        taken = self._is_true(op.operands)
        attrs = op.attrs_as(IfOptions)
        index = attrs.then_subgraph_index if taken else attrs.else_subgraph_index
        branch = self._module.functions[index]
        self._copy(op.operands[1:], branch.params)
        self._run(branch)
        self._copy(branch.results, op.outputs)

    def _while(self, op: Op) -> None:
        attrs = op.attrs_as(WhileOptions)
        condition = self._module.functions[attrs.cond_subgraph_index]
        body = self._module.functions[attrs.body_subgraph_index]
        self._copy(op.operands, condition.params)
        self._copy(op.operands, op.outputs)
        self._run(condition)
        for done in count():
            if not self._is_true(condition.results):
                break
            left = limits.WHILE_ITERATIONS - self._iterations
            self._iterations += 1
            state = [self._storage[value] for value in op.outputs]
            if left < 1 or (
                done == _LONG_LOOP and outlasts(condition, body, state, left, self._executors)
            ):
                raise JobError(f"WHILE loops run past {limits.WHILE_ITERATIONS:,} iterations")
            self._copy(op.outputs, body.params)
            self._run(body)
            self._copy(body.results, op.outputs)
            self._copy(op.outputs, condition.params)
            self._run(condition)

    def _call_once(self, op: Op) -> None:
        if op not in self._called:
            self._called.add(op)
            self._run(self._module.functions[op.attrs_as(CallOnceOptions).init_subgraph_index])

    def _var_handle(self, op: Op) -> None:
        name = op.attrs_as(VarHandleOptions)
        self._storage[op.output][...] = self._handles.setdefault(name, len(self._handles))

    def _handle(self, op: Op) -> int:
        handle = self._storage[op.input(0)]
        if handle.size != 1:
            raise InputError(f"the first input of {op.kind} is not the handle of a variable")
        return int(handle.item())

    def _assign_variable(self, op: Op) -> None:
        self._resources[self._handle(op)] = self._storage[op.input(1)].copy()

    def _read_variable(self, op: Op) -> None:
        value = op.output
        unassigned = np.full(value.shape, initial_state(value), value.dtype.numpy)
        self._store(value, self._resources.get(self._handle(op), unassigned))


def report_part(progress: Callable[[float], None], done: int, total: int, fraction: float) -> None:
    """Report a `fraction` of one part, after `done` of `total` equal parts."""
    progress((done + fraction) / total)


def _last_uses(function: Function) -> dict[Op, list[Value]]:
    """For each operator, the values that nothing needs after it."""
    last = {value: op for op in function.ops for value in (*op.operands, *op.outputs)}
    results = set(function.results)
    uses: dict[Op, list[Value]] = {op: [] for op in function.ops}
    for value, op in last.items():
        if value not in results:
            uses[op].append(value)
    return uses
