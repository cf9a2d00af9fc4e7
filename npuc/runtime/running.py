"""Runs a model once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from npuc.errors import InputError
from npuc.importers import Model
from npuc.ir import Array, Module, Shape, Value
from npuc.runtime.arrays import Inputs, arranged_calls, conform, entry_point, naming
from npuc.runtime.opening import module_for
from npuc.runtime.samples import sample_inputs
from npuc.runtime.session import Session, report_part
from npuc.runtime.shapes import reshaped_for

# The arrays of each call, after the names of its files.
_Calls: TypeAlias = list[tuple[str, list[Array]]]


def run(
    model: Model,
    inputs: Inputs | None = None,
    *,
    signature: str | None = None,
    quantize: bool = False,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> list[Array]:
    """The outputs of a source or compiled model, in the model's order.

    `inputs` is an array, a list of them, a mapping from `input_0`, `input_1`, ... or from tensor
    names, or the path of an .npy or .npz file. Without it the input is noise, chosen by `seed`.
    `quantize` converts float arrays for quantized inputs. `progress` is told the fraction done.
    """
    module = module_for(model, inputs)
    calls = _calls(module, inputs, signature, seed)
    if len(calls) > 1:
        raise InputError(f"these files are the inputs of {len(calls)} calls, and run makes one")
    return _results(module, calls, signature, quantize, seed, progress)[0][1]


def run_each(
    model: Model,
    inputs: Inputs | None,
    signature: str | None,
    quantize: bool,
    seed: int,
    progress: Callable[[float], None] | None,
) -> _Calls:
    """As `run`, for files that may hold several calls. State lasts from one to the next."""
    module = module_for(model, inputs)
    calls = _calls(module, inputs, signature, seed)
    return _results(module, calls, signature, quantize, seed, progress)


def _calls(module: Module, inputs: Inputs | None, signature: str | None, seed: int) -> _Calls:
    function = entry_point(module, signature)
    if inputs is None:
        inputs = sample_inputs(module.functions[function], seed=seed)
    return arranged_calls(module, function, inputs)


def _results(
    module: Module,
    calls: _Calls,
    signature: str | None,
    quantize: bool,
    seed: int,
    progress: Callable[[float], None] | None,
) -> _Calls:
    function = entry_point(module, signature)
    sessions: dict[tuple[Shape, ...], tuple[list[Value], Session]] = {}
    results = []
    for number, (name, arrays) in enumerate(calls):
        declared = module.functions[function].params
        shapes = tuple(
            array.shape if value.type.admits(array.shape) else value.shape
            for value, array in zip(declared, arrays, strict=False)
        )
        with naming(name):
            if shapes not in sessions:
                bound = reshaped_for(module, {function: shapes})
                sessions[shapes] = bound.functions[function].params, Session(bound, seed=seed)
            params, session = sessions[shapes]
            report = progress and partial(report_part, progress, number, len(calls))
            arrays = conform(params, arrays, quantize=quantize)
            results.append((name, session.invoke(arrays, function, report)))
    return results
