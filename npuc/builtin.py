"""What the host itself offers, through an entry point and the same hooks as any plugin.

Each emitter is imported when it is used, to keep start-up short.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from npuc.backend import API_VERSION, Emitter, Importer, Pass
from npuc.hookspecs import hookimpl
from npuc.importers import onnx, tflite, tosa
from npuc.passes import BUILTIN

if TYPE_CHECKING:
    from npuc.compilation import Compilation

NPUC_API = API_VERSION


@hookimpl
def npuc_passes() -> Iterable[Pass]:
    return BUILTIN


@hookimpl
def npuc_importers() -> Iterable[Importer]:
    return [tflite.IMPORTER, tosa.IMPORTER, onnx.IMPORTER]


@hookimpl
def npuc_emitters() -> Iterable[Emitter]:
    return [
        Emitter("tflite", _tflite),
        Emitter("c", _c),
        Emitter("tflm", _tflm),
        Emitter("bringup", _bringup),
        Emitter("html", _html),
    ]


def _tflite(compilation: Compilation) -> Mapping[str, bytes]:
    from npuc.emit.tflite import emit

    return emit(compilation)


def _c(compilation: Compilation) -> Mapping[str, bytes]:
    from npuc.emit.c import emit

    return emit(compilation)


def _tflm(compilation: Compilation) -> Mapping[str, bytes]:
    from npuc.emit.tflm import emit

    return emit(compilation)


def _bringup(compilation: Compilation) -> Mapping[str, bytes]:
    from npuc.emit.c.bringup import emit

    return emit(compilation)


def _html(compilation: Compilation) -> Mapping[str, bytes]:
    from npuc.driver.alternatives import alternatives
    from npuc.report.html.emitter import emit

    return emit(compilation, alternatives(compilation))
