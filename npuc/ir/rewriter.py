"""The only editor of a graph. It keeps def-use links, names, provenance and devices in step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from npuc.ir.attrs import RegionOptions
from npuc.ir.graph import UNCONSTRAINED, Function, Module, Op, SourceTensor, Value
from npuc.ir.operators import REGION
from npuc.ir.types import Array, Device, DType, Quantization, TensorType


def _frozen(data: ArrayLike, dtype: DType) -> Array:
    array = np.array(data, dtype.numpy, order="C")
    array.flags.writeable = False
    return array


def constant(
    name: str, data: ArrayLike, dtype: DType, quantization: Quantization | None = None
) -> Value:
    """A new constant that holds a read-only copy of `data`."""
    array = _frozen(data, dtype)
    return Value(name, TensorType(array.shape, dtype, quantization), array)


def link(op: Op) -> Op:
    """Record `op` as a user of its inputs and the producer of its outputs."""
    for value in op.operands:
        value.users[op] = None
    for value in op.outputs:
        value.producer = op
    return op


def twin(value: Value) -> Value:
    """A value like `value` that nothing produces or uses yet."""
    return Value(value.name, value.type, value.data, value.is_variable, value.source, value.device)


class Rewriter:
    """Edits one function: `with Rewriter(function) as rw: ...`.

    Links between values and operators change at once. `function.ops` is brought up to date on
    leaving the block, so it is safe to iterate meanwhile, and an edit costs the same in any graph.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.changed = False
        self._before: defaultdict[Op | None, list[Op]] = defaultdict(list)
        self._after: defaultdict[Op, list[Op]] = defaultdict(list)
        self._erased: set[Op] = set()
        self._result_positions: defaultdict[Value, list[int]] = defaultdict(list)
        self._index_results()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pending = [*self.function.ops, *self._before.pop(None, ())][::-1]
        ops = []
        while pending:
            op = pending.pop()
            if op in self._before or op in self._after:
                pending += [*self._before.pop(op, ()), op, *self._after.pop(op, ())][::-1]
            elif op not in self._erased:
                ops.append(op)
        self.function.ops = ops
        self._erased.clear()

    def is_erased(self, op: Op) -> bool:
        return op in self._erased

    def is_result(self, value: Value) -> bool:
        return bool(self._result_positions.get(value))

    def is_used(self, value: Value) -> bool:
        return bool(value.users) or self.is_result(value)

    def insert(self, op: Op, *, before: Op | None = None, after: Op | None = None) -> Op:
        """Add a new operator beside another, or at the end. Those added at one spot keep order.

        If it has no sources or device of its own, it takes its neighbour's.
        """
        neighbour = before or after
        if neighbour is not None:
            op.sources = op.sources or neighbour.sources
            if op.device == UNCONSTRAINED:
                op.device = neighbour.device
        (self._before[before] if after is None else self._after[after]).append(link(op))
        self.changed = True
        return op

    def erase(self, op: Op) -> None:
        """Remove an operator. Its outputs must end up unused, or be given another producer."""
        for value in op.operands:
            value.users.pop(op, None)
        for value in op.outputs:
            if value.producer is op:
                value.producer = None
        self._erased.add(op)
        self.changed = True

    def replace(self, old: Sequence[Op], new: Iterable[Op]) -> None:
        """Put `new` where the last of `old` was, standing for all their sources.

        The new operators should produce the old output values themselves, which so keep their
        names, users and place among the results.
        """
        sources = tuple(dict.fromkeys(source for op in old for source in op.sources))
        for op in old:
            self.erase(op)
        for op in new:
            op.sources = op.sources or sources
            self.insert(op, before=old[-1])

    def set_inputs(self, op: Op, inputs: Iterable[Value | None]) -> None:
        previous = op.operands
        op.inputs = tuple(inputs)
        for value in set(previous).difference(op.inputs):
            del value.users[op]
        link(op)
        self.changed = True

    def set_input(self, op: Op, index: int, value: Value | None) -> None:
        """Set one input. Optional inputs before it that were left off become None."""
        inputs = list(op.inputs) + [None] * (index + 1 - len(op.inputs))
        inputs[index] = value
        self.set_inputs(op, inputs)

    def set_attrs(self, op: Op, attrs: Any) -> None:
        self.changed |= attrs != op.attrs
        op.attrs = attrs

    def set_type(self, value: Value, type: TensorType) -> None:
        self.changed |= type != value.type
        value.type = type

    def set_source(self, value: Value, source: SourceTensor | None) -> None:
        value.source = source

    def set_device(self, item: Op | Value, device: Device) -> None:
        self.changed |= device != item.device
        item.device = device

    def set_results(self, results: Iterable[Value]) -> None:
        self.function.results = list(results)
        self._index_results()
        self.changed = True

    def replace_uses(self, old: Value, new: Value) -> None:
        """Make all that reads `old` read `new`, bar the producer of `new`.

        If `old` is a result, `new` takes its name unless callers already know it by its own.
        """
        for op in list(old.users):
            if op is not new.producer:
                self.set_inputs(op, (new if value is old else value for value in op.inputs))
        positions = self._result_positions.pop(old, [])
        if positions and new.producer is not None and not self.is_result(new):
            new.name = old.name
        for position in positions:
            self.function.results[position] = new
            self._result_positions[new].append(position)
            self.changed = True

    def fold(self, op: Op, arrays: Sequence[ArrayLike]) -> None:
        """Remove an operator and turn its outputs into constants."""
        self.erase(op)
        for value, array in zip(op.outputs, arrays, strict=True):
            value.data = _frozen(array, value.dtype).reshape(value.shape)
            value.type = replace(value.type, open_axes=())

    def _index_results(self) -> None:
        self._result_positions.clear()
        for position, value in enumerate(self.function.results):
            self._result_positions[value].append(position)


class _Twins(dict[Value, Value]):
    def __missing__(self, value: Value) -> Value:
        return self.setdefault(value, twin(value))


def _copy_function(function: Function, twins: _Twins) -> Function:
    ops = [
        Op(
            op.kind,
            tuple(value and twins[value] for value in op.inputs),
            tuple(twins[value] for value in op.outputs),
            op.attrs,
            op.version,
            tuple(twins[value] for value in op.intermediates),
            op.sources,
            op.device,
        )
        for op in function.ops
    ]
    params = [twins[value] for value in function.params]
    results = [twins[value] for value in function.results]
    return Function(function.name, params, results, list(map(link, ops)), function.backend)


def clone_function(function: Function) -> tuple[Function, dict[Value, Value]]:
    """A linked copy with values of its own, and the copy of each value. Constants share data.

    `function` may be a mere list of another function's operators: this is how to outline them.
    """
    twins = _Twins()
    return _copy_function(function, twins), dict(twins)


def clone(module: Module) -> Module:
    """A copy that can be edited without touching `module`."""
    twins = _Twins()
    functions = [_copy_function(function, twins) for function in module.functions]
    regions = {region: _copy_function(region, twins) for region in module.regions}
    for function in functions:
        for op in function.ops:
            if op.kind == REGION:
                op.attrs = RegionOptions(regions[op.attrs_as(RegionOptions).function])
    return replace(
        module,
        functions=functions,
        regions=list(regions.values()),
        signatures=list(module.signatures),
        metadata=list(module.metadata),
        offsets={twins[value]: offset for value, offset in module.offsets.items()},
    )
