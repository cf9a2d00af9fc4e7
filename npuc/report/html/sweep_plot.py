"""Time against SRAM, a line for each target, as an SVG file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from npuc.report.html.axes import Axis, LogAxis
from npuc.report.html.rendering import render

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")


_BOTTOM, _TOP = 410, 50

_Data = Mapping[str, Any]


def plot(sweep: _Data, deadline_ms: float | None = None) -> str:
    lines = []
    for number, target in enumerate(sweep["targets"]):
        timed = [point for point in target["points"] if point["cycles"]]
        lines.append(
            target
            | {
                "colour": _COLOURS[number % len(_COLOURS)],
                "fits": any(point["fits"] for point in target["points"]),
                "points": timed,
                "front": _front(timed),
            }
        )
    points = [point for line in lines for point in line["points"]]
    time = _time_axis([point["milliseconds"] for point in points] or [1])
    return render(
        "sweep.svg",
        model=sweep["model"],
        lines=lines,
        sram=_sram_axis([point["sram_bytes"] for point in points] or [0]),
        time=time,
        any_hollow=any(len(line["front"]) < len(line["points"]) for line in lines),
        logarithmic=isinstance(time, LogAxis),
        deadline_ms=deadline_ms if deadline_ms and time.start < deadline_ms < time.limit else None,
    )


def _front(points: Sequence[_Data]) -> list[_Data]:
    """The points that are faster than every smaller one."""
    front: list[_Data] = []
    for point in sorted(points, key=lambda point: (point["sram_bytes"], point["cycles"])):
        if not front or point["cycles"] < front[-1]["cycles"]:
            front.append(point)
    return front


def _sram_axis(sizes: Sequence[int]) -> Axis:
    margin = max((max(sizes) - min(sizes)) / 12, max(sizes) / 50, 16)
    return Axis(max(sizes) + margin, origin=70, end=660, start=max(min(sizes) - margin, 0))


def _time_axis(times: Sequence[float]) -> Axis | LogAxis:
    """Accelerators differ so much that on a linear axis the fast ones would lie on each other."""
    if max(times) > 4 * min(times):
        return LogAxis(max(times) * 1.2, _BOTTOM, _TOP, start=min(times) / 1.2)
    return Axis(max(times) * 1.08, _BOTTOM, _TOP)
