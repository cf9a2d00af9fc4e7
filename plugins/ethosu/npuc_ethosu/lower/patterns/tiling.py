"""Cuts elementwise work of any rank and size into kernels, which have three axes."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence

from npuc_ethosu.ir.program import Size, View
from npuc_ethosu.ir.views import Axis, make_view, merge_axes
from npuc_ethosu.lower.rules import KERNEL_COUNT, MAX_KERNELS
from npuc_ethosu.lower.strided import Strided

_SHORTEST_FACTOR = 64


def boxes(operands: Sequence[Strided], max_extent: int) -> Iterator[list[View]]:
    """A view of each operand for each kernel. The operands have one shape, and the output is first.

    An input that repeats along the depth gets a view of depth 1, for the hardware to broadcast.
    """
    loops, inner = _choose_axes(operands, max_extent)
    (_, strides_y), (_, strides_x), (_, strides_c) = inner
    for (height, width, depth), offsets in tiles(loops, inner, max_extent):
        yield [
            make_view(
                operand,
                Size(height, width, depth if strides_c[index] else 1),
                operand.offset + offsets[index],
                strides_y[index],
                strides_x[index],
            )
            for index, operand in enumerate(operands)
        ]


def pixel_boxes(source: Strided, target: Strided, max_extent: int) -> Iterator[tuple[View, View]]:
    """The input and output of each kernel that maps [..., planes, depth] to [..., channels].

    Several planes lie along the input's width, which leaves only the height for the other axes.
    """
    *outer, planes, depth = source.shape
    strides = zip(target.strides[:-1], source.strides[:-2], strict=True)
    given = [axis for axis in zip(outer, strides, strict=True) if axis[0] > 1]
    kept = 1 if planes > 1 else 2
    unit: Axis = (1, (1, 1))
    axes = [unit, unit, *(given if len(given) <= kept else merge_axes(given))]
    longest = sorted(sorted(range(len(axes)), key=lambda index: axes[index][0])[-kept:])
    loops = [axis for index, axis in enumerate(axes) if index not in longest]
    down, across = (
        axes[longest[0]],
        axes[longest[1]] if planes == 1 else (1, (1, source.strides[-2])),
    )
    for (height, width), (written, read) in tiles(loops, [down, across], max_extent):
        ifm_shape, ofm_shape = (
            Size(height, width * planes, depth),
            Size(height, width, target.shape[-1]),
        )
        yield (
            make_view(source, ifm_shape, source.offset + read, down[1][1], across[1][1]),
            make_view(target, ofm_shape, target.offset + written, down[1][0], across[1][0]),
        )


def tiles(
    loops: list[Axis], inner: list[Axis], max_extent: int
) -> Iterator[tuple[list[int], list[int]]]:
    """For each kernel, its lengths along the `inner` axes and its offset in each operand."""
    if not loops and max(lengths := [length for length, _ in inner]) <= max_extent:
        yield lengths, [0] * len(inner[0][1])
        return
    starts = [range(length) for length, _ in loops]
    starts += [range(0, length, max_extent) for length, _ in inner]
    count = math.prod(map(len, starts))
    KERNEL_COUNT.require(count <= MAX_KERNELS, count)
    strides = list(zip(*(each for _, each in loops + inner), strict=True))
    for corner in itertools.product(*starts):
        ends = zip(inner, corner[len(loops) :], strict=True)
        yield (
            [min(length - start, max_extent) for (length, _), start in ends],
            [sum(map(operator.mul, corner, each)) for each in strides],
        )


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
        for outer in range(least, min(least + MAX_KERNELS, length // _SHORTEST_FACTOR)):
            if length % outer == 0:
                inner = length // outer
                return [(outer, tuple(stride * inner for stride in strides)), (inner, strides)]
    return [axis]
