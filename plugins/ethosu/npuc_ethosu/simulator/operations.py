"""The parts of a decoded operation that mean the same in every generation."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

from npuc_ethosu.simulator.maps import Lattice
from npuc_ethosu.simulator.sizes import ceil_div

SUB_KERNEL = 8  # the hardware takes a larger kernel in parts of this height and width


class Upscale(IntEnum):
    NONE = 0
    NEAREST = 1
    ZEROS = 2


class Axis(NamedTuple):
    """The window along rows or columns. `span` is the kernel's `size` after dilation."""

    span: int = 1
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0
    pad_after: int = 0

    @property
    def size(self) -> int:
        return (self.span - 1) // self.dilation + 1

    def reach(self, outputs: int) -> int:
        """How many inputs lie under `outputs` windows: after upscaling, before padding."""
        return (outputs - 1) * self.stride + self.span - self.pad_before - self.pad_after

    def buffered(self, outputs: int, upscale: Upscale) -> int:
        """How many inputs the NPU holds for a block of `outputs`: those of one sub-kernel."""
        inputs = (outputs - 1) * self.stride + min(self.span, SUB_KERNEL)
        return ceil_div(inputs + (upscale is Upscale.NEAREST), 2) if upscale else inputs


class Window(NamedTuple):
    rows: Axis = Axis()
    columns: Axis = Axis()
    upscale: Upscale = Upscale.NONE

    @property
    def padding(self) -> tuple[int, int, int, int]:
        """Top, left, bottom and right."""
        rows, columns = self.rows, self.columns
        return rows.pad_before, columns.pad_before, rows.pad_after, columns.pad_after


class Transfer(NamedTuple):
    word: int
    source: Lattice
    destination: Lattice
    name: str = "DMA"


class Control(NamedTuple):
    """A wait, the stop, or another action that moves no data."""

    word: int
    name: str
    value: int
