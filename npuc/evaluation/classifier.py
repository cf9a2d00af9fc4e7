"""A model, seen as something that ranks classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from npuc import registry
from npuc.errors import InputError
from npuc.importers import Model, as_module
from npuc.ir import Array, DType, Module, Quantization, Shape, Value, clone
from npuc.ir.operators import CUSTOM_PREFIX, OPERATORS
from npuc.passes.binding import bind_shapes, inputs_by_name
from npuc.runtime.arrays import entry_point
from npuc.runtime.session import Session
from npuc.runtime.shapes import reshaped_for


class Reading(NamedTuple):
    """How a model is called and its output read."""

    signature: str | None
    input_shapes: Mapping[str, Shape]
    output: int | None
    threshold: float
    keep_state: bool
    quantization: Quantization | None


class Answer(NamedTuple):
    """The class chosen, how many classes rank above the label, and whether the best were equal."""

    prediction: int
    rank: int
    is_tie: bool = False


class Classifier:
    """`classes` is how many there are; None if the output is a class's number, as from ARG_MAX."""

    def __init__(self, model: Model, reading: Reading) -> None:
        module = _bound(as_module(model, reading.input_shapes), reading.input_shapes)
        self.function = entry_point(module, reading.signature)
        self.module, self.name, self._reading = module, module.name, reading
        entry = module.functions[self.function]
        self.params = list(entry.params)
        if not self.params:
            raise InputError(f"{self.name} takes no input")
        first = self.params[0]
        if reading.quantization and first.dtype.numpy.kind in "iu" and not first.scale:
            self.params[0] = Value(
                first.name, replace(first.type, quantization=reading.quantization)
            )
        self._output = _choose_output(self.name, entry.results, reading.output)
        self._result = result = entry.results[self._output]
        is_number = (
            result.type.elements == 1
            and result.dtype in (DType.INT32, DType.INT64)
            and not result.scale
        )
        self.classes = None if is_number else max(result.type.elements, 2)
        self.has_state = _has_state(module)
        self._session: Session | None = Session(module)

    def notes(self) -> list[str]:
        notes = []
        if self._result.type.elements == 1 and self.classes:
            notes.append(f"one score, which means class 1 above {self._reading.threshold:g}")
        if self.has_state:
            keeps = self._reading.keep_state
            notes.append("state kept between samples" if keeps else "state reset for each sample")
        return notes

    def answer(self, calls: Sequence[Sequence[Array]], label: int) -> Answer:
        """From the last call. Of equal scores the first wins, as in a loop in firmware."""
        session = self._session or Session(self.module)
        self._session = None if self.has_state and not self._reading.keep_state else session
        for inputs in calls:
            scores = session.invoke(inputs, self.function)[self._output].ravel()
        if scores.dtype.kind == "f" and np.isnan(scores).any():
            raise InputError(f"it makes {self.name} give NaN")
        if scores.size == 1:
            real = (float(scores[0]) - self._result.zero_point) * (self._result.scale or 1)
            prediction = int(real > self._reading.threshold if self.classes else real)
            return Answer(prediction, int(prediction != label))
        prediction, own = int(scores.argmax()), scores[label]
        rank = np.count_nonzero(scores > own) + np.count_nonzero(scores[:label] == own)
        return Answer(prediction, int(rank), bool((scores[prediction + 1 :] == scores.max()).any()))


def _bound(module: Module, input_shapes: Mapping[str, Shape]) -> Module:
    """A compiled model has its shapes already, and a second model may have other names."""
    known = inputs_by_name(module)
    shapes = {name: shape for name, shape in input_shapes.items() if name in known}
    if shapes and not module.offsets:
        module = clone(module)
        bind_shapes(module, shapes)
    return reshaped_for(module, {})


def _choose_output(name: str, results: Sequence[Value], wanted: int | None) -> int:
    listed = ", ".join(f"output_{n} {list(value.shape)}" for n, value in enumerate(results))
    if wanted is None and len(results) > 1:
        raise InputError(f"{name} has {listed}: say which holds the scores with --output-index")
    position = wanted if wanted is not None and len(results) > 1 else 0
    if not 0 <= position < len(results):
        raise InputError(f"{name} has no output_{position}, but {listed or 'none at all'}")
    shape = results[position].shape
    if sum(size != 1 for size in shape) > 1 or 0 in shape:
        raise InputError(
            f"{name} is no classifier: output_{position} is {list(shape)}, not one row of scores"
        )
    return position


def _has_state(module: Module) -> bool:
    """A custom operator that npuc does not know may keep state of its own."""
    known = {*OPERATORS, *registry.region_owners()}
    return any(
        op.kind == "ASSIGN_VARIABLE"
        or (op.kind.startswith(CUSTOM_PREFIX) and op.kind not in known)
        or any(value.is_variable for value in op.operands)
        for function in module.functions
        for op in function.ops
    )
