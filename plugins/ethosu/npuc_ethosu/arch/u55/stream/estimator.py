"""The cycles of a command stream, whichever compiler wrote it."""

from __future__ import annotations

from collections.abc import Iterable

from npuc.target import Memory, Target
from npuc_ethosu.arch.fields import PART_KERNEL_FIRST_BIT, TO_TABLES_BIT, access_of, window_of
from npuc_ethosu.arch.interface import Estimate, KernelCost
from npuc_ethosu.arch.jobs import CONSTANTS
from npuc_ethosu.arch.reading.pacing import cost_registers, jobs_of
from npuc_ethosu.arch.timeline import Timeline, region_memories
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.arch.u55.costs import kernel_cost
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.stream.fields import (
    ACTIONS,
    FIRST_TABLE,
    SCALAR_BIT,
    Registers,
)
from npuc_ethosu.arch.words import StreamError
from npuc_ethosu.ir.program import Operation, Size, Window
from npuc_ethosu.ir.shape import KernelShape, Ports, input_length

_OPERATIONS: dict[tuple[Code, int], Operation] = {
    action: operation for operation, action in ACTIONS.items()
}
_UNARY = {Operation.LRELU, Operation.ABS, Operation.CLZ}
_COST_REGISTERS = cost_registers(Code)


def estimate_commands(
    commands: Iterable[tuple[Code, int]], target: Target, npu: Accelerator
) -> Estimate:
    """Follow the commands up to STOP, with the memories of `target`."""
    memories = region_memories(target)
    costs: dict[object, KernelCost] = {}
    timeline = Timeline(npu.kernels_in_flight, npu.dmas_in_flight, memories[CONSTANTS])
    for code, value, registers in jobs_of(commands, Code, timeline):
        if code is Code.DMA_START:
            timeline.start_dma(*_dma(registers, memories))
        else:
            key = code, value, _COST_REGISTERS(registers)
            if key not in costs:
                costs[key] = _cost(_operation(code, value), registers, memories, npu)
            timeline.start_kernel(costs[key], registers[Code.BLOCKDEP] & 0x3)
    return timeline.finish()


def _operation(code: Code, mode: int) -> Operation:
    if (code, mode) not in _OPERATIONS:
        raise StreamError(f"the command stream has a {code.name} of the unknown mode {mode}")
    return _OPERATIONS[code, mode]


def _dma(registers: Registers, memories: list[Memory]) -> tuple[int, Memory, Memory | None]:
    source, destination = registers[Code.DMA0_SRC_REGION], registers[Code.DMA0_DST_REGION]
    size_bytes = registers[Code.DMA0_LEN]
    dimensions = (source | destination) >> 9 & 3
    for repeats in (Code.DMA0_SIZE0, Code.DMA0_SIZE1)[:dimensions]:
        size_bytes *= registers[repeats]
    to_memory = None if destination & TO_TABLES_BIT else memories[destination & 7]
    return size_bytes, memories[source & 7], to_memory


def _cost(
    operation: Operation, registers: Registers, memories: list[Memory], npu: Accelerator
) -> KernelCost:
    shape = _shape(operation, registers, npu)
    block = _size(registers, Code.OFM_BLK_HEIGHT_M1, Code.OFM_BLK_WIDTH_M1, Code.OFM_BLK_DEPTH_M1)
    part_kernel_first = registers[Code.KERNEL_STRIDE] & PART_KERNEL_FIRST_BIT
    config = U55BlockConfig(block, operation is Operation.CONV and bool(part_kernel_first))
    regions = (
        Code.IFM_REGION,
        Code.OFM_REGION,
        Code.WEIGHT_REGION,
        Code.IFM2_REGION,
        Code.SCALE_REGION,
    )
    ifm, ofm, weights, ifm2, scales = (memories[registers[code] & 7] for code in regions)
    ports = Ports(ifm, ofm, weights, ifm2, scales)
    return kernel_cost(shape, config, ports, npu)


def _size(registers: Registers, height: Code, width: Code, depth: Code) -> Size:
    return Size(registers[height] + 1, registers[width] + 1, registers[depth] + 1)


def _shape(operation: Operation, registers: Registers, npu: Accelerator) -> KernelShape:
    ofm = ifm = _size(registers, Code.OFM_HEIGHT_M1, Code.OFM_WIDTH_M1, Code.OFM_DEPTH_M1)
    window = Window()
    if not operation.is_elementwise:
        window = _window(registers)
        ifm = _ifm_size(operation, ofm, window, registers)
    function = registers[Code.ACTIVATION] & 0x1F
    shape = KernelShape(
        operation,
        ofm,
        ifm,
        window,
        access_of(registers[Code.IFM_PRECISION], 2, registers[Code.IFM_STRIDE_X], ifm.depth),
        access_of(registers[Code.OFM_PRECISION], 1, registers[Code.OFM_STRIDE_X], ofm.depth),
        activation="table" if function >= FIRST_TABLE else "builtin" if function else "",
    )
    if operation in (Operation.CONV, Operation.DEPTHWISE):
        weights = (Code.WEIGHT_LENGTH, Code.WEIGHT1_LENGTH)[: npu.cores]
        scales = (Code.SCALE_LENGTH, Code.SCALE1_LENGTH)[: npu.cores]
        return shape._replace(
            weight_bytes=sum(registers[code] for code in weights),
            scale_bytes=sum(registers[code] for code in scales),
        )
    if not operation.is_elementwise or operation in _UNARY:
        return shape
    broadcast = registers[Code.IFM2_BROADCAST]
    if broadcast & SCALAR_BIT:
        return shape._replace(operands=2)
    return shape._replace(
        operands=2,
        ifm2_access=access_of(
            registers[Code.IFM2_PRECISION], 2, registers[Code.IFM2_STRIDE_X], ofm.depth
        ),
        ifm2_is_one_element=all(n == 1 or broadcast >> bit & 1 for bit, n in enumerate(ofm)),
    )


def _window(registers: Registers) -> Window:
    codes = Code.KERNEL_HEIGHT_M1, Code.KERNEL_WIDTH_M1, Code.KERNEL_STRIDE, Code.IFM_UPSCALE
    return window_of(*(registers[code] for code in codes))


def _ifm_size(operation: Operation, ofm: Size, window: Window, registers: Registers) -> Size:
    pad_y = registers[Code.IFM_PAD_TOP] + registers[Code.IFM_PAD_BOTTOM]
    pad_x = registers[Code.IFM_PAD_LEFT] + registers[Code.IFM_PAD_RIGHT]
    return Size(
        input_length(ofm.height, window.stride_y, window.span_y, pad_y, window.upscale),
        input_length(ofm.width, window.stride_x, window.span_x, pad_x, window.upscale),
        registers[Code.IFM_DEPTH_M1] + 1 if operation.sums_depth else ofm.depth,
    )
