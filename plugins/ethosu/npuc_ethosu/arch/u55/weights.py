"""A convolution's weights and scales, as the streams that the NPU reads."""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch.compression import compress, compressed_bits
from npuc_ethosu.arch.interface import EncodedWeights
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.shram import slice_depth
from npuc_ethosu.arch.units import ALIGNMENT, SUB_KERNEL, round_up
from npuc_ethosu.ir.program import Kernel, Operation, Weights

_SCALE_BYTES = 10  # for each output channel
_GROUP = 8  # the input channels of a micro-block
_SAMPLE_WEIGHTS = 1 << 15  # enough to tell the size of any stream
_HEADER_BYTES = 20  # of a typical stream, with its palette
_USUAL_BLOCK_DEPTH = 32


def encode_weights(
    kernel: Kernel, first: int, last: int, config: U55BlockConfig, npu: Accelerator
) -> EncodedWeights:
    """The streams for output channels `first` up to but not including `last`."""
    assert kernel.weights is not None
    order = config.block.depth // npu.cores, config.part_kernel_first
    shares = [slice(first + core, last, npu.cores) for core in range(npu.cores)]
    streams = [_scale_stream(kernel.weights, channels) for channels in shares]
    for values in (kernel.weights.values[channels] for channels in shares):
        streams.append(compress(*_ordered(values, kernel, *order, npu)) if len(values) else b"")
    sizes = list(map(len, streams))
    extents = tuple(zip(accumulate(sizes, initial=0), sizes, strict=False))
    return EncodedWeights(b"".join(streams), extents[npu.cores :], extents[: npu.cores])


@lru_cache(maxsize=1024)
def scale_bytes(channels: int, npu: Accelerator) -> int:
    """The exact size of the scales of that many output channels."""
    counts = (len(range(core, channels, npu.cores)) for core in range(npu.cores))
    return sum(round_up(_SCALE_BYTES * count, ALIGNMENT) for count in counts)


def estimate_bytes(
    kernel: Kernel, first: int, last: int, part_kernel_first: bool, npu: Accelerator
) -> int:
    """About the size of the weights alone that `encode_weights` would give."""
    assert kernel.weights is not None
    values = kernel.weights.values[first:last]
    sample = values[:: 1 + values.size // _SAMPLE_WEIGHTS]
    if len(sample) < len(values):  # padding a sample to whole micro-blocks would count for too much
        sample = sample[: len(sample) // 8 * 8 or None]
    bits = compressed_bits(*_ordered(sample, kernel, _USUAL_BLOCK_DEPTH, part_kernel_first, npu))
    size_bytes = int(bits * _bulk(values) / _bulk(sample)) // 8
    return round_up(size_bytes + _HEADER_BYTES * npu.cores, ALIGNMENT)


def _bulk(values: Array) -> float:
    """A zero in a long run takes an eighth of a bit, and another weight some 60 times as much."""
    return np.count_nonzero(values) + values.size / 60


def _scale_stream(weights: Weights, channels: slice) -> bytes:
    """For each channel a 40-bit bias, a 32-bit multiplier and a shift."""
    fields = (weights.biases, 5), (weights.multipliers, 4), (weights.shifts, 1)
    columns = [
        values[channels].astype("<i8").view(np.uint8).reshape(-1, 8)[:, :size]
        for values, size in fields
    ]
    stream = np.hstack(columns).tobytes()
    return stream.ljust(round_up(len(stream), ALIGNMENT), b"\0")


def _ordered(
    values: Array, kernel: Kernel, block_depth: int, part_kernel_first: bool, npu: Accelerator
) -> tuple[Array, list[int]]:
    """One core's weights, [output, y, x, input], in the order that it uses them; and their cuts.

    Those lie around each short last slice whose padding is mixed among its weights.
    """
    micro_depth, element_bytes = npu.micro_block.depth, kernel.ifm.dtype.size_bytes
    if kernel.operation is Operation.DEPTHWISE:
        slice_size, group, area_multiple = 1, 1, 4
    elif part_kernel_first:
        slice_size, group = slice_depth(element_bytes, True), _GROUP
        area_multiple = 4 // element_bytes
    else:
        slice_size = group = slice_depth(element_bytes, False)
        area_multiple = 1
    window = kernel.window
    rows, columns = SUB_KERNEL // window.dilation_y, SUB_KERNEL // window.dilation_x
    sub_kernels = [
        (slice(y, y + rows), slice(x, x + columns))
        for y in range(0, window.height, rows)
        for x in range(0, window.width, columns)
    ]
    runs, lengths = [], []
    for outputs, blocks in _parts(len(values), block_depth):
        pieces = []
        for inputs, slices in _parts(values.shape[3], slice_size):
            parts = [
                _sub_kernel(
                    values[outputs, y, x, inputs], blocks, slices, micro_depth, group, area_multiple
                )
                for y, x in sub_kernels
            ]
            pieces.append(np.concatenate(parts, axis=2).reshape(blocks, -1))
        runs.append(np.concatenate(pieces, axis=1).ravel())
        if len(pieces) > 1 and values.shape[3] % _GROUP:
            lengths += [piece.shape[1] for piece in pieces] * blocks
    return np.concatenate(runs), list(accumulate(lengths[:-1]))


def _parts(length: int, size: int) -> list[tuple[slice, int]]:
    """The whole pieces of `size`, then the short one: each as its range and its count."""
    whole, rest = divmod(length, size)
    parts = [(slice(0, whole * size), whole), (slice(whole * size, length), int(rest > 0))]
    return [part for part in parts if part[1]]


def _sub_kernel(
    values: Array, blocks: int, slices: int, micro_depth: int, group: int, area_multiple: int
) -> Array:
    """Equal blocks and slices of one sub-kernel, padded and ordered, as [block, slice, rest].

    The window is walked once for each `group` of input channels.
    """
    outputs, height, width, inputs = values.shape
    outputs, area, inputs = outputs // blocks, height * width, inputs // slices
    layers, groups = -(-outputs // micro_depth), -(-inputs // group)
    padded_area, lanes = round_up(area, area_multiple), min(group, _GROUP)
    padded = np.zeros((blocks, layers * micro_depth, padded_area, slices, groups * group), np.int16)
    padded[:, :outputs, :area, :, :inputs] = values.reshape(blocks, outputs, area, slices, inputs)
    split = padded.reshape(
        blocks, layers, micro_depth, padded_area, slices, groups, group // lanes, lanes
    )
    return split.transpose(0, 4, 5, 1, 3, 6, 2, 7).reshape(blocks, slices, -1)
