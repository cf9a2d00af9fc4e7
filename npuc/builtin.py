"""What the host itself offers, through the same hooks as any plugin."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from npuc.backend import API_VERSION, Emitter, Pass
from npuc.hookspecs import hookimpl
from npuc.passes import BUILTIN

if TYPE_CHECKING:
    from npuc.compilation import Compilation

NPUC_API = API_VERSION


@hookimpl
def npuc_passes() -> Iterable[Pass]:
    return BUILTIN


@hookimpl
def npuc_emitters() -> Iterable[Emitter]:
    return [Emitter(name, partial(_emit, name)) for name in ("tflite", "c", "tflm", "html")]


def _emit(name: str, compilation: Compilation) -> Mapping[str, bytes]:
    files: Mapping[str, bytes] = import_module(f"npuc.emit.{name}").emit(compilation)
    return files
