"""The registers that a job reads, with their values."""

from __future__ import annotations

from npuc.ir import DType
from npuc_ethosu.arch.fields import (
    IFM_SIZE_SHIFT,
    MAP_FIELDS,
    OFM_SIZE_SHIFT,
    TABLE_REGION,
    UPSCALES,
    keeps_strides,
    map_registers,
    precision_bits,
    stride_bits,
)
from npuc_ethosu.arch.jobs import TABLE_MEMORY, DmaJob, KernelJob
from npuc_ethosu.arch.settings import Permits
from npuc_ethosu.arch.u55.block_config import U55BlockConfig, own
from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.shram import Buffers, has_wide_accumulators
from npuc_ethosu.arch.u55.stream.fields import (
    FIRST_TABLE,
    MULTIPLIER_BITS,
    SCALAR_BIT,
    Registers,
)
from npuc_ethosu.arch.unconfirmed import NATURAL_ROUNDING, needs_natural_rounding
from npuc_ethosu.ir.program import (
    Activation,
    Kernel,
    OperandScales,
    Operation,
    Rounding,
    Scalar,
    Scale,
    Size,
    View,
)
from npuc_ethosu.ir.scales import HALF, divisor_scale
from npuc_ethosu.ir.shape import kernel_shape

_ROUNDINGS = {Rounding.DOUBLE: 0, Rounding.NATURAL: 2}
_BUILTINS = {None: 0, "tanh": 3, "sigmoid": 4}
_CLIP_RANGES = {None: 0, DType.UINT8: 2, DType.INT8: 3, DType.INT16: 5}
_NEVER_SCALED = {Operation.MIN, Operation.MAX, Operation.CLZ, Operation.SHR, Operation.SHL}
_PADS = Code.IFM_PAD_TOP, Code.IFM_PAD_LEFT, Code.IFM_PAD_BOTTOM, Code.IFM_PAD_RIGHT
_WEIGHTS = (Code.WEIGHT_BASE, Code.WEIGHT_LENGTH), (Code.WEIGHT1_BASE, Code.WEIGHT1_LENGTH)
_SCALES = (Code.SCALE_BASE, Code.SCALE_LENGTH), (Code.SCALE1_BASE, Code.SCALE1_LENGTH)
_IFM, _IFM2, _OFM = (
    tuple(Code[f"{prefix}_{field}"] for field in MAP_FIELDS) for prefix in ("IFM", "IFM2", "OFM")
)


def dma_registers(job: DmaJob) -> Registers:
    region = job.destination.region
    return {
        Code.DMA0_SRC_REGION: job.source.region,
        Code.DMA0_SRC: job.source.address,
        Code.DMA0_DST_REGION: TABLE_REGION if region == TABLE_MEMORY else region,
        Code.DMA0_DST: job.destination.address,
        Code.DMA0_LEN: job.source.size_bytes,
    }


def address_registers(job: KernelJob, current: Registers) -> Registers:
    """Where a kernel operation finds its operands: what differs from one stripe to the next."""
    kept = current if keeps_strides(job) else {}
    registers: Registers = {}
    for feature_map, codes in (job.ifm, _IFM), (job.ifm2, _IFM2), (job.ofm, _OFM):
        if feature_map:
            registers |= map_registers(feature_map, codes, kept)
    if job.weights:
        registers[Code.WEIGHT_REGION] = job.weights[0].region
        registers[Code.SCALE_REGION] = job.scales[0].region
        for extents, pairs in (job.weights, _WEIGHTS), (job.scales, _SCALES):
            for extent, (base, length) in zip(extents, pairs, strict=False):
                registers[base], registers[length] = extent.address, extent.size_bytes
    return registers


def operation_registers(job: KernelJob, npu: Accelerator) -> Registers:
    """What a kernel operation computes, and in which blocks."""
    kernel, ofm, block = job.kernel, job.ofm.shape, job.block_config.block
    operation = kernel.operation
    scale, rounding = _output_scale(job, npu.permits)
    is_scaled = kernel.weights is None and operation not in _NEVER_SCALED
    is_wide = has_wide_accumulators(operation, kernel.ifm.dtype.size_bytes)
    registers = {
        Code.IFM_DEPTH_M1: job.ifm.shape.depth - 1,
        Code.IFM_PRECISION: precision_bits(kernel.ifm.dtype, IFM_SIZE_SHIFT, job.ifm.bricks)
        | _scale_mode(kernel.operand_scales) << 8,
        Code.IFM_UPSCALE: UPSCALES.index(kernel.window.upscale),
        Code.IFM_ZERO_POINT: kernel.ifm.zero_point,
        Code.OFM_WIDTH_M1: ofm.width - 1,
        Code.OFM_HEIGHT_M1: ofm.height - 1,
        Code.OFM_DEPTH_M1: ofm.depth - 1,
        Code.OFM_PRECISION: precision_bits(kernel.ofm.dtype, OFM_SIZE_SHIFT, job.ofm.bricks)
        | is_scaled << 8
        | _ROUNDINGS[rounding] << 14,
        Code.OFM_BLK_WIDTH_M1: block.width - 1,
        Code.OFM_BLK_HEIGHT_M1: block.height - 1,
        Code.OFM_BLK_DEPTH_M1: block.depth - 1,
        Code.OFM_ZERO_POINT: kernel.ofm.zero_point,
        Code.ACC_FORMAT: int(is_wide),
        **_activation_registers(kernel.activation, kernel.ofm.dtype, job.table_slot),
        **_bank_registers(kernel, ofm, own(job.block_config), npu),
    }
    if kernel.weights is None:
        registers[Code.OFM_SCALE] = scale.shift << 32 | scale.multiplier
    if not operation.is_elementwise:
        registers |= zip(_PADS, job.padding, strict=True)
        registers |= _window_registers(kernel, own(job.block_config))
    elif kernel.ifm2 is not None:
        registers |= _operand_registers(job, kernel.ifm2)
    return registers


def _output_scale(job: KernelJob, permits: Permits) -> tuple[Scale, Rounding]:
    kernel = job.kernel
    if kernel.scale is None and kernel.operation is Operation.AVERAGE_POOL and not any(job.padding):
        # The hardware divides only where there is padding, and this stripe has none.
        area = kernel.window.height * kernel.window.width
        return divisor_scale(area, MULTIPLIER_BITS), Rounding.NATURAL
    setting = NATURAL_ROUNDING.get(kernel.operation)
    if setting in permits.doubted and not needs_natural_rounding(kernel.rounding, kernel.scale):
        return kernel.scale or Scale(), Rounding.DOUBLE
    return kernel.scale or Scale(), kernel.rounding


def _activation_registers(activation: Activation, dtype: DType, table_slot: int) -> Registers:
    function = FIRST_TABLE + table_slot if activation.table else _BUILTINS[activation.builtin]
    low, high = (DType.INT16 if dtype.size_bytes == 4 else dtype).limits
    return {
        Code.ACTIVATION: function | _CLIP_RANGES[activation.clip] << 12,
        Code.ACTIVATION_MIN: max(activation.low, low),
        Code.ACTIVATION_MAX: min(activation.high, high),
    }


def _bank_registers(
    kernel: Kernel, ofm: Size, config: U55BlockConfig, npu: Accelerator
) -> Registers:
    buffers = Buffers(kernel_shape(kernel, ofm), config.part_kernel_first, npu)
    banks = buffers.banks(config.block)
    if banks is None:
        raise ValueError(f"the block {config.block} does not fit in SHRAM")
    registers = {Code.IFM_IB_END: banks.ifm_end, Code.AB_START: banks.accumulator_start}
    if kernel.ifm2 is not None:
        registers[Code.IFM2_IB_START] = banks.ifm2_start
    return registers


def _window_registers(kernel: Kernel, config: U55BlockConfig) -> Registers:
    window = kernel.window
    return {
        Code.KERNEL_WIDTH_M1: window.span_x - 1,
        Code.KERNEL_HEIGHT_M1: window.span_y - 1,
        Code.KERNEL_STRIDE: stride_bits(window, config.part_kernel_first),
    }


def _operand_registers(job: KernelJob, operand: View | Scalar) -> Registers:
    kernel = job.kernel
    registers = {
        Code.IFM2_PRECISION: precision_bits(
            operand.dtype, IFM_SIZE_SHIFT, bool(job.ifm2 and job.ifm2.bricks)
        ),
        Code.IFM2_ZERO_POINT: operand.zero_point,
        Code.IFM2_BROADCAST: kernel.swap << 6,
    }
    if isinstance(operand, Scalar):
        registers[Code.IFM2_BROADCAST] |= SCALAR_BIT
        registers[Code.IFM2_SCALAR] = operand.value
    elif job.ifm2:
        for bit, (length, wanted) in enumerate(zip(job.ifm2.shape, job.ofm.shape, strict=True)):
            registers[Code.IFM2_BROADCAST] |= (length != wanted) << bit
    if kernel.operation in (Operation.ADD, Operation.SUB):
        left, right, headroom = kernel.operand_scales
        a = right if _scale_mode(kernel.operand_scales) == 2 else left
        registers[Code.OPA_SCALE] = a.shift - headroom << 32 | a.multiplier
        registers[Code.OPB_SCALE] = 1 if headroom else right.multiplier
    return registers


def _scale_mode(scales: OperandScales) -> int:
    """Mode 0 multiplies both operands. 1 rescales the left and halves the right; 2 the reverse."""
    return 0 if not scales.headroom else 1 if scales.right == HALF else 2
