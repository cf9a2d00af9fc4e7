"""Loads a model to run. Some formats need the shapes of the inputs while they are read."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np

from npuc.importers import Model, as_module
from npuc.ir import Module, Shape
from npuc.ir.import_record import OpenDimensionsError, import_record
from npuc.runtime.arrays import Inputs, read_arrays


def module_for(model: Model, inputs: Inputs | None) -> Module:
    """Open dimensions that the importer must bind get the sizes of the first call's arrays."""
    if inputs is None or isinstance(model, Module):
        return as_module(model)
    try:
        module = as_module(model)
    except OpenDimensionsError:
        return as_module(model, _shapes(inputs))
    if not import_record(module).format or module.offsets:
        return module
    # The importer took an open batch size to be 1.
    shapes, params = _shapes(inputs), module.main.params
    given = [shapes.get(v.name) or shapes.get(f"input_{at}") for at, v in enumerate(params)]
    is_batch = any(
        shape and shape != value.shape and shape[1:] == value.shape[1:]
        for value, shape in zip(params, given, strict=True)
    )
    return as_module(model, shapes) if is_batch else module


def _shapes(inputs: Inputs) -> dict[str, Shape]:
    shapes = {}
    for at, each in enumerate(inputs if isinstance(inputs, list | tuple) else [inputs]):
        content = read_arrays(Path(each)) if isinstance(each, str | PathLike) else each
        if isinstance(content, Mapping):
            return {name: np.shape(array) for name, array in content.items()}
        shapes[f"input_{at}"] = np.asarray(content).shape
    return shapes
