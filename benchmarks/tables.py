"""Tables, and their places in the manual."""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path


def table(header: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1) -> str:
    """The first `words` columns hold words, and the rest figures."""
    lines = [header, ["---"] * words + ["---:"] * (len(header) - words), *rows]
    cells = ("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
    return "\n".join(cells) + "\n"


def geometric_mean(ratios: Sequence[float]) -> float:
    return statistics.geometric_mean(ratios) if all(ratios) else 0.0


def judged(ratio: float, bound: float | None) -> str:
    """A figure is held to its bound as it is printed."""
    misses = bound is not None and round(ratio, 2) > bound
    return f"**{ratio:.2f}**" + (f", misses {bound:.2f}" if misses else "")


def rewrite(page: Path, blocks: Mapping[str, str]) -> None:
    """Replace what stands between `<!-- bench: NAME -->` and `<!-- end -->` with a block."""

    def replaced(match: re.Match[str]) -> str:
        name = match[1]
        return f"<!-- bench: {name} -->\n{blocks[name]}<!-- end -->" if name in blocks else match[0]

    text = page.read_text("utf-8")
    page.write_text(re.sub(r"(?s)<!-- bench: (.+?) -->\n.*?<!-- end -->", replaced, text), "utf-8")
