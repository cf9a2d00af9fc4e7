"""Time against SRAM, a line for each target, as an SVG file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from npuc.views.axes import Axis
from npuc.views.rendering import render

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")


def plot(sweep: Mapping[str, Any], deadline_ms: float | None = None) -> str:
    lines = []
    for number, target in enumerate(sweep["targets"]):
        fitting = [point for point in target["points"] if point["fits"]]
        lines.append(
            target
            | {
                "colour": _COLOURS[number % len(_COLOURS)],
                "points": sorted(fitting, key=lambda point: point["sram_bytes"]),
            }
        )
    points = [point for line in lines for point in line["points"]]
    widest = max((point["sram_bytes"] for point in points), default=0) or 1024
    slowest = max((point["milliseconds"] for point in points), default=0) or 1
    time = Axis(slowest * 1.08, origin=410, end=50)
    return render(
        "sweep.svg",
        model=sweep["model"],
        lines=lines,
        sram=Axis(widest * 1.05, origin=70, end=660),
        time=time,
        deadline_ms=deadline_ms if deadline_ms and deadline_ms < time.limit else None,
    )
