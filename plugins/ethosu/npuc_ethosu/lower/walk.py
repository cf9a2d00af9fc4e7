"""Cuts elementwise work of any rank and size into the three axes that the hardware walks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from npuc_ethosu.lower.rules import KERNEL_COUNT, MAX_KERNELS
from npuc_ethosu.lower.strided import Axis, Strided, make_view, merge_axes
from npuc_ethosu.program import Size, View


def boxes(operands: Sequence[Strided], max_extent: int) -> Iterator[list[View]]:
    """A view of each operand for each kernel. The operands have one shape, and the output is first.

    An input that repeats along the depth gets a view of depth 1, for the hardware to broadcast.
    """
    loops, inner = _choose_axes(operands, max_extent)
    starts = [range(length) for length, _ in loops]
    starts += [range(0, length, max_extent) for length, _ in inner]
    count = math.prod(map(len, starts))
    KERNEL_COUNT.require(count <= MAX_KERNELS, count)
    axes = loops + inner
    (_, strides_y), (_, strides_x), (_, strides_c) = inner
    for corner in itertools.product(*starts):
        height, width, depth = (
            min(length - start, max_extent)
            for (length, _), start in zip(inner, corner[-3:], strict=True)
        )
        yield [
            make_view(
                operand,
                Size(height, width, depth if strides_c[index] else 1),
                operand.offset
                + sum(i * axis[1][index] for i, axis in zip(corner, axes, strict=True)),
                strides_y[index],
                strides_x[index],
            )
            for index, operand in enumerate(operands)
        ]


def _choose_axes(operands: Sequence[Strided], max_extent: int) -> tuple[list[Axis], list[Axis]]:
    """The axes to loop over, and the height, width and depth."""
    unit: Axis = (1, (1,) * len(operands))
    strides = zip(*(operand.strides for operand in operands), strict=True)
    given = [unit, unit, *zip(operands[0].shape, strides, strict=True)]

    # The model's own axes keep a kernel's rows in step with its neighbours', for striping.
    *outer, width, depth = (axis if axis[0] > 1 else unit for axis in given)
    axes = [*(merge_axes(outer) or [unit]), width, depth]
    if len(axes) == 3 and _can_be_depth(depth) and max(axes)[0] <= max_extent:
        return [], axes

    axes = [part for axis in merge_axes(given) for part in _factors(axis, max_extent)]
    depth = axes.pop() if axes and _can_be_depth(axes[-1]) else unit
    axes = [unit, unit, *axes]
    longest = sorted(sorted(range(len(axes)), key=lambda index: axes[index][0])[-2:])
    loops = [axis for index, axis in enumerate(axes) if index not in longest]
    return loops, [axes[longest[0]], axes[longest[1]], depth]


def _can_be_depth(axis: Axis) -> bool:
    """Channels lie side by side, and only one of two inputs can be broadcast."""
    output, *inputs = axis[1]
    return output == 1 and max(inputs) == 1


def _factors(axis: Axis, max_extent: int) -> list[Axis]:
    """An axis that is too long as two, if its length has a convenient divisor."""
    length, strides = axis
    least = -(-length // max_extent)
    if least > 1:
        for outer in range(least, least + MAX_KERNELS):
            if length % outer == 0:
                inner = length // outer
                return [(outer, tuple(stride * inner for stride in strides)), (inner, strides)]
    return [axis]
