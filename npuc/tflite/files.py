"""Open a model file."""

from __future__ import annotations

import os
from pathlib import Path

from npuc import limits
from npuc.errors import InputError
from npuc.ir.graph import Module
from npuc.tflite.reader import read_model


def load(path: str | os.PathLike[str]) -> Module:
    """Read and check a .tflite file, source or compiled. The module is named after its stem."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            data = file.read(limits.MODEL_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    module = read_model(data, str(path))
    module.name = path.stem
    return module
