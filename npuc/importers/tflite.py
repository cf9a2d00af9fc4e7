"""The importer of .tflite files, source or compiled."""

from __future__ import annotations

from npuc.backend import Importer, ModelFile
from npuc.ir import Module
from npuc.tflite.reader import is_tflite, read_model


def _read(file: ModelFile) -> Module:
    """Open dimensions stay open, for the pass bind-shapes."""
    return read_model(file.data, file.name)


IMPORTER = Importer("tflite", (".tflite",), _read, is_tflite)
