"""The order in which the U85 takes a convolution's weights."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch.u85.block_config import WeightFormat, slice_depth
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.units import SUB_KERNEL, round_up
from npuc_ethosu.ir.program import Window

_TURN_CHANNELS = 4  # output channels go to the streams by turns, this many at a time
_EMPTY = -1  # in place of a tap


class Order(NamedTuple):
    """All that the order depends on, besides the block's depth.

    The window is walked once for each `walk_depth` input channels of a slice, and each tap takes
    those in runs of `run_depth`. Taps come in groups, and `filler` empty ones follow each group.
    """

    window: Window
    micro_depth: int
    streams: int
    slice_depth: int
    walk_depth: int
    run_depth: int
    group_taps: int = 1
    filler: int = 0


def weight_order(
    window: Window,
    is_depthwise: bool,
    element_bytes: int,
    micro_depth: int,
    weight_format: WeightFormat,
    npu: Accelerator,
) -> Order:
    window = window._replace(pad_top=0, pad_left=0)
    if is_depthwise:
        filler = 6 if npu.macs > 512 else 0 if npu.macs <= 256 and element_bytes == 1 else 2
        return Order(window, micro_depth, npu.streams, 1, 1, 1, 10, filler)
    depth = slice_depth(element_bytes, micro_depth, weight_format, npu)
    order = Order(window, micro_depth, npu.streams, depth, depth, 16 if weight_format.sparse else 8)
    if not weight_format.part_kernel_first:
        return order._replace(window=window._replace(stride_y=1, stride_x=1))
    if weight_format.sparse:
        return order._replace(group_taps=10)
    if element_bytes == 2:
        return order._replace(walk_depth=8, group_taps=10)
    return order._replace(group_taps=5)


def padded_count(outputs: int, inputs: int, order: Order) -> int:
    """How many weights all streams hold, those that do not exist included."""
    taps = sum(map(len, _sub_kernels(order)))
    return round_up(outputs, order.micro_depth) * taps * round_up(inputs, order.walk_depth)


def ordered(values: Array, block_depth: int, order: Order) -> Array:
    """`values`, which are [output, y, x, input], as [tap group, stream, the rest in order]."""
    outputs, height, width, inputs = values.shape
    layers, walks = -(-outputs // order.micro_depth), -(-inputs // order.walk_depth)
    shape = layers * order.micro_depth, height * width + 1, walks * order.walk_depth
    padded = np.zeros(shape, np.int16)
    padded[:outputs, :-1, :inputs] = values.reshape(outputs, height * width, inputs)
    parts = [_sub_kernel(padded[:, taps], order) for taps in _sub_kernels(order)]

    block_layers = -(-block_depth // order.micro_depth)
    slice_walks = order.slice_depth // order.walk_depth
    slices = [slice(first, first + slice_walks) for first in range(0, walks, slice_walks)]
    pieces = [
        part[walked, first : first + block_layers].reshape(-1, *part.shape[3:])
        for number, first in enumerate(range(0, layers, block_layers))
        for walked in slices[:: -1 if number % 2 else 1]
        for part in parts
    ]
    return np.concatenate(pieces)


def _sub_kernel(values: Array, order: Order) -> Array:
    """Padded [output, tap, input] as [walk, layer, tap group, stream, the rest in order]."""
    outputs, taps, inputs = values.shape
    streams, group = order.streams, order.group_taps + order.filler
    split = values.reshape(
        *(outputs // order.micro_depth, -1, streams, _TURN_CHANNELS),
        *(taps // group, group),
        *(inputs // order.walk_depth, order.walk_depth // order.run_depth, order.run_depth),
    )
    moved = split.transpose(6, 0, 4, 2, 5, 7, 1, 3, 8)
    return moved.reshape(*moved.shape[:4], -1)


@lru_cache(maxsize=256)
def _sub_kernels(order: Order) -> list[list[int]]:
    """The taps of each part of the window, as y * width + x. Columns of parts come first."""
    window = order.window
    rows, columns = SUB_KERNEL // window.dilation_y, SUB_KERNEL // window.dilation_x
    return [
        _grouped(
            _walk(
                range(y, min(y + rows, window.height)),
                range(x, min(x + columns, window.width)),
                window,
            ),
            order,
        )
        for x in range(0, window.width, columns)
        for y in range(0, window.height, rows)
    ]


def _walk(rows: range, columns: range, window: Window) -> list[int]:
    """Phase by phase of the stride, and within each, every second row from right to left."""
    return [
        y * window.width + x
        for phase_y in range(window.stride_y)
        for phase_x in range(window.stride_x)
        for number, y in enumerate(rows[phase_y :: window.stride_y])
        for x in columns[phase_x :: window.stride_x][:: -1 if number % 2 else 1]
    ]


def _grouped(taps: list[int], order: Order) -> list[int]:
    size = order.group_taps
    groups = (taps[first : first + size] for first in range(0, len(taps), size))
    return [
        tap for group in groups for tap in group + [_EMPTY] * (size + order.filler - len(group))
    ]
