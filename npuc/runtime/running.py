"""Runs a model once."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike

import npuc
from npuc.ir import Array, Module
from npuc.runtime.arrays import Inputs, arrange, conform, entry_point
from npuc.runtime.samples import sample_inputs
from npuc.runtime.session import Session
from npuc.runtime.shapes import with_input_shapes


def run(
    model: str | PathLike[str] | Module,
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
    module = model if isinstance(model, Module) else npuc.load(model)
    function = entry_point(module, signature)
    if inputs is None:
        inputs = sample_inputs(module.functions[function], seed=seed)
    arrays = arrange(module, function, inputs)
    if function == 0:
        module = with_input_shapes(module, [array.shape for array in arrays])
    arrays = conform(module.functions[function].params, arrays, quantize=quantize)
    return Session(module, seed=seed).invoke(arrays, function, progress)
