"""Where the registers put the feature maps of a kernel operation."""

from __future__ import annotations

from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from npuc_ethosu.arch.fields import BRICKS_BIT
from npuc_ethosu.arch.footprints import Axis, Span, spans_meet
from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.arch.u55.stream.fields import SCALAR_BIT, Registers
from npuc_ethosu.arch.units import BRICK_DEPTH
from npuc_ethosu.ir.program import Operation

_UNARY = {Operation.LRELU, Operation.ABS, Operation.CLZ}
_STRIDES = "PRECISION", "STRIDE_Y", "STRIDE_X", "STRIDE_C"
_TILES = "REGION", "BASE0", "BASE1", "BASE2", "BASE3", "WIDTH0_M1", "HEIGHT0_M1", "HEIGHT1_M1"
_READERS = {
    prefix: [itemgetter(*(Code[f"{prefix}_{f}"] for f in fields)) for fields in (_STRIDES, _TILES)]
    for prefix in ("IFM", "IFM2", "OFM")
}
_OFM_SIZE = itemgetter(Code.OFM_HEIGHT_M1, Code.OFM_WIDTH_M1, Code.OFM_DEPTH_M1)
_WINDOW = itemgetter(
    *(Code.KERNEL_STRIDE, Code.KERNEL_HEIGHT_M1, Code.KERNEL_WIDTH_M1, Code.IFM_UPSCALE),
    *(Code.IFM_PAD_TOP, Code.IFM_PAD_BOTTOM, Code.IFM_PAD_LEFT, Code.IFM_PAD_RIGHT),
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
        return not _agree(self.layout, written.layout) and spans_meet(
            self._spans(), written._spans()
        )

    def _spans(self) -> list[Span]:
        region, *bases, last_column, last_left_row, last_right_row = self.tiles
        (height, stride_y), *bricks, (width, stride_x) = self.layout.axes
        left = min(last_column + 1, width)
        top_left, top_right = min(last_left_row + 1, height), min(last_right_row + 1, height)
        heights = top_left, top_right, height - top_left, height - top_right
        spans = []
        for base, rows, columns in zip(bases, heights, (left, width - left) * 2, strict=True):
            steps = [(n - 1) * s for n, s in ((rows, stride_y), *bricks, (columns, stride_x))]
            if rows and columns:
                start = base + sum(step for step in steps if step < 0)
                spans.append((region, start, start + sum(map(abs, steps)) + self.layout.run_bytes))
        return spans


class Operands(NamedTuple):
    """`inputs` are those in memory, the IFM first."""

    inputs: list[Operand]
    output: Operand


def read_operands(operation: Operation, registers: Registers) -> Operands:
    last_row, last_column, last_channel = _OFM_SIZE(registers)
    size = height, width, depth = last_row + 1, last_column + 1, last_channel + 1
    if not operation.is_elementwise:
        height, width = _under_windows(height, width, _WINDOW(registers))
        depth = registers[Code.IFM_DEPTH_M1] + 1 if operation.sums_depth else depth
    inputs = [_operand("IFM", (height, width, depth), registers)]
    broadcast = registers[Code.IFM2_BROADCAST]
    if operation.is_elementwise and operation not in _UNARY and not broadcast & SCALAR_BIT:
        second = tuple(1 if broadcast >> bit & 1 else length for bit, length in enumerate(size))
        inputs.append(_operand("IFM2", second, registers))
    return Operands(inputs, _operand("OFM", size, registers))


def _under_windows(height: int, width: int, window: tuple[int, ...]) -> tuple[int, int]:
    bits, last_y, last_x, upscale, top, bottom, left, right = window
    stride_y, stride_x = 1 + (bits >> 1 & 1 | bits >> 8 & 2), 1 + (bits & 1 | bits >> 5 & 2)
    rows = (height - 1) * stride_y + last_y + 1 - top - bottom
    columns = (width - 1) * stride_x + last_x + 1 - left - right
    return ((rows + 1) // 2, (columns + 1) // 2) if upscale else (rows, columns)


def _operand(prefix: str, size: tuple[int, ...], registers: Registers) -> Operand:
    strides, tiles = _READERS[prefix]
    return Operand(_layout(prefix == "OFM", size, strides(registers)), tiles(registers))


@lru_cache(maxsize=1024)
def _layout(is_output: bool, size: tuple[int, ...], values: tuple[int, ...]) -> Layout:
    height, width, depth = size
    precision, *strides = values
    stride_y, stride_x, stride_c = (_signed(stride) for stride in strides)
    element_bytes = 1 << (precision >> (1 if is_output else 2) & 3)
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
        if steps > 1 and length > 1 and stride % pitch and pitch % stride:
            return False
        extent += (length - 1) * abs(stride)
    return True
