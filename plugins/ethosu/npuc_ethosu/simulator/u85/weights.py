"""Reads weight and scale streams back into arrays indexed by window position and channel."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.operations import SUB_KERNEL
from npuc_ethosu.simulator.sizes import ceil_div, round_up
from npuc_ethosu.simulator.u85.fast_decoder import decode_fast, fast_capacity
from npuc_ethosu.simulator.u85.npu import Npu
from npuc_ethosu.simulator.u85.operations import Kernel, WeightStreams
from npuc_ethosu.simulator.weights import (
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

_INTERLEAVE = 4  # the streams take the output channels by turns, this many each

Stream = NDArray[np.int16]


class Order(NamedTuple):
    """All that decides where a weight lies in the streams.

    A slice of input channels is taken in passes over the taps, and a pass in runs of channels.
    Taps come in groups, each followed by `filler` empty ones.
    """

    shape: tuple[int, int, int, int]  # rows, columns, input channels, output channels
    sub_kernel: tuple[int, int]
    phases: tuple[int, int]
    block_depth: int
    micro_depth: int
    slice_depth: int
    pass_depth: int
    run_depth: int
    tap_group: int
    filler: int
    streams: int
    fast: bool
    sparse: bool


class _Part(NamedTuple):
    """One depth block, input slice and sub-kernel, and the nested loops of its share of a stream.

    Those are passes, micro-blocks, taps, runs, turns of the stream, channels of a turn, and a run.
    """

    place: tuple[slice, slice, slice, slice]
    loops: tuple[int, ...]


def weight_order(op: Kernel, weights: WeightStreams, npu: Npu) -> Order:
    (rows, columns, _), ifm = op.window, op.first_map
    is_wide, phases = ifm.element.size_bytes == 2, (rows.stride, columns.stride)
    inputs, slice_depth, pass_depth = ifm.size.depth, op.slice_depth, op.slice_depth
    run_depth, tap_group, filler = 16 if weights.sparse else 8, 10, 0
    if op.name == "DEPTHWISE":
        inputs = slice_depth = pass_depth = run_depth = 1
        filler = npu.depthwise_filler[is_wide]
    elif not weights.part_kernel_first:
        phases, tap_group = (1, 1), 1
    elif not weights.sparse:
        pass_depth, tap_group = (8, 10) if is_wide else (16, 5)
    return Order(
        shape=(rows.size, columns.size, inputs, op.size.depth),
        sub_kernel=(SUB_KERNEL // rows.dilation, SUB_KERNEL // columns.dilation),
        phases=phases,
        block_depth=op.block.depth,
        micro_depth=op.micro_block.size.depth,
        slice_depth=slice_depth,
        pass_depth=pass_depth,
        run_depth=run_depth,
        tap_group=tap_group,
        filler=filler,
        streams=npu.weight_streams,
        fast=weights.fast,
        sparse=weights.sparse,
    )


@lru_cache(maxsize=4096)
def read_weights(encoded: tuple[bytes, ...], order: Order) -> Weights:
    decoded = [] if order.fast else [decompress(stream) for stream in encoded]
    check_enough(fast_capacity(encoded[0]) if order.fast else sum(map(len, decoded)), order.shape)
    parts = list(_parts(order))
    count = sum(prod(part.loops) for part in parts)
    for stream in decoded:
        if stream.size != count:
            raise CommandError(f"a weight stream has {stream.size} weights, not {count}")
    streams = _split_fast(encoded[0], order, count) if order.fast else np.stack(decoded)
    values, position = np.empty(order.shape, np.int16), 0
    for place, loops in parts:
        chunk = streams[:, position : position + prod(loops)]
        _scatter(chunk.reshape(-1, *loops), order, values[place])
        position += prod(loops)
    check_padding(streams, values)
    if order.sparse:
        _check_sparse(streams)
    return with_gain(values)


def _split_fast(encoded: bytes, order: Order, count: int) -> Stream:
    """The fast decoder's one stream has the others by turns, a group of taps each."""
    turn = order.tap_group * order.pass_depth * order.micro_depth // order.streams
    merged = decode_fast(encoded, count * order.streams, must_be_raw=order.sparse)
    return merged.reshape(-1, order.streams, turn).transpose(1, 0, 2).reshape(order.streams, -1)


def _parts(order: Order) -> Iterator[_Part]:
    rows, columns, inputs, outputs = order.shape
    turns = order.micro_depth // (_INTERLEAVE * order.streams)
    inner = order.pass_depth // order.run_depth, turns, _INTERLEAVE, order.run_depth
    for number, block in enumerate(slices(outputs, order.block_depth)):
        for depth, x, y in product(
            slices(inputs, order.slice_depth)[:: -1 if number % 2 else 1],
            slices(columns, order.sub_kernel[1]),
            slices(rows, order.sub_kernel[0]),
        ):
            groups = ceil_div(_length(y) * _length(x), order.tap_group)
            outer = (
                ceil_div(_length(depth), order.pass_depth),
                ceil_div(_length(block), order.micro_depth),
                groups * (order.tap_group + order.filler),
            )
            yield _Part((y, x, depth, block), outer + inner)


def _length(part: slice) -> int:
    return int(part.stop - part.start)


def _scatter(chunk: Stream, order: Order, weights: Stream) -> None:
    """`chunk` has an axis for the streams, and then the loops of a part."""
    rows, columns, inputs, outputs = weights.shape
    _, passes, _, taps, *_ = chunk.shape
    by_tap = chunk.transpose(3, 1, 4, 7, 2, 5, 0, 6).reshape(taps, passes * order.pass_depth, -1)
    ranks = _tap_ranks(rows, columns, order.phases)
    weights[...] = by_tap[ranks + ranks // order.tap_group * order.filler, :inputs, :outputs]


@cache
def _tap_ranks(rows: int, columns: int, phases: tuple[int, int]) -> NDArray[np.intp]:
    """When each tap of a sub-kernel comes: by stride phase, and in rows that snake."""
    ranks, count = np.empty((rows, columns), np.intp), 0
    for y, x in np.ndindex(phases):
        phase = ranks[y :: phases[0], x :: phases[1]]
        phase[...] = np.arange(count, count + phase.size).reshape(phase.shape)
        phase[1::2] = phase[1::2, ::-1]
        count += phase.size
    return ranks


def _check_sparse(streams: Stream) -> None:
    if np.count_nonzero(streams.reshape(-1, 4), axis=1).max() > 2:
        raise CommandError("the weights are not 2:4 sparse, as WEIGHT_FORMAT says")
    if np.abs(streams).max() > 127:
        raise CommandError("a 2:4 sparse weight is outside -127 to 127")


@lru_cache(maxsize=4096)
def read_scales(stream: bytes, channels: int, micro_depth: int, accumulator_bits: int) -> Scales:
    """Bias and multiplier have 32 and 31 bits or, with 48-bit accumulators, 48 and 15."""
    records = scale_records(stream, round_up(channels, max(16, micro_depth)))[:channels]
    bias_bytes = accumulator_bits // 8
    scales = unpack_scales(records, bias_bytes, multiplier_bytes=8 - bias_bytes)
    if scales.multipliers.max() >> 63 - accumulator_bits:
        raise CommandError(f"the scale stream has a multiplier above {63 - accumulator_bits} bits")
    return scales
