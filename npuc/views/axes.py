"""Linear axes with round ticks."""

from __future__ import annotations

import math
from typing import NamedTuple

_MOST_TICKS = 8


class Axis(NamedTuple):
    """Maps values from 0 to `limit` onto the pixels from `origin` to `end`."""

    limit: float
    origin: float
    end: float

    def at(self, value: float) -> float:
        return self.origin + (self.end - self.origin) * value / self.limit

    def ticks(self) -> list[tuple[float, str]]:
        """Positions and labels at multiples of 1, 2 or 5 times a power of ten."""
        power = 10.0 ** math.floor(math.log10(self.limit / _MOST_TICKS))
        step = next(m * power for m in (1, 2, 5, 10) if self.limit / (m * power) <= _MOST_TICKS)
        return [(self.at(value), f"{value:,g}") for value in self._multiples(step)]

    def byte_ticks(self) -> list[tuple[float, str]]:
        """Positions and labels at multiples of a power of two."""
        step = 2 ** max(0, math.ceil(math.log2(self.limit / _MOST_TICKS)))
        unit, name = (1024, "KiB") if step >= 256 else (1, "B")
        return [(self.at(value), f"{value / unit:,g} {name}") for value in self._multiples(step)]

    def _multiples(self, step: float) -> list[float]:
        return [index * step for index in range(int(self.limit / step) + 1)]
