"""How far an imported ONNX model is from ONNX Runtime. No distance fails a check."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from npuc.importers.loading import Model, model_file
from npuc.ir import Array, Module, Value
from npuc.ir.import_record import import_record
from npuc.wording import short_name

_MOST_LETTERS = 200


class OutputDistance(NamedTuple):
    """The `largest` and `mean` gap, in `steps` of the output's scale if it has one."""

    name: str
    largest: float
    mean: float
    in_steps: bool


class Distance(NamedTuple):
    """The distance of each output from `runtime`'s, or why it was `not_measured`."""

    runtime: str
    outputs: tuple[OutputDistance, ...] = ()
    not_measured: str | None = None

    def __str__(self) -> str:
        if self.not_measured:
            return f"The distance to {self.runtime} was not measured: {self.not_measured}."
        lines = [
            f"output_{at} ({short_name(name)}): at most {largest:.4g}, and {mean:.2g} on average"
            + (", in quantization steps" if in_steps else "")
            for at, (name, largest, mean, in_steps) in enumerate(self.outputs)
        ]
        heading = f"Distance to {self.runtime}, which rounds differently in each operator:"
        return "\n  ".join([heading, *lines])


def distance(
    model: Model, imported: Module, calls: Iterable[tuple[Sequence[Array], Sequence[Array]]]
) -> Distance:
    """`calls` are the inputs and outputs of `imported`, which was made from `model`."""
    if isinstance(model, Module):
        return Distance("ONNX Runtime", not_measured="that needs the file, not a loaded module")
    if find_spec("onnxruntime") is None:
        return Distance("ONNX Runtime", not_measured="the package onnxruntime is not installed")
    from npuc.importers.onnx import runtime

    name, results = f"ONNX Runtime {runtime.VERSION}", imported.main.results
    file, transposed = model_file(model), import_record(imported).transposed
    largest, sums, count = np.zeros(len(results)), np.zeros(len(results)), 0
    try:
        session = runtime.OnnxRuntime(file, imported.main, transposed)
        for inputs, outputs in calls:
            gaps = list(map(_gaps, outputs, session.run(inputs), map(_step, results)))
            largest = np.maximum(largest, [each.max(initial=0) for each in gaps])
            sums += [each.sum() / max(each.size, 1) for each in gaps]
            count += 1
    except Exception as error:  # ONNX Runtime's errors derive from nothing narrower
        cause = " ".join(str(error).split())[:_MOST_LETTERS]
        return Distance(name, not_measured=f"it cannot run this model ({cause})")
    rows = zip(results, largest.tolist(), (sums / max(count, 1)).tolist(), strict=True)
    return Distance(name, tuple(OutputDistance(v.name, a, b, bool(_step(v))) for v, a, b in rows))


def _step(value: Value) -> float:
    """The size of a quantization step in an output; 0 if it has none."""
    while value.producer and value.producer.kind in ("RESHAPE", "TRANSPOSE"):
        value = value.producer.input(0)
    if value.producer and value.producer.kind == "DEQUANTIZE":
        return value.producer.input(0).scale
    return 1.0 if value.scale else 0.0


def _gaps(ours: Array, theirs: Array, step: float) -> Array:
    gaps = np.abs(ours.astype(np.float64) - theirs.reshape(ours.shape))
    return np.asarray(np.round(gaps / step, 2) if step else gaps)
