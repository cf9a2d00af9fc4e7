"""Reads weight and scale streams back into arrays indexed by window position and channel."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.operations import SUB_KERNEL
from npuc_ethosu.simulator.sizes import ceil_div, round_up
from npuc_ethosu.simulator.u55.npu import Npu
from npuc_ethosu.simulator.u55.operations import Kernel
from npuc_ethosu.simulator.weights import (
    SCALE_BYTES,
    Scales,
    Weights,
    check_enough,
    check_padding,
    decompress,
    scale_records,
    slices,
    unpack_scales,
    with_gain,
)

_IFM_GROUP = 8


class Order(NamedTuple):
    """All that decides where a weight lies in a core's stream."""

    shape: tuple[int, int, int, int]  # rows, columns, input channels, output channels
    sub_kernel: tuple[int, int]
    block_depth: int
    micro_depth: int
    slice_depth: int
    ifm_group: int
    position_multiple: int
    positions_before_depth: bool


def weight_order(op: Kernel, npu: Npu) -> Order:
    rows, columns, _ = op.window
    depthwise = op.name == "DEPTHWISE"
    position_multiple = 4 if depthwise else 1
    if op.part_kernel_first:
        position_multiple = 4 // op.ifm.element.size_bytes
    return Order(
        shape=(rows.size, columns.size, 1 if depthwise else op.ifm.size.depth, op.ofm.size.depth),
        sub_kernel=(SUB_KERNEL // rows.dilation, SUB_KERNEL // columns.dilation),
        block_depth=op.block.depth // npu.cores,
        micro_depth=npu.micro_block.depth,
        slice_depth=op.slice_depth,
        ifm_group=1 if depthwise else _IFM_GROUP,
        position_multiple=position_multiple,
        positions_before_depth=depthwise or op.part_kernel_first,
    )


@lru_cache(maxsize=4096)
def read_weights(streams: tuple[bytes, ...], order: Order) -> Weights:
    """The weights of all cores, which take the output channels in turn."""
    decoded = [decompress(stream) for stream in streams]
    check_enough(sum(stream.size for stream in decoded), order.shape)
    values = np.empty(order.shape, np.int16)
    for core, stream in enumerate(decoded):
        _scatter(stream, order, values[..., core :: len(streams)])
    return with_gain(values)


def _scatter(stream: NDArray[np.int16], order: Order, weights: NDArray[np.int16]) -> None:
    position = 0
    for part in _parts(order, weights):
        rows, columns, inputs, outputs = part.shape
        positions = round_up(rows * columns, order.position_multiple)
        output_groups = ceil_div(outputs, order.micro_depth)
        if order.positions_before_depth:
            outer, axes = (
                (ceil_div(inputs, order.ifm_group), output_groups, positions),
                (2, 0, 4, 1, 3),
            )
        else:
            outer, axes = (
                (output_groups, positions, order.slice_depth // _IFM_GROUP),
                (1, 2, 4, 0, 3),
            )
        shape = (*outer, order.micro_depth, order.ifm_group)
        chunk = stream[position : position + prod(shape)]
        position += prod(shape)
        if position > stream.size:
            raise CommandError(f"the weight stream has {stream.size} weights, which is too few")
        by_position = chunk.reshape(shape).transpose(axes)
        padded = by_position.reshape(positions, -1, output_groups * order.micro_depth)
        part[...] = padded[: rows * columns, :inputs, :outputs].reshape(part.shape)
    if position < stream.size:
        raise CommandError(f"the weight stream has {stream.size} weights, not {position}")
    check_padding(stream, weights)


def _parts(order: Order, weights: NDArray[np.int16]) -> Iterator[NDArray[np.int16]]:
    """Views of `weights`, one for each depth block, input slice and sub-kernel, in stream order."""
    rows, columns, inputs, outputs = weights.shape
    for block, depth, y, x in product(
        slices(outputs, order.block_depth),
        slices(inputs, order.slice_depth),
        slices(rows, order.sub_kernel[0]),
        slices(columns, order.sub_kernel[1]),
    ):
        yield weights[y, x, depth, block]


@lru_cache(maxsize=4096)
def read_scales(streams: tuple[bytes, ...], channels: int) -> Scales:
    """Each channel has a 40-bit bias, a 32-bit multiplier and a 6-bit shift."""
    records = np.empty((channels, SCALE_BYTES), np.int64)
    for core, stream in enumerate(streams):
        own = records[core :: len(streams)]
        own[...] = scale_records(stream, len(own))
    return unpack_scales(records, bias_bytes=5, multiplier_bytes=4)
