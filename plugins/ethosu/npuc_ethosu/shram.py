"""How an operation divides the NPU's own memory between input blocks and accumulators."""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.hardware import BANK_BYTES, RESERVED_BANKS, SUB_KERNEL, Accelerator, round_up
from npuc_ethosu.program import Size, Upscale
from npuc_ethosu.shape import KernelShape


class Banks(NamedTuple):
    """The values of the registers IFM_IB_END, IFM2_IB_START and AB_START."""

    ifm_end: int
    ifm2_start: int
    accumulator_start: int


def slice_depth(element_bytes: int, part_kernel_first: bool) -> int:
    """The input channels that an operation which sums over depth takes at a time."""
    return 16 if part_kernel_first or element_bytes == 2 else 32


class Buffers:
    """The input and accumulator buffers of one operation, for any output block."""

    def __init__(self, shape: KernelShape, part_kernel_first: bool, npu: Accelerator) -> None:
        window, micro = shape.window, npu.micro_block
        self._element_bytes = element_bytes = shape.ifm_access.element_bytes
        self._upscale = window.upscale
        self._rows = window.stride_y, min(window.span_y, SUB_KERNEL), micro.height
        self._columns = window.stride_x, min(window.span_x, SUB_KERNEL), micro.width
        self._slice_depth = 0
        if shape.operation.sums_depth:
            depth = min(shape.ifm.depth, slice_depth(element_bytes, part_kernel_first))
            self._slice_depth = round_up(depth, 4 if element_bytes == 2 else 8)
        self._top = npu.top_bank(shape.activation == "table")
        self._ifm_granule = npu.ifm_granule * (2 if element_bytes == 4 else 1)
        self._is_elementwise = shape.operation.is_elementwise
        # A unary operation sets room aside for a second input as well, as it does under Vela.
        self._has_scalar = shape.operands == 2 and shape.ifm2_access is None
        self._accumulator_bytes = shape.accumulator_bytes
        self._accumulator_granule = (
            npu.accumulator_granule_40
            if self._accumulator_bytes == 5
            else npu.accumulator_granule_32
        )
        # With one row in and out, the micro-block's second row holds no accumulators.
        self._is_one_row = shape.ofm.height == 1 and window.height == 1 and micro.height == 2

    def ifm_rows(self, block_height: int) -> int:
        return self._ifm_length(block_height, *self._rows)

    def ifm_columns(self, block_width: int) -> int:
        return self._ifm_length(block_width, *self._columns)

    def ifm_depth(self, block_depth: int) -> int:
        return self._slice_depth or block_depth

    def banks(self, block: Size) -> Banks | None:
        """Where the buffers for `block` lie, or None if they do not fit."""
        height, width, depth = block
        pixel_bytes = round_up(self.ifm_depth(depth) * self._element_bytes, 8)
        ifm_bytes = self.ifm_rows(height) * self.ifm_columns(width) * pixel_bytes
        ifm_banks = _double_buffered_banks(ifm_bytes, self._ifm_granule)
        ifm_end = RESERVED_BANKS + ifm_banks
        if self._is_elementwise:
            fits = ifm_end + (0 if self._has_scalar else ifm_banks) <= self._top
            return Banks(self._top, ifm_end, self._top) if fits else None
        accumulators = (1 if self._is_one_row else height) * width * round_up(depth, 8)
        start = self._top - _double_buffered_banks(
            accumulators * self._accumulator_bytes, self._accumulator_granule
        )
        return Banks(ifm_end, ifm_end, start) if ifm_end <= start else None

    def _ifm_length(self, outputs: int, stride: int, span: int, multiple: int) -> int:
        length = (outputs - 1) * stride + span
        if self._upscale is not Upscale.NONE:
            length = (length + 1 + (self._upscale is Upscale.NEAREST)) // 2
        return round_up(length, multiple)


def _double_buffered_banks(size_bytes: int, granule: int) -> int:
    return round_up(2 * -(-size_bytes // BANK_BYTES), granule)
