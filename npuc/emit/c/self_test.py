"""The inputs and expected outputs of the self-test that a board runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from npuc.errors import JobError, NpucError
from npuc.ir import Array, Module
from npuc.ir.operators import has_effect
from npuc.runtime import Session, sample_inputs
from npuc.runtime.shapes import reshaped_for

if TYPE_CHECKING:
    from npuc.compilation import Compilation

_PATTERNS = ("smooth", "low amplitude", "noise")
_STATEFUL_CALLS = 4
_FLOAT_TOLERANCE = 1e-4  # of an output's greatest magnitude


class SelfTest(NamedTuple):
    """`outputs` follow `calls` calls on `inputs`. Integers have None in `tolerances`."""

    inputs: list[Array]
    calls: int
    outputs: list[Array]
    tolerances: list[float | None]


def self_test(compilation: Compilation) -> SelfTest:
    """Of a few inputs, the one with the liveliest outputs: a saturated softmax hides faults."""
    shapes = [value.shape for value in compilation.module.main.params]
    source = reshaped_for(compilation.source, {0: shapes})
    tests = []
    for pattern in _PATTERNS:
        try:
            tests.append(_run(source, sample_inputs(source.main, pattern)))
        except NpucError as error:  # The model may refuse this input, say for a divisor of 0.
            if not tests and pattern == _PATTERNS[-1]:
                raise JobError(f"cannot make a self-test for the C: {error}") from error
    return max(tests, key=lambda test: sum(map(_liveliness, test.outputs)))


def _run(source: Module, inputs: list[Array]) -> SelfTest:
    calls = _STATEFUL_CALLS if any(map(has_effect, source.main.ops)) else 1
    session = Session(source)
    *_, outputs = (session.invoke(inputs) for _ in range(calls))
    return SelfTest(inputs, calls, outputs, list(map(_tolerance, outputs)))


def _liveliness(output: Array) -> int:
    """How many distinct values there are, apart from those at the ends of an integer type."""
    values = np.unique(output)
    if values.dtype.kind in "iu":
        limits = np.iinfo(values.dtype)
        values = values[(values > limits.min) & (values < limits.max)]
    return len(values)


def _tolerance(output: Array) -> float | None:
    if output.dtype != np.float32:
        return None
    return _FLOAT_TOLERANCE * float(np.abs(output[np.isfinite(output)]).max(initial=1e-3))
