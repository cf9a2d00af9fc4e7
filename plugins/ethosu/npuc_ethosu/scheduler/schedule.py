"""A finished schedule: everything about a region's commands but their addresses."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npuc_ethosu.arch import BlockConfig, EncodedWeights
from npuc_ethosu.ir.program import Kernel, Tensor
from npuc_ethosu.scheduler.homes import Homes
from npuc_ethosu.scheduler.storage import Storage


class Run(NamedTuple):
    """One command: some rows and channels of a kernel's output.

    Its weights are read from `buffer` or, if that is None, from where the constants are. If it
    has an `operand`, they are that constant input instead. The first `unloaded_bytes`, which are
    the scales or none, are left out of the buffer.
    """

    kernel: Kernel
    rows: range
    channels: range
    block_config: BlockConfig
    weights: EncodedWeights | None
    table_slot: int
    buffer: int | None = None
    operand: Tensor | None = None
    unloaded_bytes: int = 0


class Load(NamedTuple):
    """A DMA of bytes `start` to `end` of the table, or else the weights, of the run numbered.

    One that `yields` lets the last command but one finish first, as that needs the same memory.
    """

    run: int
    is_table: bool
    start: int
    end: int
    yields: bool = False


class Schedule(NamedTuple):
    """`loads[n]` are issued just before `runs[n]`. A constant tensor has no buffer."""

    runs: Sequence[Run]
    loads: Mapping[int, Sequence[Load]]
    places: Mapping[Tensor, tuple[Storage, int | None]]
    homes: Homes
