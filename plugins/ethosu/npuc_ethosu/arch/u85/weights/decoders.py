"""The fast decoder's format, and how long either kind of decoder takes."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch.u85.block_config import WeightFormat
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.weights.order import padded_count, weight_order
from npuc_ethosu.arch.u85.work import Unit, Work
from npuc_ethosu.arch.units import round_up

_UNIT_BYTES = 32  # of the fast format: its header, and the multiple of its length
_RAW, _SMALL_PALETTE = 1, 2  # the header's first bits
_OFFSET_BIT, _PALETTE_BIT, _ENTRY_BITS = 104, 112, 9
_LEAST = -255
_COMPRESSED_BITS = 6  # about what the standard format spends on a weight that is not zero


def fast_bits(values: Array, sparse: bool) -> int | None:
    """The bits of each weight in the fast format, or None if their range is too wide for it."""
    return _index_bits(_distinct(values), sparse)


def fast_bytes(count: int, bits: int) -> int:
    return _UNIT_BYTES + round_up(count * bits // 8, _UNIT_BYTES)


def encode_fast(weights: Array, sparse: bool) -> bytes:
    """Weights in the hardware's order: bytes with an offset, or indices into a palette."""
    palette = _distinct(weights)
    bits = _index_bits(palette, sparse)
    assert bits is not None
    if bits == 8:
        offset = max(-128 - int(palette[0]), 0) + min(127 - int(palette[-1]), 0)
        header, body = _RAW | (offset & 0xFF) << _OFFSET_BIT, (weights + offset).astype(np.int8)
    else:
        header = _SMALL_PALETTE if bits == 2 else 0
        for number, value in enumerate(palette.tolist()):
            header |= (2 * abs(value) + (value < 0)) << _PALETTE_BIT + number * _ENTRY_BITS
        indices = np.searchsorted(palette, weights).reshape(-1, 8 // bits)
        body = (indices << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8)
    stream = header.to_bytes(_UNIT_BYTES, "little") + body.tobytes()
    return stream.ljust(fast_bytes(len(weights), bits), b"\0")


def _distinct(values: Array) -> Array:
    """In rising order, and with the zero that pads a stream."""
    counts = np.bincount(values.ravel() - _LEAST, minlength=1 - _LEAST)
    counts[-_LEAST] = 1
    distinct: Array = np.flatnonzero(counts) + _LEAST
    return distinct


def _index_bits(palette: Array, sparse: bool) -> int | None:
    if len(palette) <= 16 and not sparse:
        return 2 if len(palette) <= 4 else 4
    return 8 if palette[-1] - palette[0] < 256 else None


def decoding_cycles(
    work: Work, micro_depth: int, weight_format: WeightFormat, npu: Accelerator
) -> float:
    """For one pass over all of an operation's weights.

    A standard decoder yields 8 a cycle, rising to 32 as the zeros go from 50% to 90% of them. A
    command stream does not show the zeros, so their share is judged from the encoded size.
    """
    if work.weights is None or work.ifm is None:
        return 0.0
    size_bytes, window, outputs = work.weights[0], work.window, work.ofm.shape.depth
    is_depthwise = work.unit is Unit.DEPTHWISE
    inputs = 1 if is_depthwise else work.ifm.shape.depth
    order = weight_order(window, is_depthwise, work.element_bytes, micro_depth, weight_format, npu)
    count = padded_count(outputs, inputs, order)
    if weight_format.fast:
        has_palette = size_bytes < fast_bytes(count, 6)
        return count / (64 if has_palette else 32)
    nonzero = outputs * window.height * window.width * inputs / (2 if weight_format.sparse else 1)
    if size_bytes:
        nonzero = min(nonzero, 8 * size_bytes / _COMPRESSED_BITS)
    zeros = min(max(1 - nonzero / count, 0.5), 0.9)
    return count / (8 + (32 - 8) * (zeros - 0.5) / 0.4) / npu.streams
