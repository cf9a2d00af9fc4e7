"""Checksums of memory, by which firmware sees the results inside a model."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from npuc.c import Write
from npuc.ir import Array, Module, Op, Value
from npuc.ir.operators import callees

# Of one check. A result that later operators have left in shreds is checked in its largest parts.
_MOST_SPANS = 24
# These give the same bits on every processor, though they handle floats.
_EXACT = ("CAST", "DEQUANTIZE", "QUANTIZE", "RESHAPE")


class Span(NamedTuple):
    """`times` runs of `size_bytes`, each `stride` bytes after the one before."""

    offset: int
    size_bytes: int
    times: int
    stride: int


class Check(NamedTuple):
    """The CRC-32 that some bytes of the "arena" or the "cache" should have."""

    memory: str
    spans: tuple[Span, ...]
    crc: int

    @classmethod
    def of(cls, memory: str, spans: tuple[Span, ...], memories: Mapping[str, Array]) -> Check:
        writes = (Write(memory, at, (times, size), (step, 1)) for at, size, times, step in spans)
        return cls(memory, spans, crc_of(written(write, memories[memory]) for write in writes))

    def holds(self, memories: Mapping[str, Array]) -> bool:
        return self == Check.of(self.memory, self.spans, memories)


def crc_of(arrays: Iterable[Array]) -> int:
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))


def written(write: Write, memory: Array) -> Array:
    """A view of the elements of `memory`, which has one for each byte, that `write` covers."""
    size = memory.itemsize
    strides = [stride * size for stride in write.strides]
    return np.ndarray(write.counts, memory.dtype, memory, write.offset * size, strides)


class Ledger:
    """Who last wrote each byte. Writers are numbered from 1, and 0 means a byte is not known."""

    def __init__(self, memories: Mapping[str, Array]) -> None:
        self._memories = memories
        self._writers = {name: np.zeros(len(data), np.int32) for name, data in memories.items()}
        self._touched: dict[str, tuple[int, int]] = {}

    def note(self, write: Write, writer: int) -> None:
        written(write, self._writers[write.memory])[...] = writer if write.is_defined else 0
        reaches = [(n - 1) * step for n, step in zip(write.counts, write.strides, strict=True)]
        low = write.offset + sum(reach for reach in reaches if reach < 0)
        high = write.offset + sum(reach for reach in reaches if reach > 0) + 1
        before = self._touched.get(write.memory, (low, high))
        self._touched[write.memory] = min(low, before[0]), max(high, before[1])

    def settle(self) -> list[tuple[int, Check]]:
        """For each writer, its bytes as they are now. The ledger is then empty."""
        checks = []
        for memory, (low, high) in self._touched.items():
            writers = self._writers[memory][low:high]
            starts = np.flatnonzero(np.r_[True, writers[1:] != writers[:-1]])
            sizes, owners = np.diff(starts, append=len(writers)), writers[starts]
            for writer in np.unique(owners[owners > 0]).tolist():
                spans = _spans(low + starts[owners == writer], sizes[owners == writer])
                checks.append((writer, Check.of(memory, spans, self._memories)))
            writers[...] = 0
        self._touched.clear()
        return checks


def _spans(starts: Array, sizes: Array) -> tuple[Span, ...]:
    """Runs of bytes, with equal ones at equal distances joined."""
    gaps = np.diff(starts, prepend=starts[0])
    firsts = np.flatnonzero(np.r_[True, (sizes[1:] != sizes[:-1]) | (gaps[1:] != gaps[:-1])])
    times = np.diff(firsts, append=len(starts))
    rows = np.stack([starts[firsts], sizes[firsts], times, gaps[firsts] * (times > 1)], axis=1)
    largest = np.argsort(-rows[:, 1] * times, kind="stable")[:_MOST_SPANS]
    return tuple(Span(*row) for row in rows[np.sort(largest)].tolist())


def inexact_operators(module: Module) -> set[Op]:
    """Those of the first function whose results depend on how a processor rounds floats."""

    def rounds(op: Op) -> bool:
        values = (*op.operands, *op.outputs)
        return op.kind not in _EXACT and any(value.dtype.numpy.kind == "f" for value in values)

    any_rounds = any(rounds(op) for function in module.functions for op in function.ops)
    found: set[Op] = set()
    values: set[Value] = set()
    for op in module.main.ops:
        reads_others = op.kind == "READ_VARIABLE" or bool(callees(op))
        if rounds(op) or (any_rounds and reads_others) or not values.isdisjoint(op.operands):
            found.add(op)
            values.update(op.outputs)
    return found
