"""Surrounds a view with a border of one value."""

from __future__ import annotations

from collections.abc import Sequence

from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.strided import Strided


def split_border(
    whole: Strided, before: Sequence[int], inner_shape: Sequence[int]
) -> tuple[Strided, list[Strided]]:
    """The inside of a padded view, and the boxes around it."""
    border = []
    for axis, (start, count) in enumerate(zip(before, inner_shape, strict=True)):
        for first, end in (0, start), (start + count, whole.shape[axis]):
            if first < end:
                border.append(whole.cut(axis, first, end - first))
        whole = whole.cut(axis, start, count)
    return whole, border


def pad(b: Builder, source: Strided, target: Strided, before: Sequence[int], fill: int) -> None:
    inside, border = split_border(target, before, source.shape)
    b.copy(source, inside)
    b.fill(border, fill)
