"""Where the registers put the feature maps of a kernel operation."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from npuc_ethosu.arch.fields import BRICKS_BIT, IFM_SIZE_SHIFT, OFM_SIZE_SHIFT
from npuc_ethosu.arch.footprints import Axis, Span, spans_meet
from npuc_ethosu.arch.units import BRICK_DEPTH

Registers = Mapping[Any, int]
Extents = tuple[int, ...]  # height, width and depth

_STRIDES = "PRECISION", "STRIDE_Y", "STRIDE_X", "STRIDE_C"
_TILES = "REGION", "BASE0", "BASE1", "BASE2", "BASE3", "WIDTH0_M1", "HEIGHT0_M1", "HEIGHT1_M1"
_WINDOW = (
    *("KERNEL_STRIDE", "KERNEL_HEIGHT_M1", "KERNEL_WIDTH_M1", "IFM_UPSCALE", "IFM_DEPTH_M1"),
    *("IFM_PAD_TOP", "IFM_PAD_BOTTOM", "IFM_PAD_LEFT", "IFM_PAD_RIGHT"),
)


class Layout(NamedTuple):
    """Runs of channels, repeated along rows, then any bricks, then columns."""

    bricks: bool
    element_bytes: int
    run_bytes: int
    axes: tuple[Axis, ...]


class Operand(NamedTuple):
    """`tiles` has the values of the registers in `_TILES`."""

    layout: Layout
    tiles: tuple[int, ...]

    @property
    def wraps(self) -> bool:
        return self.tiles[-2] + 1 < self.layout.axes[0][0]

    def reshapes(self, written: Operand) -> bool:
        """Whether this reads some of those bytes, and takes them for other rows or pixels."""
        return not _agree(self.layout, written.layout) and _meet(self, written)

    def spans(self) -> list[Span]:
        region, *bases, last_column, last_left_row, last_right_row = self.tiles
        (height, stride_y), *bricks, (width, stride_x) = self.layout.axes
        left = min(last_column + 1, width)
        top_left, top_right = min(last_left_row + 1, height), min(last_right_row + 1, height)
        heights = top_left, top_right, height - top_left, height - top_right
        spans = []
        for base, rows, columns in zip(bases, heights, (left, width - left) * 2, strict=True):
            if rows and columns:
                steps = [(n - 1) * s for n, s in ((rows, stride_y), *bricks, (columns, stride_x))]
                start = base + sum(step for step in steps if step < 0)
                spans.append((region, start, start + sum(map(abs, steps)) + self.layout.run_bytes))
        return spans


@lru_cache(maxsize=1024)
def _meet(read: Operand, written: Operand) -> bool:
    return spans_meet(read.spans(), written.spans())


class OperandReader:
    """`codes` is a generation's command table."""

    def __init__(self, codes: type[IntEnum]) -> None:
        def getter(names: tuple[str, ...], prefix: str = "") -> itemgetter[Any]:
            return itemgetter(*(codes[prefix + name] for name in names))

        self._maps = {
            port: (getter(_STRIDES, f"{port}_"), getter(_TILES, f"{port}_"))
            for port in ("IFM", "IFM2", "OFM")
        }
        self._ofm = getter(("HEIGHT_M1", "WIDTH_M1", "DEPTH_M1"), "OFM_")
        self._window = getter(_WINDOW)

    def ofm_size(self, registers: Registers) -> Extents:
        last_row, last_column, last_channel = self._ofm(registers)
        return last_row + 1, last_column + 1, last_channel + 1

    def under_windows(self, ofm: Extents, sums_depth: bool, registers: Registers) -> Extents:
        """No register holds the size of the IFM."""
        bits, last_y, last_x, upscale, last_c, top, bottom, left, right = self._window(registers)
        stride_y, stride_x = 1 + (bits >> 1 & 1 | bits >> 8 & 2), 1 + (bits & 1 | bits >> 5 & 2)
        rows = (ofm[0] - 1) * stride_y + last_y + 1 - top - bottom
        columns = (ofm[1] - 1) * stride_x + last_x + 1 - left - right
        if upscale:
            rows, columns = (rows + 1) // 2, (columns + 1) // 2
        return rows, columns, last_c + 1 if sums_depth else ofm[2]

    def operand(
        self, port: str, size: Extents, registers: Registers, broadcast: int = 0
    ) -> Operand:
        """Of "IFM", "IFM2" or "OFM". `broadcast` has a bit for each axis of length 1."""
        strides, tiles = self._maps[port]
        if broadcast:
            size = tuple(1 if broadcast >> bit & 1 else length for bit, length in enumerate(size))
        return Operand(_layout(port == "OFM", size, strides(registers)), tiles(registers))


@lru_cache(maxsize=1024)
def _layout(is_output: bool, size: Extents, values: tuple[int, ...]) -> Layout:
    height, width, depth = size
    precision, *strides = values
    stride_y, stride_x, stride_c = (_signed(stride) for stride in strides)
    element_bytes = 1 << (precision >> (OFM_SIZE_SHIFT if is_output else IFM_SIZE_SHIFT) & 3)
    if not precision & BRICKS_BIT:
        axes = (height, stride_y), (width, stride_x)
        return Layout(False, element_bytes, depth * element_bytes, axes)
    brick_bytes, bricks = BRICK_DEPTH * element_bytes, (-(-depth // BRICK_DEPTH), stride_c)
    return Layout(
        True, element_bytes, brick_bytes, ((height, stride_y), bricks, (width, brick_bytes))
    )


def _signed(stride: int) -> int:
    """Whether it is the 40-bit value of a register or, in commands not yet packed, an integer."""
    return (stride + 2**39) % 2**40 - 2**39


@lru_cache(maxsize=1024)
def _agree(read: Layout, written: Layout) -> bool:
    """Whether both can be parts of one tensor, perhaps strided, or written transposed."""
    if (read.bricks, read.element_bytes) != (written.bricks, written.element_bytes):
        return False
    orders = [written] if written.bricks else [written, written._replace(axes=written.axes[::-1])]
    return any(_fits(read, each) and _fits(each, read) for each in orders)


def _fits(inner: Layout, outer: Layout) -> bool:
    """Whether each pixel and each row of `inner` lies within one step of `outer`."""
    extent = inner.run_bytes
    for (length, stride), (steps, pitch) in zip(inner.axes[::-1], outer.axes[::-1], strict=True):
        if steps > 1 and extent > abs(pitch):
            return False
        if min(steps, length) > 1 and stride % pitch and pitch % stride:
            return False
        extent += (length - 1) * abs(stride)
    return True
