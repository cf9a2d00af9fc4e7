"""Names for regions that are unique, and valid in C."""

from __future__ import annotations

import re
from collections import Counter


class RegionNames:
    """Gives `<module>_<backend>_<function>_<n>`.

    Names that differ only in what C cannot spell share a counter, so they stay distinct.
    """

    def __init__(self, module: str) -> None:
        word = _spell(module) or "model"
        self._module = f"model_{word}" if word[0].isdigit() else word
        self._counts: Counter[str] = Counter()

    def next(self, backend: str, function: str) -> str:
        stem = f"{self._module}_{_spell(backend) or 'backend'}_{_spell(function) or 'main'}"
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem] - 1}"


def _spell(name: str) -> str:
    """C reserves names that start with an underscore, and C++ those with two in a row."""
    return "_".join(re.findall(r"[A-Za-z0-9]+", name))
