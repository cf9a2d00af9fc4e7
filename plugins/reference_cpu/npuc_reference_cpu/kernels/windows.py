"""Sliding windows, a tap at a time. Nothing is padded: each tap covers only where it lands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from npuc_reference_cpu.parameters.windows import Axis


class Span(NamedTuple):
    """One tap along one axis: the windows in which it meets an element, and those elements."""

    tap: int
    windows: slice
    elements: slice


def spans(axis: Axis) -> Iterator[Span]:
    first_tap = max(-(((axis.windows - 1) * axis.stride - axis.padding) // axis.dilation), 0)
    last_tap = min((axis.elements - 1 + axis.padding) // axis.dilation, axis.taps - 1)
    for tap in range(first_tap, last_tap + 1):
        origin = tap * axis.dilation - axis.padding
        first = max(-(origin // axis.stride), 0)
        last = min((axis.elements - 1 - origin) // axis.stride, axis.windows - 1)
        if first <= last:
            start, stop = origin + first * axis.stride, origin + last * axis.stride + 1
            yield Span(tap, slice(first, last + 1), slice(start, stop, axis.stride))


def taps(rows: Axis, columns: Axis) -> Iterator[tuple[Span, Span]]:
    across = list(spans(columns))
    return ((row, column) for row in spans(rows) for column in across)
