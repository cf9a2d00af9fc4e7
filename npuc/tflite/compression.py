"""TFLite Micro's compressed constants: its DECODE operator, and the older metadata."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from npuc import limits
from npuc.ir.shapes import MalformedError, require
from npuc.ir.types import Array, TensorType
from npuc.tflite.faults import UnsupportedError
from npuc.tflite.flatbuffer import Source, Table

DECODE = "CUSTOM:TFLM_DECODE"
METADATA = "COMPRESSION_METADATA"

# DECODE's second operand starts with a header: the method, a version, and the method's own
# version and parameters. The method's tables follow.
_HEADER_BYTES = 16
_LOOK_UP, _HUFFMAN, _PRUNED = range(3)
_VERSION = 1
_SHORT = "has too little compressed data for its shape"


class LookUp(NamedTuple):
    """A tensor's buffer holds indices of `bits` bits into the values in `buffer`."""

    buffer: int
    bits: int


def look_ups(metadata: bytes) -> Iterator[tuple[tuple[int, int], LookUp]]:
    """The compressed tensors, by subgraph and position."""
    source = Source(metadata)
    root = Table(source, source.follow(0), "Compression")
    if (version := root.scalar("schema_version")) > _VERSION:
        raise UnsupportedError(f"its compression has version {version}, and npuc knows {_VERSION}")
    for index, subgraph in enumerate(root.tables("subgraphs", "Compressed", limits.SUBGRAPHS)):
        for entry in subgraph.tables("lut_tensors", "LutTensor", limits.TENSORS):
            look_up = LookUp(entry.scalar("value_buffer"), entry.scalar("index_bitwidth"))
            yield (index, entry.scalar("tensor")), look_up


def looked_up(
    indices: bytes, bits: int, values: bytes, type: TensorType, stride: int | None = None
) -> Array:
    """Each channel has a table of `stride` values. By default the tables fill `values`."""
    require(0 < bits < 8, f"is compressed to indices of {bits} bits")
    table, channels = _elements(values, type), _channels(type)
    if stride is None:
        stride = len(table) // channels.size
    fields = _bits(indices, type.elements * bits).reshape(-1, bits)
    places = (np.packbits(fields, axis=1) >> (8 - bits)).reshape(type.shape) + stride * channels
    require(places.max(initial=-1) < len(table), "is compressed, with an index past its table")
    return np.asarray(table[places])


def decoded(encoded: bytes, ancillary: bytes, type: TensorType) -> Array | None:
    """What DECODE gives; None for a method that only the application's own kernel knows."""
    require(len(ancillary) >= _HEADER_BYTES, _SHORT)
    method, version, _, _, method_version, parameters, stride = ancillary[:7]
    tables = ancillary[_HEADER_BYTES:]
    if not version == method_version == _VERSION:
        return None
    if method == _LOOK_UP:
        return looked_up(encoded, parameters & 7, tables, type, stride)
    if method == _PRUNED:
        return _unpruned(encoded, tables, type)
    return _huffman(encoded, tables, parameters, type) if method == _HUFFMAN else None


def _unpruned(mask: bytes, values: bytes, type: TensorType) -> Array:
    """One bit for each element says whether it is the next of `values`, or the zero point."""
    kept = _bits(mask, type.elements).astype(bool).reshape(type.shape)
    table, count = _elements(values, type), np.count_nonzero(kept)
    require(count <= len(table), _SHORT)
    result = np.zeros(type.shape, type.dtype.numpy)
    if type.quantization:
        result[...] = np.array(type.quantization.zero_points)[_channels(type)]
    result[kept] = table[:count]
    return result


def _huffman(encoded: bytes, tables: bytes, parameters: int, type: TensorType) -> Array:
    """A table entry is a flag, a count of four bits, and a value.

    With the flag, the value is a symbol that used `count` of the bits just read. Without it,
    the value leads from this entry to a further table, which `count + 1` more bits index.
    """
    width = 4 if parameters & 1 else 2
    entries = np.frombuffer(tables, f"<u{width}", len(tables) // width).tolist()
    value_bits = 8 * width - 5
    symbols, position = [], 0
    for _ in range(type.elements):
        entry_at, wanted = 0, (parameters >> 4) + 1
        while True:
            window = int.from_bytes(encoded[position // 8 : position // 8 + 3].ljust(3, b"\0"))
            entry_at += (window >> (24 - wanted - position % 8)) & ((1 << wanted) - 1)
            if entry_at >= len(entries) or position > 8 * len(encoded):
                raise MalformedError(_SHORT)
            head, value = divmod(entries[entry_at], 1 << value_bits)
            is_symbol, count = divmod(head, 16)
            if is_symbol:
                break
            position, entry_at, wanted = position + wanted, entry_at + value, count + 1
        position += min(count, wanted)
        symbols.append(value)
    return np.array(symbols, np.int64).astype(type.dtype.numpy).reshape(type.shape)


def _bits(data: bytes, count: int) -> Array:
    require(count <= 8 * len(data), _SHORT)
    return np.unpackbits(np.frombuffer(data, np.uint8), count=count)


def _elements(data: bytes, type: TensorType) -> Array:
    return np.frombuffer(data, type.dtype.numpy, len(data) // type.dtype.size_bytes)


def _channels(type: TensorType) -> Array:
    """The channel of each element, in a shape that broadcasts to the tensor's."""
    quantization = type.quantization
    if quantization is None or not quantization.per_channel:
        return np.zeros((), np.int64)
    later_axes = len(type.shape) - 1 - quantization.axis
    return np.arange(len(quantization.scales)).reshape(-1, *(1,) * later_axes)
