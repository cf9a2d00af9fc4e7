"""Which micro-blocks an operation may have, and which blocks fit the NPU's own memories."""

from __future__ import annotations

from npuc_ethosu.arch.u85.block_config import WeightFormat, slice_depth
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.work import Unit, Work
from npuc_ethosu.arch.units import BRICK_DEPTH, SUB_KERNEL, Extents, round_up

_WORD_BYTES = 16  # the IFM RAM holds a pixel in one, two, or a multiple of four of these
_ELEMENTWISE_ROWS = 4  # a block has no more elements than fill the output buffer this often

# The pixels in which the IFM RAM is allocated, for pixels of one word, two words and more. A
# micro-block that is four pixels in a row has its own.
_ALLOCATION_UNITS = {
    (128, False): ((1, 2), (1, 1), (1, 1)),
    (256, False): ((2, 2), (1, 2), (1, 1)),
    (256, True): ((1, 4), (1, 2), (1, 1)),
    (512, False): ((2, 2), (1, 2), (1, 1)),
    (512, True): ((1, 4), (1, 2), (1, 1)),
    (1024, False): ((2, 4), (2, 2), (1, 2)),
    (1024, True): ((2, 4), (1, 4), (1, 2)),
    (2048, False): ((4, 4), (2, 4), (2, 2)),
    (2048, True): ((4, 4), (2, 4), (1, 4)),
}


def legal_micro_blocks(unit: Unit, element_bytes: int, npu: Accelerator) -> list[Extents]:
    """The 128 and 256 also have one for 1x1 int16 convolutions, which gains nothing."""
    if unit is Unit.ELEMENTWISE or npu.macs == 512 or (unit is Unit.RESIZE and npu.macs < 512):
        return list(npu.micro_blocks)
    if npu.macs < 512:
        is_brick_deep = not unit.sums_depth and element_bytes == 1
    elif unit is Unit.CONV:
        return list(npu.micro_blocks)
    else:
        is_brick_deep = unit is not Unit.MATMUL
    return [each for each in npu.micro_blocks if (each.depth == BRICK_DEPTH) == is_brick_deep]


def has_wide_accumulators(unit: Unit, element_bytes: int) -> bool:
    """Whether blocks leave room for sums of 48 bits, which take 8 bytes."""
    return element_bytes == 2 and unit not in (Unit.POOL, Unit.REDUCE_SUM)


class Buffers:
    """The room that one operation's blocks need.

    With `overlapped` there is also room to fetch ahead, as Vela leaves it: a second block for a
    convolution, and a further row of micro-blocks for the rest.
    """

    def __init__(
        self,
        work: Work,
        micro_block: Extents,
        weight_format: WeightFormat,
        npu: Accelerator,
        overlapped: bool = True,
    ) -> None:
        self._work, self._micro, self._npu = work, micro_block, npu
        self._units = _ALLOCATION_UNITS[npu.macs, micro_block[:2] == (1, 4)]
        is_convolution = work.unit in (Unit.CONV, Unit.MATMUL)
        self._copies = 2 if overlapped and is_convolution else 1
        self._rows_ahead = overlapped and not is_convolution
        window = work.window
        self._span_y, self._span_x = min(window.span_y, SUB_KERNEL), min(window.span_x, SUB_KERNEL)
        self._slice = 0
        if work.unit.sums_depth:
            self._slice = slice_depth(work.element_bytes, micro_block.depth, weight_format, npu)
        self._accumulator_bytes = 8 if has_wide_accumulators(work.unit, work.element_bytes) else 4

    def ifm_rows(self, height: int) -> int:
        return (height - 1) * self._work.window.stride_y + self._span_y

    def ifm_columns(self, width: int) -> int:
        return (width - 1) * self._work.window.stride_x + self._span_x

    def ifm_depth(self, depth: int) -> int:
        return self._slice or depth

    def allocation_unit(self, depth: int) -> Extents:
        """For output blocks of `depth`."""
        element_bytes = self._work.element_bytes
        pixel_bytes = self.ifm_depth(depth) * element_bytes
        size = (pixel_bytes > _WORD_BYTES) + (pixel_bytes > 2 * _WORD_BYTES)
        words = 1 << size if self._npu.macs > 128 else min(1 << size, 2)
        return Extents(*self._units[size], words * _WORD_BYTES // element_bytes)

    def widest(self, height: int, depth: int) -> int:
        work, npu, stored_depth = self._work, self._npu, round_up(depth, BRICK_DEPTH)
        if not work.unit.uses_macs:
            row = npu.output_bytes // (work.element_bytes * stored_depth)
            rows = max(_ELEMENTWISE_ROWS, self._micro.height)
            return min(row, row * rows // height)
        column_bytes = self._copies * height * stored_depth * self._accumulator_bytes
        unit = self.allocation_unit(depth)
        rows = round_up(self.ifm_rows(height), unit.height)
        if self._rows_ahead:
            rows += round_up(self.ifm_rows(self._micro.height), unit.height)
        pixel_bytes = round_up(self.ifm_depth(depth), unit.depth) * work.element_bytes
        columns = npu.ifm_bytes // (self._copies * rows * pixel_bytes) // unit.width * unit.width
        by_input = (columns - self._span_x) // work.window.stride_x + 1
        return max(0, min(npu.accumulator_bytes // column_bytes, by_input))
