"""The report as one self-contained page."""

from __future__ import annotations

from npuc.compilation import Compilation
from npuc.report.html.page import page


def emit(compilation: Compilation) -> dict[str, bytes]:
    return {f"{compilation.name}.html": page(compilation).encode()}
