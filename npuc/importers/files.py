"""Open a model file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import SupportsBytes, TypeAlias

from npuc import limits
from npuc.errors import InputError
from npuc.ir.graph import Module
from npuc.tflite.reader import check_file_size, read_model

# A path, a loaded module, or a file's bytes, which a `Compilation` gives too.
Model: TypeAlias = str | os.PathLike[str] | Module | SupportsBytes | bytearray


def as_module(model: Model) -> Module:
    if isinstance(model, Module):
        return model
    if isinstance(model, os.PathLike) or not isinstance(model, SupportsBytes | bytearray):
        return load(model)
    return read_model(bytes(model), "model")


def load(path: str | os.PathLike[str]) -> Module:
    """Read and check a .tflite file, source or compiled. The module is named after its stem."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            check_file_size(os.fstat(file.fileno()).st_size, str(path))
            # A pipe has no size to tell, and may have no end.
            data = file.read(None if path.is_file() else limits.MODEL_BYTES + 1)
    except IsADirectoryError:
        raise InputError(
            f"{path} is a directory: give a .tflite file, which TFLiteConverter makes from a "
            "SavedModel"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    module = read_model(data, str(path))
    module.name = path.stem
    return module
