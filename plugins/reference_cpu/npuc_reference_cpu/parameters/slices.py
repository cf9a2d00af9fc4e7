"""What a STRIDED_SLICE selects."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType

from npuc.ir import Op


def strided_index(
    op: Op, begin: Sequence[int], end: Sequence[int], strides: Sequence[int]
) -> tuple[slice, ...]:
    """A slice for each axis of the input. Axes that are added or dropped move no element."""
    attrs = op.attrs
    index: list[slice | EllipsisType] = []
    for position, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << position
        first = None if attrs.begin_mask & bit else start
        if attrs.ellipsis_mask & bit:
            index.append(...)
        elif attrs.new_axis_mask & bit:
            continue
        elif attrs.shrink_axis_mask & bit:
            first = first or 0
            index.append(slice(first, first + 1 or None))
        else:
            last = None if attrs.end_mask & bit else stop + (start if attrs.offset else 0)
            index.append(slice(first, last, step))
    slices = [part for part in index if isinstance(part, slice)]
    gap = index.index(...) if ... in index else len(index)
    return (*slices[:gap], *[slice(None)] * (len(op.input(0).shape) - len(slices)), *slices[gap:])
