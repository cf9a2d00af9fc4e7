"""How an operation divides the NPU's own memory between input blocks and accumulators."""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.arch.u55.hardware import BANK_BYTES, RESERVED_BANKS, Accelerator
from npuc_ethosu.arch.units import SUB_KERNEL, round_up
from npuc_ethosu.ir.program import Operation, Size, Upscale
from npuc_ethosu.ir.shape import KernelShape

_HALF_BANK = BANK_BYTES // 2


class Banks(NamedTuple):
    """The values of the registers IFM_IB_END, IFM2_IB_START and AB_START."""

    ifm_end: int
    ifm2_start: int
    accumulator_start: int


def slice_depth(element_bytes: int, part_kernel_first: bool) -> int:
    """The input channels that an operation which sums over depth takes at a time."""
    return 16 if part_kernel_first or element_bytes == 2 else 32


def has_wide_accumulators(operation: Operation, ifm_element_bytes: int) -> bool:
    """Sums of 16-bit products need 40 bits. Pools do with 32, and so must sums of int32."""
    return ifm_element_bytes == 2 and operation not in (Operation.MAX_POOL, Operation.AVERAGE_POOL)


class _Axis(NamedTuple):
    """The input rows or columns that a block needs: (outputs * stride + offset) // upscaling."""

    stride: int
    offset: int
    upscaling: int
    multiple: int

    @staticmethod
    def of(stride: int, span: int, upscale: Upscale, multiple: int) -> _Axis:
        offset = min(span, SUB_KERNEL) - stride
        if upscale is Upscale.NONE:
            return _Axis(stride, offset, 1, multiple)
        return _Axis(stride, offset + 1 + (upscale is Upscale.NEAREST), 2, multiple)

    def inputs(self, outputs: int) -> int:
        stride, offset, upscaling, multiple = self
        return -((outputs * stride + offset) // upscaling // -multiple) * multiple

    def most_outputs(self, inputs: int) -> int:
        stride, offset, upscaling, multiple = self
        return ((inputs // multiple * multiple + 1) * upscaling - 1 - offset) // stride


class Buffers:
    """The input and accumulator buffers of one operation, for any output block.

    Each buffer holds two blocks, so that one is filled while the other is used.
    """

    def __init__(self, shape: KernelShape, part_kernel_first: bool, npu: Accelerator) -> None:
        window, micro = shape.window, npu.micro_block
        self._columns = _Axis.of(window.stride_x, window.span_x, window.upscale, micro.width)
        self.ifm_columns = self._columns.inputs
        self.ifm_rows = _Axis.of(
            window.stride_y, window.span_y, window.upscale, micro.height
        ).inputs
        self._element_bytes = element_bytes = shape.ifm_access.element_bytes
        self._slice_depth = 0
        if shape.operation.sums_depth:
            depth = min(shape.ifm.depth, slice_depth(element_bytes, part_kernel_first))
            self._slice_depth = round_up(depth, 4 if element_bytes == 2 else 8)
        self._top = npu.top_bank(shape.activation == "table")
        self._ifm_granule = npu.ifm_granule * (2 if element_bytes == 4 else 1)
        # A unary operation sets room aside for a second input as well, as it does under Vela.
        self._has_scalar = shape.operands == 2 and shape.ifm2_access is None
        is_wide = has_wide_accumulators(shape.operation, element_bytes)
        self._sum_bytes = 0 if shape.operation.is_elementwise else 5 if is_wide else 4
        self._sum_granule = npu.accumulator_granule_40 if is_wide else npu.accumulator_granule_32
        # With one row in and out, the micro-block's second row holds no accumulators.
        self._is_one_row = shape.ofm.height == 1 and window.height == 1 and micro.height == 2

    def ifm_depth(self, block_depth: int) -> int:
        return self._slice_depth or block_depth

    def banks(self, block: Size) -> Banks | None:
        """Where the buffers for `block` lie, or None if they do not fit."""
        height, width, depth = block
        ifm_bytes = self._ifm_column_bytes(height, depth) * self.ifm_columns(width)
        ifm_banks = _banks(ifm_bytes, self._ifm_granule)
        ifm_end = RESERVED_BANKS + ifm_banks
        if not self._sum_bytes:
            fits = ifm_end + (0 if self._has_scalar else ifm_banks) <= self._top
            return Banks(self._top, ifm_end, self._top) if fits else None
        start = self._top - _banks(self._sum_column_bytes(height, depth) * width, self._sum_granule)
        return Banks(ifm_end, ifm_end, start) if ifm_end <= start else None

    def widest(self, height: int, depth: int) -> int:
        """The greatest width with which a block fits; below 1 if there is none."""
        free, ifm_bytes = self._top - RESERVED_BANKS, self._ifm_column_bytes(height, depth)
        if not self._sum_bytes:
            return self._fed_columns(free if self._has_scalar else free // 2, ifm_bytes)
        widest, sum_bytes = 0, self._sum_column_bytes(height, depth)
        for banks in range(self._sum_granule, free, self._sum_granule):
            summed, fed = (
                banks * _HALF_BANK // sum_bytes,
                self._fed_columns(free - banks, ifm_bytes),
            )
            if fed <= summed:
                return max(widest, fed)
            widest = summed
        return widest

    def _fed_columns(self, banks: int, column_bytes: int) -> int:
        room = banks // self._ifm_granule * self._ifm_granule * _HALF_BANK
        return self._columns.most_outputs(room // column_bytes)

    def _ifm_column_bytes(self, height: int, depth: int) -> int:
        return self.ifm_rows(height) * round_up(self.ifm_depth(depth) * self._element_bytes, 8)

    def _sum_column_bytes(self, height: int, depth: int) -> int:
        return (1 if self._is_one_row else height) * round_up(depth, 8) * self._sum_bytes


def _banks(block_bytes: int, granule: int) -> int:
    return round_up(2 * -(-block_bytes // BANK_BYTES), granule)
