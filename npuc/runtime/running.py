"""Runs a model once."""

from __future__ import annotations

from collections.abc import Callable

from npuc.importers import Model, as_module
from npuc.ir import Array
from npuc.runtime.arrays import Inputs, arrange, conform, entry_point
from npuc.runtime.samples import sample_inputs
from npuc.runtime.session import Session
from npuc.runtime.shapes import reshaped_for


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
    module = as_module(model)
    function = entry_point(module, signature)
    if inputs is None:
        inputs = sample_inputs(module.functions[function], seed=seed)
    arrays = arrange(module, function, inputs)
    module = reshaped_for(module, {function: [array.shape for array in arrays]})
    arrays = conform(module.functions[function].params, arrays, quantize=quantize)
    return Session(module, seed=seed).invoke(arrays, function, progress)
