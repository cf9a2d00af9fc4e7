"""The report as one self-contained page."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from npuc.report.html.advice import Alternative
from npuc.report.html.page import page

if TYPE_CHECKING:
    from npuc.compilation import Compilation


def emit(compilation: Compilation, alternatives: Iterable[Alternative] = ()) -> dict[str, bytes]:
    return {f"{compilation.name}.html": page(compilation, list(alternatives)).encode()}
