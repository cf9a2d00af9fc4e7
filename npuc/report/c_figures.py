"""The report's figures for the generated C, where that has a schedule of its own."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from npuc.config.target import SRAM
from npuc.partition.streaming import row_bytes, row_count
from npuc.report.shortfall import overflows

if TYPE_CHECKING:
    from npuc.compilation import Compilation


def c_figures(compilation: Compilation) -> dict[str, Any]:
    """Those that the summary has too are under the same names."""
    c = compilation.in_one_arena
    figures: dict[str, Any] = {
        "arena_bytes": c.arena_bytes,
        "sram_bytes": c.sizes.get(SRAM, 0),
        "flash_bytes": len(c.tflite),
        "cycles": c.cycles,
        "milliseconds": c.cycles * 1000 / c.target.clock_hz,
        "memories": dict(c.sizes),
        "driver_calls": len(c.regions),
        "tflite_overflows": list(overflows(compilation)),
    }
    if listed := c.target.weight_memories:
        figures["weights"] = {each.memory: c.weight_bytes.get(each.memory, 0) for each in listed}
    if c.feed:
        first = c.module.main.params[0]
        figures["input"] = {
            "streamed": c.feed.obstacle is None,
            "reason": c.feed.obstacle,
            "rows": row_count(first),
            "row_bytes": row_bytes(first),
        }
    return figures
