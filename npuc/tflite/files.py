"""Reads a model's file from the disk."""

from __future__ import annotations

import os
from pathlib import Path

from npuc import limits
from npuc.errors import InputError
from npuc.ir.graph import Module
from npuc.tflite.reader import check_file_size, read_model


def load(path: str | os.PathLike[str]) -> Module:
    """Read and check a .tflite file, source or compiled. The module is named after its stem."""
    path = Path(path)
    module = read_model(read_file(path), str(path))
    module.name = path.stem
    return module


def read_file(path: Path) -> bytes:
    """The bytes of a model in any format, which may not be over the limit on a model's size."""
    try:
        with path.open("rb") as file:
            check_file_size(os.fstat(file.fileno()).st_size, str(path))
            # A pipe has no size to tell, and may have no end.
            return file.read(None if path.is_file() else limits.MODEL_BYTES + 1)
    except IsADirectoryError:
        raise InputError(
            f"{path} is a directory: give a .tflite file, which TFLiteConverter makes from a "
            "SavedModel"
        ) from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
