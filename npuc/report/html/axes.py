"""Axes with round ticks."""

from __future__ import annotations

import math
from typing import NamedTuple

_MOST_TICKS = 8


class Axis(NamedTuple):
    """Maps values from `start` to `limit` onto the pixels from `origin` to `end`."""

    limit: float
    origin: float
    end: float
    start: float = 0

    def at(self, value: float) -> float:
        return self.origin + (self.end - self.origin) * (value - self.start) / self._range

    def ticks(self) -> list[tuple[float, str]]:
        """Positions and labels at multiples of 1, 2 or 5 times a power of ten."""
        power = 10.0 ** math.floor(math.log10(self._range / _MOST_TICKS))
        step = next(m * power for m in (1, 2, 5, 10) if self._range / (m * power) <= _MOST_TICKS)
        return [(self.at(value), f"{value:,g}") for value in self._multiples(step)]

    def byte_ticks(self) -> list[tuple[float, str]]:
        """Positions and labels at multiples of a power of two."""
        step = 2 ** max(0, math.ceil(math.log2(self._range / _MOST_TICKS)))
        unit, name = (1024, "KiB") if step >= 256 else (1, "B")
        return [(self.at(value), f"{value / unit:,g} {name}") for value in self._multiples(step)]

    @property
    def _range(self) -> float:
        return self.limit - self.start

    def _multiples(self, step: float) -> list[float]:
        return [i * step for i in range(math.ceil(self.start / step), int(self.limit / step) + 1)]


class LogAxis(NamedTuple):
    """As `Axis`, but equal ratios take equal room. `start` is above 0."""

    limit: float
    origin: float
    end: float
    start: float

    def at(self, value: float) -> float:
        share = math.log(value / self.start, self.limit / self.start)
        return self.origin + (self.end - self.origin) * share

    def ticks(self) -> list[tuple[float, str]]:
        """Positions and labels at 1, 2 and 5 times each power of ten."""
        powers = range(math.floor(math.log10(self.start)), math.ceil(math.log10(self.limit)) + 1)
        values = (m * 10.0**power for power in powers for m in (1, 2, 5))
        return [(self.at(v), f"{v:,g}") for v in values if self.start <= v <= self.limit]
