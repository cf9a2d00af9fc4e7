"""The report as one self-contained page."""

from __future__ import annotations

from typing import TYPE_CHECKING

from npuc.report.html.page import page

if TYPE_CHECKING:
    from npuc.compilation import Compilation


def emit(compilation: Compilation) -> dict[str, bytes]:
    return {f"{compilation.name}.html": page(compilation).encode()}
