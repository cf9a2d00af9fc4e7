"""Stands in for operators that the host cannot run, so that all around them is still compared."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import partial

import numpy as np

from npuc import registry
from npuc.backend import Executor, Invocation
from npuc.errors import InputError, JobError
from npuc.ir import Array, Function, Module, Op, SourceOp, Value
from npuc.registry.execution import evaluate
from npuc.runtime.samples import sample_inputs
from npuc.runtime.session import CONTROL_KINDS


class StandIns:
    """Executors for the two sessions of a comparison.

    In the source, an operator with no kernel gives seeded noise. In the compiled model it gives
    the same, provided that it gets the same inputs: so both its sides are checked.
    """

    def __init__(self, source: Module) -> None:
        registered = registry.executors()
        kinds = {op.kind for f in source.functions for op in f.ops}
        kinds = kinds.difference(CONTROL_KINDS, registry.region_owners())
        self.for_source, self.for_compiled = dict(registered), dict(registered)
        for kind in kinds:
            self.for_source[kind] = partial(self._in_source, registered.get(kind))
            self.for_compiled[kind] = partial(self._in_compiled, registered.get(kind))
        self.left_out: dict[SourceOp, None] = {}
        self._kinds: set[str] = set()
        self._given: dict[tuple[str, int], list[Array]] = {}

    def start_call(self) -> None:
        self._given.clear()

    def _in_source(self, kernel: Executor | None, call: Invocation) -> Sequence[Array] | None:
        op = call.op
        if kernel and not (op.sources and op.sources[0] in self.left_out):
            try:
                return kernel(call)
            except InputError:
                if _runs_at_all(op):
                    raise
        self.left_out.update(dict.fromkeys(op.sources))
        self._kinds.add(op.kind)
        key = _key(call)
        self._given[key] = sample_inputs(Function("", list(op.outputs)), seed=key[1])
        return self._given[key]

    def _in_compiled(self, kernel: Executor | None, call: Invocation) -> Sequence[Array] | None:
        op = call.op
        if op.kind in self._kinds and (key := _key(call)) in self._given:
            return self._given[key]
        if kernel is None:
            name = f" {op.output.name!r}" if op.outputs else ""
            raise JobError(f"{op.kind}{name} gets other inputs than in the source")
        return kernel(call)


def _key(call: Invocation) -> tuple[str, int]:
    checksum = zlib.crc32(repr([(out.size, out.dtype) for out in call.outputs]).encode())
    for array in call.inputs:
        if array is not None:
            checksum = zlib.crc32(array.tobytes(), checksum)
    return call.op.kind, checksum


def _runs_at_all(op: Op) -> bool:
    """Tells a kernel that refuses one input, such as a zero divisor, from one that lacks a type."""
    for fill in (0, 1, 2):
        inputs = [None if value is None else _filled(value, fill) for value in op.inputs]
        try:
            evaluate(op, inputs)
        except InputError:
            continue
        return True
    return False


def _filled(value: Value, fill: int) -> Array:
    return (
        np.full(value.shape, fill, value.dtype.numpy) if value.data is None else value.data.copy()
    )
