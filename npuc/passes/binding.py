"""bind-shapes: give open dimensions their sizes, and infer what follows through the graph.

Shapes are worked out on stand-ins for the values, since a loop may turn out to change its shapes
and must then stay as it was. Only what was proven is written back.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from npuc.errors import InputError
from npuc.ir import Function, Module, Op, Rewriter, Shape, TensorType, Value, callees
from npuc.ir.analyses import (
    Dimension,
    all_values,
    bound_values,
    free_dimensions,
    is_data_dependent,
    substitute,
)
from npuc.ir.checks import check_quantization, check_size, computed_shape, infer_shapes
from npuc.ir.operators import OPERATORS
from npuc.ir.printer import format_type
from npuc.ir.rewriter import twin
from npuc.ir.shapes import MalformedError, require
from npuc.passes.folding import FlashRoom, constant_outputs

# Builtins outside the operator table whose first axis counts what they find, and is no batch.
_COUNTING = ("WHERE", "UNIQUE", "RANGE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")


def bind_shapes(module: Module, input_shapes: Mapping[str, Sequence[int]]) -> bool:
    """Bind the named inputs, and the open batch size of the others to the converter's 1."""
    named = inputs_by_name(module)
    given: dict[Dimension, int] = {}
    for name, shape in input_shapes.items():
        if name not in named:
            known = ", ".join(map(repr, named)) or "none"
            raise InputError(f"the model has no input called {name!r}; the names are {known}")
        for value in named[name]:
            given |= input_sizes(value, shape, name)
    return bind_dimensions(module, given)


def bind_dimensions(module: Module, given: dict[Dimension, int]) -> bool:
    """As `bind_shapes`, for a caller that knows the inputs by position."""
    entries = dict.fromkeys([0, *(signature.function for signature in module.signatures)])
    if not has_unsettled_shapes(module):
        return False
    binder = _Binder(module)
    for index in entries:
        params = module.functions[index].params
        batches = {d: d.value.shape[0] or 1 for d in free_dimensions(params) if d.axis == 0}
        binder.call(index, [substitute(value, batches | given) for value in params])
    changed = False
    for index, binding in binder.bindings.items():
        changed |= _apply(module.functions[index], binding.stand_ins)
    return changed


def has_unsettled_shapes(module: Module) -> bool:
    """Whether some declared shape may be a placeholder. Old converters do not mark those."""
    return any(
        free_dimensions(all_values(function)) or any(map(is_data_dependent, function.ops))
        for function in module.functions
    )


def inputs_by_name(module: Module) -> dict[str, list[Value]]:
    """An input goes by its tensor's name, by its name in a signature, or as `input_<position>`."""
    named: dict[str, list[Value]] = {}
    for value in module.main.params:
        named.setdefault(value.name, []).append(value)
    for signature in module.signatures:
        params = module.functions[signature.function].params
        for key, position in signature.inputs:
            for name in (params[position].name, key):
                named.setdefault(name, []).append(params[position])
    for position, value in enumerate(module.main.params):
        named.setdefault(f"input_{position}", [value])
    return named


def input_sizes(value: Value, shape: Sequence[int], name: str) -> dict[Dimension, int]:
    """The sizes that give an input this shape, if it can have it."""
    try:
        require(
            value.type.admits(shape), f"is {format_type(replace(value.type, quantization=None))}"
        )
        check_size(tuple(shape), value.dtype)
    except MalformedError as error:
        raise InputError(
            f"the input {name!r} cannot have the shape {list(shape)}: it {error}"
        ) from None
    return {Dimension(value, axis): size for axis, size in enumerate(shape)}


class _Binding(NamedTuple):
    """What a function's values become when its parameters have these types."""

    params: list[TensorType]
    stand_ins: dict[Value, Value]


class _Binder:
    def __init__(self, module: Module) -> None:
        self._functions = module.functions
        self._room = FlashRoom(module)
        self.bindings: dict[int, _Binding] = {}

    def call(self, index: int, arguments: Sequence[TensorType]) -> list[TensorType]:
        """The types of a function's results. Recursion goes no deeper than the reader allows."""
        function = self._functions[index]
        params = [
            replace(value.type, shape=argument.shape, open_axes=argument.open_axes)
            for value, argument in zip(function.params, arguments, strict=True)
        ]
        if index not in self.bindings:
            pairs = zip(function.params, params, strict=True)
            stand_ins = {value: Value(value.name, type) for value, type in pairs}
            for op in function.ops:
                self._bind(op, stand_ins)
            self.bindings[index] = _Binding(params, stand_ins)
        earlier, stand_ins = self.bindings[index]
        if earlier != params:
            raise InputError(f"the subgraph {function.name!r} is called with two different shapes")
        return [stand_ins.get(value, value).type for value in function.results]

    def _bind(self, op: Op, stand_ins: dict[Value, Value]) -> None:
        inputs = tuple(value and stand_ins.get(value, value) for value in op.inputs)
        trial = Op(op.kind, inputs, tuple(map(twin, op.outputs)), op.attrs)
        if any(value.type.open_axes for value in trial.operands):
            return
        try:
            for value, shape in zip(trial.outputs, self._shapes(op, trial), strict=False):
                if shape is not None:
                    value.type = _bound(value.type, computed_shape(trial, value, shape))
                    check_quantization(value.type)
        except MalformedError as error:
            name = f" {op.output.name!r}" if op.outputs else ""
            raise InputError(
                f"with its input shapes bound, the model's {op.kind}{name} {error}; "
                "give shapes that it takes with --input-shape"
            ) from None
        stand_ins.update(zip(op.outputs, trial.outputs, strict=True))
        is_shape_arithmetic = op.kind in ("SHAPE", "RANK") or any(
            new.data is not old.data for old, new in zip(op.operands, trial.operands, strict=True)
        )
        if is_shape_arithmetic:
            arrays = constant_outputs(trial, self._room)
            for value, array in zip(trial.outputs, arrays or (), strict=False):
                value.data = array.reshape(value.shape)

    def _shapes(self, op: Op, trial: Op) -> Sequence[Shape | None]:
        """The known shapes of the outputs of `trial`, which is `op` with bound inputs."""
        if callees(op):
            return self._call_shapes(trial)
        shapes = infer_shapes(trial)
        if shapes is not None or is_data_dependent(trial):
            return shapes or ()
        # We have no rule, but the converter's shapes were made for the batch size that it left.
        pairs = list(zip(op.operands, trial.operands, strict=True))
        has_batch = any(old.type.open_axes for old, _ in pairs) and op.kind not in _COUNTING
        if op.kind not in OPERATORS and has_batch and all(a.shape == b.shape for a, b in pairs):
            return [value.shape if value.type.open_axes == (0,) else None for value in op.outputs]
        return ()

    def _call_shapes(self, op: Op) -> Sequence[Shape | None]:
        arguments = [value.type for value in op.operands[op.kind == "IF" :]]
        before = dict(self.bindings)
        results = [self.call(index, arguments) for index in callees(op)]
        # A branch's shapes hold if the other agrees, and a loop's if the next turn has them too.
        other = arguments if op.kind == "WHILE" else results[0]
        shapes = [
            a.shape if a.shape == b.shape and not a.open_axes + b.open_axes else None
            for a, b in zip(results[-1], other, strict=True)
        ]
        if op.kind == "WHILE" and None in shapes:
            self.bindings = before
            return ()
        return shapes


def _bound(type: TensorType, shape: Shape) -> TensorType:
    return replace(type, shape=shape, open_axes=())


def _apply(function: Function, stand_ins: Mapping[Value, Value]) -> bool:
    with Rewriter(function) as rw:
        for value in bound_values(function):
            rw.set_type(value, stand_ins.get(value, value).type)
        for op in function.ops:
            arrays = [stand_ins.get(value, value).data for value in op.outputs]
            known = [array for array in arrays if array is not None]
            if known and not any(map(rw.is_result, op.outputs)):
                rw.fold(op, known)
    return rw.changed
