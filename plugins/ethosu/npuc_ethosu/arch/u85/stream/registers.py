"""The registers that a job reads, with their values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from npuc_ethosu.arch.fields import (
    IFM_SIZE_SHIFT,
    MAP_FIELDS,
    OFM_SIZE_SHIFT,
    SELDOM_READ_FIELDS,
    TABLE_REGION,
    keeps_strides,
    map_registers,
    precision_bits,
    stride_bits,
)
from npuc_ethosu.arch.jobs import TABLE_MEMORY, DmaJob, FeatureMap, KernelJob
from npuc_ethosu.arch.u85.block_config import own
from npuc_ethosu.arch.u85.buffers import has_wide_accumulators
from npuc_ethosu.arch.u85.commands import Code
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.stream import fields
from npuc_ethosu.arch.u85.stream.arithmetic import (
    activation_registers,
    ifm2_comes_first,
    scale_registers,
)
from npuc_ethosu.arch.u85.stream.fields import Registers, Storage
from npuc_ethosu.arch.u85.stream.resizes import resize_registers
from npuc_ethosu.arch.u85.weights.streams import sums_in_48_bits
from npuc_ethosu.arch.u85.work import unit_of
from npuc_ethosu.ir.program import Kernel, Operation, Scalar, Size, Upscale, View

_PADS = Code.IFM_PAD_TOP, Code.IFM_PAD_LEFT, Code.IFM_PAD_BOTTOM, Code.IFM_PAD_RIGHT
_ARRANGEMENTS = {
    Operation.TRANSPOSE: 2 << fields.TRANSPOSE_SHIFT,
    Operation.REVERSE_X: 2 << fields.REVERSE_SHIFT,
    Operation.REVERSE_C: 3 << fields.REVERSE_SHIFT,
}


class Port:
    """The registers of IFM, IFM2 or OFM."""

    def __init__(self, prefix: str) -> None:
        self.map = [Code[f"{prefix}_{field}"] for field in MAP_FIELDS]
        self.seldom_read = [Code[f"{prefix}_{field}"] for field in SELDOM_READ_FIELDS]
        self.region, self.precision = Code[f"{prefix}_REGION"], Code[f"{prefix}_PRECISION"]
        self.zero_point = Code[f"{prefix}_ZERO_POINT"]


IFM, IFM2, OFM = Port("IFM"), Port("IFM2"), Port("OFM")
_BROADCASTS = {IFM: Code.IFM_BROADCAST, IFM2: Code.IFM2_BROADCAST}

Place = FeatureMap | int | None  # in memory, in that chaining buffer, or a scalar


class Member(NamedTuple):
    """One command of a job, and where its operands and its result are."""

    kernel: Kernel
    inputs: list[tuple[Port, View | Scalar, Place]]
    output: Place

    @property
    def maps(self) -> Iterator[tuple[Port, FeatureMap]]:
        for port, _, place in (*self.inputs, (OFM, None, self.output)):
            if isinstance(place, FeatureMap):
                yield port, place


def members(job: KernelJob) -> Iterator[Member]:
    """The job's only command, or one for each member of its chain."""
    kernels = job.kernel.chain or (job.kernel,)
    maps = iter((job.ifm, *([job.ifm2] if job.ifm2 else []), *job.chain_operands))
    for number, kernel in enumerate(kernels):
        operands: list[tuple[View | Scalar, Place]] = []
        for operand in kernel.ifm, kernel.ifm2:
            if isinstance(operand, View):
                is_handed = number and operand.tensor is kernels[number - 1].ofm.tensor
                operands.append((operand, number - 1 if is_handed else next(maps)))
            elif operand is not None:
                operands.append((operand, None))
        ports = (IFM2, IFM) if ifm2_comes_first(kernel) else (IFM, IFM2)
        inputs = [(port, *each) for port, each in zip(ports, operands, strict=False)]
        yield Member(kernel, inputs, number if number + 1 < len(kernels) else job.ofm)


def dma_registers(job: DmaJob) -> Registers:
    region = job.destination.region
    return {
        Code.DMA0_SRC_REGION: job.source.region,
        Code.DMA0_SRC: job.source.address,
        Code.DMA0_DST_REGION: TABLE_REGION if region == TABLE_MEMORY else region,
        Code.DMA0_DST: job.destination.address,
        Code.DMA0_LEN: job.source.size_bytes,
        Code.DMA0_SIZE0: 1,
    }


def address_registers(
    member: Member, job: KernelJob, npu: Accelerator, current: Registers
) -> Registers:
    """Where a command finds its operands: what differs from one stripe to the next."""
    kept = current if keeps_strides(job) else {}
    registers: Registers = {}
    for port, feature_map in member.maps:
        registers |= map_registers(feature_map, port.map, kept)
    if member.kernel.weights:
        (scales,) = job.scales
        registers[Code.WEIGHT_REGION] = job.weights[0].region
        for number, (base, length) in enumerate(fields.WEIGHT_REGISTERS[: npu.streams]):
            if number < len(job.weights):
                registers[base] = job.weights[number].address
            registers[length] = job.weights[number].size_bytes if base in registers else 0
        registers[Code.SCALE_REGION], registers[Code.SCALE_BASE] = scales.region, scales.address
        registers[Code.SCALE_LENGTH] = scales.size_bytes
    return registers


def operation_registers(member: Member, job: KernelJob) -> Registers:
    """What a command computes, and in which blocks."""
    kernel = member.kernel
    assert kernel.window.upscale is Upscale.NONE
    size = kernel.computed if kernel.operation.moves else job.ofm.shape
    registers = {
        Code.IFM_UPSCALE: 0,
        **_input_registers(member, size),
        **_output_registers(member, size),
        **_block_registers(job),
        **scale_registers(kernel),
        **activation_registers(kernel, job.table_slot),
    }
    if not kernel.operation.is_elementwise:
        registers |= _window_registers(job)
    if kernel.operation.resizes:
        registers |= resize_registers(job)
    if kernel.operation is Operation.MATMUL:
        registers[Code.WEIGHT_FORMAT] = registers[Code.IFM2_BROADCAST] = 0
    if kernel.weights:
        _, sparse, fast = own(job.block_config).format
        registers[Code.WEIGHT_FORMAT] = fast * fields.FAST_BIT | sparse * fields.SPARSE_BIT
    return registers


def _input_registers(member: Member, ofm: Size) -> Registers:
    registers: Registers = {}
    is_elementwise = member.kernel.operation.is_elementwise
    if is_elementwise:
        registers[Code.IFM2_BROADCAST] = 0
    is_chained = any(isinstance(place, int) for _, _, place in member.inputs)
    for port, operand, place in member.inputs:
        broadcast = 0
        if isinstance(operand, Scalar):
            registers[Code.OP_SCALAR], broadcast = operand.value & 0xFFFFFFFF, fields.SCALAR
        elif isinstance(place, FeatureMap):
            lengths = zip(place.shape, ofm, strict=True)
            broadcast = sum((own != wanted) << bit for bit, (own, wanted) in enumerate(lengths))
            if port is IFM and not is_chained:
                registers[Code.IFM_DEPTH_M1] = place.shape.depth - 1
        registers |= _place_registers(port, operand, place, IFM_SIZE_SHIFT)
        registers[port.zero_point] = operand.zero_point
        if is_elementwise:
            registers[_BROADCASTS[port]] = broadcast
    return registers


def _output_registers(member: Member, ofm: Size) -> Registers:
    registers = _place_registers(OFM, member.kernel.ofm, member.output, OFM_SIZE_SHIFT)
    if member.kernel.weights is None:
        registers[Code.OFM_PRECISION] |= fields.GLOBAL_SCALE_BIT
    registers[Code.OFM_PRECISION] |= _ARRANGEMENTS.get(member.kernel.operation, 0)
    return registers | {
        Code.OFM_HEIGHT_M1: ofm.height - 1,
        Code.OFM_WIDTH_M1: ofm.width - 1,
        Code.OFM_DEPTH_M1: ofm.depth - 1,
    }


def _place_registers(
    port: Port, operand: View | Scalar, place: Place, size_shift: int
) -> Registers:
    if isinstance(place, FeatureMap):
        return {port.precision: precision_bits(operand.dtype, size_shift, place.bricks)}
    storage = Storage.NONE if place is None else Storage.CHAIN
    bits = precision_bits(operand.dtype, size_shift, False) | storage << fields.STORAGE_SHIFT
    return {port.precision: bits} if place is None else {port.precision: bits, port.region: place}


def _block_registers(job: KernelJob) -> Registers:
    """All members of a chain have those of the first."""
    kernel, (block, micro, _) = job.kernel, own(job.block_config)
    if kernel.weights:
        is_wide = sums_in_48_bits(kernel)
    else:
        is_wide = has_wide_accumulators(unit_of(kernel.operation), kernel.ifm.dtype.size_bytes)
    area = fields.MICRO_BLOCK_AREAS.index(micro[:2])
    return {
        Code.OFM_BLK_HEIGHT_M1: block.height - 1,
        Code.OFM_BLK_WIDTH_M1: block.width - 1,
        Code.OFM_BLK_DEPTH_M1: block.depth - 1,
        Code.ACC_FORMAT: is_wide * fields.WIDE_BIT | area << fields.MICRO_BLOCK_SHIFT,
    }


def _window_registers(job: KernelJob) -> Registers:
    window = job.kernel.window
    return {
        **dict(zip(_PADS, job.padding, strict=True)),
        Code.KERNEL_HEIGHT_M1: window.span_y - 1,
        Code.KERNEL_WIDTH_M1: window.span_x - 1,
        Code.KERNEL_STRIDE: stride_bits(window, own(job.block_config).format.part_kernel_first),
    }
