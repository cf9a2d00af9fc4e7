"""The metadata entry that ties a compiled file to its source, so that `verify` can find a fault.

It is a version byte, then JSON under zlib. The JSON has `sources`, rows of subgraph, position and
channel list; `channels`, those lists, from 1 as 0 means all; `tensors`, for each tensor written in
the compiled file its row of `sources` or -1; and `probes`, rows of operator, observation, source,
offset and strides. Operators and tensors are counted through the file in order. A table is stored
as columns of differences, which repeat and so compress to almost nothing. An optional `checksum`
covers the constants and payloads, since no input need show that one of them has changed.
"""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from npuc.backend import Probe
from npuc.errors import InputError
from npuc.ir import Module, Op, SourceTensor, Value

if TYPE_CHECKING:
    from npuc.compilation import Region

KEY = "npuc"

_VERSION = b"\x01"
_MOST_BYTES = 64 << 20


class Provenance(NamedTuple):
    """The source tensor that a tensor of the compiled file equals, and each region's probes.

    The file is `intact` unless its constants or payloads differ from those that npuc wrote.
    """

    tensors: dict[Value, SourceTensor]
    probes: dict[Op, tuple[Probe, ...]]
    intact: bool


def encode(module: Module, regions: Iterable[Region]) -> bytes:
    rows: dict[SourceTensor, int] = {}
    tensors = [
        (rows.setdefault(value.source, len(rows)) if value.source else -1,)
        for value in _written(module)
    ]
    number = {op: index for index, op in enumerate(_operators(module))}
    probes = [
        (number[region.call], observation, rows.setdefault(tensor, len(rows)), *view)
        for region in regions
        for observation, tensor, *view in region.artifact.probes
    ]
    channels: dict[tuple[int, ...] | None, int] = {None: 0}
    sources = [
        (s.subgraph, s.position, channels.setdefault(s.channels, len(channels))) for s in rows
    ]
    document = {
        "sources": _columns(sources),
        "channels": [_differences(kept) for kept in channels if kept is not None],
        "tensors": _columns(tensors),
        "probes": _columns(probes),
        "checksum": _checksum(module),
    }
    return _VERSION + zlib.compress(json.dumps(document, separators=(",", ":")).encode(), 9)


def read(module: Module) -> Provenance | None:
    """What npuc stored in a compiled model; None if it was not this or an earlier npuc's work."""
    stored = dict(module.metadata).get(KEY, b"")
    if not stored.startswith(_VERSION):
        return None
    try:
        text = zlib.decompressobj().decompress(stored[len(_VERSION) :], _MOST_BYTES)
        return _decode(json.loads(text), module)
    except (zlib.error, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{module.name} is damaged: its {KEY} metadata cannot be read") from error


def _decode(document: Any, module: Module) -> Provenance:
    channels = [None, *(_sums(kept) for kept in document["channels"])]
    sources = [SourceTensor(s, p, channels[kept]) for s, p, kept in _rows(document["sources"])]
    written = zip(_written(module), _rows(document["tensors"]), strict=True)
    tensors = {value: sources[row] for value, (row,) in written if row >= 0}
    ops = _operators(module)
    probes: dict[Op, list[Probe]] = {}
    for op, observation, row, *view in _rows(document["probes"]):
        probes.setdefault(ops[op], []).append(Probe(observation, sources[row], *view))
    intact = "checksum" not in document or document["checksum"] == _checksum(module)
    return Provenance(tensors, {op: tuple(found) for op, found in probes.items()}, intact)


def _checksum(module: Module) -> int:
    operands = (value for op in _operators(module) for value in op.operands)
    arrays = (value.data for value in dict.fromkeys(operands))
    sums = [zlib.crc32(data.tobytes()) for data in arrays if data is not None and data.size]
    return zlib.crc32(struct.pack(f"<{len(sums)}I", *sums))


def _operators(module: Module) -> list[Op]:
    return [op for function in module.functions for op in function.ops]


def _written(module: Module) -> list[Value]:
    return [value for op in _operators(module) for value in op.outputs]


def _columns(rows: Iterable[Sequence[int]]) -> list[list[int]]:
    return [_differences(column) for column in zip(*rows, strict=True)]


def _rows(columns: Iterable[Iterable[int]]) -> Iterable[tuple[int, ...]]:
    return zip(*map(_sums, columns), strict=True)


def _differences(numbers: Iterable[int]) -> list[int]:
    return [int(after - before) for before, after in pairwise((0, *numbers))]


def _sums(differences: Iterable[int]) -> tuple[int, ...]:
    return tuple(accumulate(map(int.__index__, differences)))
