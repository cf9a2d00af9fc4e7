"""Cuts the stages into segments: the quickest cut for each of many SRAM budgets at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc.ir import Array
from npuc_ethosu.scheduler.cascade.cost_table import Menu, Segment


class Frontier:
    """Dynamic programming over the last stage of a segment, for a ladder of budgets.

    `budgets` rises from the least that any cut meets. `cycles` is the best estimate at each.
    """

    def __init__(self, menu: Menu, most_bytes: int, rungs: int) -> None:
        self.menu = menu
        self._bytes = np.where(np.isinf(menu.cycles), np.inf, menu.map_bytes + menu.weight_bytes)
        least = self._least_bytes()
        ladder = np.linspace(0, 1, rungs) ** 1.5  # closer together where each byte counts most
        self.budgets: Array = np.maximum(
            most_bytes * min((least + 1) / (most_bytes + 1), 1) ** (1 - ladder), np.ceil(least)
        ).astype(int)
        self.cycles, self._picks = self._solve()

    def _least_bytes(self) -> float:
        by_length = self._bytes.min(axis=2)
        count, span = by_length.shape
        least = np.zeros(count + span)  # least[span + n - 1] is for the first n stages
        for last in range(count):
            least[span + last] = np.maximum(least[last : last + span][::-1], by_length[last]).min()
        return float(least[-1])

    def _solve(self) -> tuple[Array, Array]:
        count, _, ways = self._bytes.shape
        rungs = np.arange(len(self.budgets))
        best = np.zeros((count + 1, len(rungs)))
        picks = np.zeros((count, len(rungs)), int)
        for last in range(count):
            sizes = self._bytes[last].ravel()
            (open_,) = (sizes <= self.budgets[-1]).nonzero()
            totals = best[last - open_ // ways] + self.menu.cycles[last].ravel()[open_, None]
            totals[sizes[open_, None] > self.budgets] = np.inf
            if len(open_):
                chosen = totals.argmin(axis=0)
                best[last + 1], picks[last] = totals[chosen, rungs], open_[chosen]
            else:
                best[last + 1] = np.inf
        return best[-1], picks

    def segments(self, rung: int) -> Sequence[Segment]:
        found, last = [], len(self._picks) - 1
        while last >= 0:
            before, way = divmod(int(self._picks[last, rung]), self._bytes.shape[2])
            found.append(self.menu.segment(last, before, way))
            last -= before + 1
        return found[::-1]
