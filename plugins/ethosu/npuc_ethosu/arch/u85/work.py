"""All that an operation's cost and legal blocks depend on, from a kernel or from registers."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from npuc.target import Memory
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.units import BRICK_DEPTH
from npuc_ethosu.ir.program import Operation, Size, Window
from npuc_ethosu.ir.shape import Access, KernelShape, Ports

DIVISION_CYCLES = 33.0  # for each element


class Unit(Enum):
    """How the hardware computes an operation, or the first member of a chain."""

    CONV = auto()
    MATMUL = auto()  # a CONV with its weights in IFM2
    DEPTHWISE = auto()
    POOL = auto()
    REDUCE_SUM = auto()
    ELEMENTWISE = auto()
    RESIZE = auto()

    def __init__(self, value: int) -> None:
        self.sums_depth = self.name in ("CONV", "MATMUL", "REDUCE_SUM")
        self.has_weights = self.name in ("CONV", "DEPTHWISE")
        self.uses_macs = self.name not in ("ELEMENTWISE", "RESIZE")


class Operand(NamedTuple):
    """A feature map in memory."""

    shape: Size
    access: Access
    memory: Memory


class Work(NamedTuple):
    """An operation or a chain. `output_cycles` is the output unit's time for one element.

    `ifm` is the input under the windows, or a resize's. `operands` are all other inputs from
    memory; a matrix product's weights are the first. `ofm` is in no memory if `writes` is False.
    """

    unit: Unit
    element_bytes: int
    ofm: Operand
    output_cycles: float
    ifm: Operand | None = None
    operands: tuple[Operand, ...] = ()
    window: Window = Window()
    weights: tuple[int, Memory] | None = None
    scales: tuple[int, Memory] | None = None
    writes: bool = True
    block_limit: Size | None = None  # that this operation has, below the hardware's own


_UNITS = {
    Operation.CONV: Unit.CONV,
    Operation.DEPTHWISE: Unit.DEPTHWISE,
    Operation.REDUCE_SUM: Unit.REDUCE_SUM,
    Operation.MATMUL: Unit.MATMUL,
    Operation.NEAREST: Unit.RESIZE,
    Operation.BILINEAR: Unit.RESIZE,
}


def unit_of(operation: Operation) -> Unit:
    return Unit.ELEMENTWISE if operation.is_elementwise else _UNITS.get(operation, Unit.POOL)


def output_cycles(
    input_bytes: int, output_bytes: int, is_binary: bool, is_handed_on: bool, npu: Accelerator
) -> float:
    """The output unit's time for one element of an operation. The members of a chain add up."""
    rates = npu.output_rates
    if is_handed_on and 4 in (input_bytes, output_bytes):
        return 1 / rates.from_32_bits
    if is_binary and input_bytes == 4 and output_bytes <= 4:
        return 1 / (rates.binary_32_bits if output_bytes == 4 else rates.from_32_bits)
    return 1 / rates[output_bytes.bit_length() - 1]


def work_of(shape: KernelShape, ports: Ports, npu: Accelerator) -> Work:
    unit, ifm = unit_of(shape.operation), Operand(shape.ifm, shape.ifm_access, ports.ifm)
    operands = [ifm] if unit is Unit.ELEMENTWISE else []
    if shape.ifm2_access and shape.ifm2_shape:
        operands.append(Operand(shape.ifm2_shape, shape.ifm2_access, ports.ifm2 or ports.ifm))
    memories = iter(ports.chain)
    for link in shape.chain:
        if link.operand and link.operand_shape:
            operands.append(Operand(link.operand_shape, link.operand, next(memories, ports.ifm)))
    return Work(
        unit,
        shape.ifm_access.element_bytes,
        Operand(shape.ofm, shape.ofm_access, ports.ofm),
        _chain_output_cycles(shape, npu),
        None if unit is Unit.ELEMENTWISE else ifm,
        tuple(operands),
        shape.window,
        (shape.weight_bytes, ports.weights) if unit.has_weights else None,
        (shape.scale_bytes, ports.scales or ports.weights) if unit.has_weights else None,
        block_limit=_block_limit(shape, npu),
    )


def _block_limit(shape: KernelShape, npu: Accelerator) -> Size | None:
    height, width, _ = npu.max_block
    if shape.operation is Operation.TRANSPOSE:  # the limits hold for the block as it is stored
        return Size(height, width, width)
    if shape.operation is Operation.REVERSE_C:
        return Size(height, width, BRICK_DEPTH)
    if not shape.sampling:
        return None
    # The input under a block's one row must fit a sixth of the chaining RAM.
    step, _, unit = shape.sampling[1]
    pixels = npu.chaining_bytes // (6 * BRICK_DEPTH * shape.ifm_access.element_bytes)
    return Size(1, min(width, -(-((pixels - 2) * unit + 1) // step)), BRICK_DEPTH)


def resize_cycles(ifm: Size, ofm: Size, element_bytes: int, npu: Accelerator) -> float:
    """For one output element."""
    gain = min(round(ofm.height / ifm.height), round(ofm.width / ifm.width))
    is_small = element_bytes == 1 and gain < npu.macs // 512
    rates = npu.output_rates
    return 1 / rates.small_resize if is_small else element_bytes / rates.to_8_bits


def _chain_output_cycles(shape: KernelShape, npu: Accelerator) -> float:
    operation, input_bytes, cycles = shape.operation, shape.ifm_access.element_bytes, 0.0
    if operation.resizes:
        return resize_cycles(shape.ifm, shape.ofm, input_bytes, npu)
    for link in shape.chain:
        cycles += _member_cycles(operation, input_bytes, link.input_bytes, True, npu)
        operation, input_bytes = link.operation, link.input_bytes
    output_bytes = shape.ofm_access.element_bytes
    return cycles + _member_cycles(operation, input_bytes, output_bytes, False, npu)


def _member_cycles(
    operation: Operation, input_bytes: int, output_bytes: int, is_handed_on: bool, npu: Accelerator
) -> float:
    if operation is Operation.DIV:
        return DIVISION_CYCLES
    is_binary = operation.is_elementwise and operation not in _UNARY
    cycles = output_cycles(input_bytes, output_bytes, is_binary, is_handed_on, npu)
    is_slow = operation is Operation.REVERSE_X
    return max(cycles, 2 / npu.output_rates.to_8_bits) if is_slow else cycles


_UNARY = (Operation.LRELU, Operation.ABS, Operation.CLZ)
