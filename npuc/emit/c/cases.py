"""Inputs for a board, and what the source model makes of them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from npuc.emit.c.checks import Check
from npuc.errors import JobError, NpucError
from npuc.ir import Array, Module, SourceOp
from npuc.ir.operators import has_effect
from npuc.runtime import Session, sample_inputs
from npuc.runtime.shapes import reshaped_for

if TYPE_CHECKING:
    from npuc.compilation import Compilation

_FIRST_PATTERNS = ("smooth", "low amplitude", "noise")
_LATER_SEEDS = (10, 20)
_STATEFUL_CALLS = 4
_VARIED_INPUT_BYTES = 4096  # above which the calls of a model with state share one input
_FLOAT_TOLERANCE = 1e-4  # of an output's greatest magnitude


class Inner(NamedTuple):
    """What `operator` has left in memory once `done` operators of the first function have run."""

    done: int
    operator: SourceOp
    check: Check


class Stop(NamedTuple):
    """The `payload` that runs the region at `position` only as far as that `operation`."""

    position: int
    operation: int
    payload: Array


class Call(NamedTuple):
    """One call of the model, after a reset if it `is_first`. With a `stop` it has no outputs."""

    is_first: bool
    inputs: list[Array]
    outputs: list[Array]
    inner: tuple[Inner, ...] = ()
    stop: Stop | None = None

    @property
    def tolerances(self) -> list[float]:
        return list(map(_tolerance, self.outputs))

    def accepts(self, outputs: list[Array]) -> bool:
        """As the C judges them."""
        return self.stop is not None or all(
            np.allclose(found, expected, 0, tolerance, equal_nan=True)
            if tolerance
            else found.tobytes() == expected.tobytes()
            for found, expected, tolerance in zip(
                outputs, self.outputs, self.tolerances, strict=True
            )
        )


# The calls from one reset to the next.
Case = list[Call]


def cases(compilation: Compilation) -> Iterator[Case]:
    """The one with the liveliest outputs comes first, since a saturated softmax hides faults."""
    shapes = [value.shape for value in compilation.module.main.params]
    source = reshaped_for(compilation.source, {0: shapes})
    errors: list[NpucError] = []

    def accepted(patterns: tuple[str, ...], seeds: tuple[int, ...]) -> Iterator[Case]:
        for seed, pattern in product(seeds, patterns):
            try:
                yield _case(source, pattern, seed)
            except NpucError as error:  # The model may refuse this input, say for a divisor of 0.
                errors.append(error)

    first = list(accepted(_FIRST_PATTERNS, (0,)))
    if not first:
        raise JobError(f"cannot make a self-test for the C: {errors[-1]}") from errors[-1]
    yield from sorted(first, key=lambda case: -sum(map(_liveliness, case[-1].outputs)))
    yield from accepted(("extremes", *_FIRST_PATTERNS), _LATER_SEEDS)


def _case(source: Module, pattern: str, seed: int) -> Case:
    is_stateful = any(has_effect(op) for function in source.functions for op in function.ops)
    varies = sum(value.type.size_bytes for value in source.main.params) <= _VARIED_INPUT_BYTES
    session = Session(source)
    case = []
    for number in range(_STATEFUL_CALLS if is_stateful else 1):
        inputs = sample_inputs(source.main, pattern, seed + number * varies)
        case.append(Call(number == 0, inputs, session.invoke(inputs)))
    return case


def _liveliness(output: Array) -> int:
    """How many distinct values there are, apart from those at the ends of an integer type."""
    values = np.unique(output)
    if values.dtype.kind in "iu":
        limits = np.iinfo(values.dtype)
        values = values[(values > limits.min) & (values < limits.max)]
    return len(values)


def _tolerance(output: Array) -> float:
    if output.dtype != np.float32:
        return 0.0
    return _FLOAT_TOLERANCE * float(np.abs(output[np.isfinite(output)]).max(initial=1e-3))
