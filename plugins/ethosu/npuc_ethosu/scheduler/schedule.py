"""A finished schedule: everything about a region's commands but their addresses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npuc.ir import SourceOp
from npuc_ethosu.program import Kernel, Tensor
from npuc_ethosu.scheduler.storage import Storage
from npuc_ethosu.stream.jobs import Blocking
from npuc_ethosu.weights import EncodedWeights


class Run(NamedTuple):
    """One command: some rows and channels of a kernel's output.

    Its weights are read from `buffer` or, if that is None, from where the constants are.
    """

    kernel: Kernel
    rows: range
    channels: range
    blocking: Blocking
    weights: EncodedWeights | None
    buffer: int | None = None


class Load(NamedTuple):
    """A DMA of bytes `start` to `end` of `data` to the same place in a buffer."""

    data: bytes
    start: int
    end: int
    buffer: int
    sources: tuple[SourceOp, ...]


class Schedule(NamedTuple):
    """`loads[n]` are issued just before `runs[n]`. A constant tensor has no buffer."""

    runs: Sequence[Run]
    loads: Mapping[int, Sequence[Load]]
    places: Mapping[Tensor, tuple[Storage, int | None]]
