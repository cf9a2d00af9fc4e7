"""The importer of .tosa files: the integer profile of TOSA 1.0 and 1.1."""

from __future__ import annotations

from npuc.backend import Importer, ModelFile
from npuc.ir import Module


def _read(file: ModelFile) -> Module:
    from npuc.importers.tosa.importing import import_model

    return import_model(file)


def is_tosa(data: bytes) -> bool:
    return data[4:8] == b"TOSA"


IMPORTER = Importer("tosa", (".tosa",), _read, is_tosa)
