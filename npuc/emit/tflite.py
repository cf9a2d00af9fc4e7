"""The compiled model, as a file that TFLite Micro loads."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from npuc.compilation import Compilation


def emit(compilation: Compilation) -> dict[str, bytes]:
    return {f"{compilation.name}_npuc.tflite": compilation.tflite}
