"""One memory as a map of address against time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from npuc.report.html.axes import Axis
from npuc.wording import operator_number

_Data = Mapping[str, Any]

_CHARACTER_WIDTH, _LINE_HEIGHT = 6.2, 13
_MOST_SHAPES = 3000  # the largest buffers; the rest could not be seen


class Label(NamedTuple):
    text: str
    x: float
    y: float


class Shape(NamedTuple):
    """A buffer's outline as an SVG path. `peak_bytes` is how much of it is in use at the peak.

    `operator` is the one that owns it, if any does.
    """

    buffer: _Data
    operator: _Data | None
    path: str
    label: Label | None
    peak_bytes: int


class ArenaMap(NamedTuple):
    name: str
    memory: _Data
    time: Axis
    address: Axis
    shapes: list[Shape]
    at_peak: list[Shape]
    left_out: int


def arena_maps(plan: _Data, operators: Mapping[tuple[int, ...], _Data]) -> list[ArenaMap]:
    """A map for each memory that has buffers, from the `memory` part of the report.

    `operators` are by subgraph and position.
    """
    maps = []
    for name, memory in plan["memories"].items():
        buffers = [b for b in plan["buffers"] if b["memory"] == name and b["spans"]]
        if not buffers or not memory["planned_bytes"]:
            continue
        steps = max(end for buffer in buffers for _, end, _, _ in buffer["spans"])
        time = Axis(max(steps, plan["steps"]), origin=70, end=1140)
        address = Axis(_top_bytes(memory), origin=384, end=24)
        buffers.sort(key=lambda buffer: -buffer["size_bytes"])
        shapes = [_shape(buffer, operators, time, address, memory["peak"]) for buffer in buffers]
        at_peak = sorted((s for s in shapes if s.peak_bytes), key=lambda s: -s.peak_bytes)
        left_out = len(shapes[_MOST_SHAPES:])
        in_order = sorted(shapes[:_MOST_SHAPES], key=lambda s: min(s.buffer["spans"])[0])
        maps.append(ArenaMap(name, memory, time, address, in_order, at_peak, left_out))
    return maps


def _top_bytes(memory: _Data) -> int:
    """Up to the limit if that is near, so that the room left shows."""
    planned: int = memory["planned_bytes"]
    if memory["size_bytes"] is None:
        return planned
    free: int = memory["size_bytes"] - memory["used_bytes"]
    return planned + free if free <= planned / 2 else planned


def _shape(
    buffer: _Data,
    operators: Mapping[tuple[int, ...], _Data],
    time: Axis,
    address: Axis,
    peak: _Data,
) -> Shape:
    offset = buffer["offset"]
    boxes = [
        (time.at(start), time.at(end), address.at(offset + high), address.at(offset + low))
        for start, end, low, high in sorted(buffer["spans"])
    ]
    in_use = [
        (low, high) for start, end, low, high in buffer["spans"] if start <= peak["step"] < end
    ]
    runs = _runs(boxes)
    operator = operators.get(tuple(buffer["operator"] or ()))
    return Shape(
        buffer,
        operator,
        "".join(map(_outline, runs)),
        _label(
            _captions(buffer["name"], operator, buffer["role"]),
            [box for run in runs for box in _inscribed(run)],
        ),
        peak_bytes=max(high for _, high in in_use) - min(in_use)[0] if in_use else 0,
    )


def _captions(name: str, operator: _Data | None, role: str) -> list[str]:
    """Ways to label a buffer, the longest first. Converters' names are too long to say much."""
    if operator is None:
        return [name, *(f"…{name[-length:]}" for length in (30, 16, 8))]
    number = operator_number(operator)
    if role != "output":
        return [f"{number} {role}", number]
    short = f"{number} {operator['short_kind']}"
    return [f"{short}: {name}", short, number]


_Box = tuple[float, float, float, float]  # left, right, top, bottom


def _runs(boxes: Sequence[_Box]) -> list[list[_Box]]:
    """Boxes that follow each other without a pause, which read best as one shape."""
    runs: list[list[_Box]] = []
    for box in boxes:
        if not runs or runs[-1][-1][1] != box[0]:
            runs.append([box])
        elif runs[-1][-1][2:] == box[2:]:
            runs[-1][-1] = (runs[-1][-1][0], *box[1:])
        else:
            runs[-1].append(box)
    return runs


def _outline(run: Sequence[_Box]) -> str:
    along_top = "".join(f"V{top:.1f}H{right:.1f}" for _, right, top, _ in run)
    back_along_bottom = "".join(f"V{bottom:.1f}H{left:.1f}" for left, _, _, bottom in reversed(run))
    return f"M{run[0][0]:.1f} {run[0][3]:.1f}{along_top}{back_along_bottom}z"


def _inscribed(run: Sequence[_Box]) -> Iterator[_Box]:
    """Rectangles that lie inside a run, which may be a staircase, from a few starting points."""
    for first in range(0, len(run), len(run) // 8 + 1):
        left, _, top, bottom = run[first]
        for box in run[first:]:
            top, bottom = max(top, box[2]), min(bottom, box[3])
            yield left, box[1], top, bottom


def _label(captions: Sequence[str], boxes: Sequence[_Box]) -> Label | None:
    """The first caption for which there is room, in the largest box that holds it."""
    tall = [box for box in boxes if box[3] - box[2] >= _LINE_HEIGHT]
    for text in captions:
        if wide := [box for box in tall if box[1] - box[0] >= len(text) * _CHARACTER_WIDTH + 4]:
            left, right, top, bottom = max(wide, key=lambda b: (b[1] - b[0]) * (b[3] - b[2]))
            return Label(text, (left + right) / 2, (top + bottom) / 2 + 4)
    return None
