"""A compiler from quantized TFLite, TOSA and ONNX models to microcontroller NPUs."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from npuc.errors import InputError, JobError, NpucError
from npuc.version import __version__ as __version__

if TYPE_CHECKING:
    from npuc.compilation import Compilation
    from npuc.driver.compiler import compile
    from npuc.evaluation import evaluate
    from npuc.importers import load
    from npuc.runtime import run
    from npuc.verification import verify

__all__ = [
    "Compilation",
    "InputError",
    "JobError",
    "NpucError",
    "compile",
    "evaluate",
    "load",
    "run",
    "verify",
]

# These load on first use, so that `npuc --help` does not wait for numpy.
_HOMES = {
    "Compilation": "npuc.compilation",
    "compile": "npuc.driver.compiler",
    "evaluate": "npuc.evaluation",
    "load": "npuc.importers",
    "run": "npuc.runtime",
    "verify": "npuc.verification",
}


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'npuc' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
