"""All that an operation's cost and legal blocks depend on, from a kernel or from registers."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from npuc.target import Memory
from npuc_ethosu.arch.u85.hardware import Accelerator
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


_UNITS = {
    Operation.CONV: Unit.CONV,
    Operation.DEPTHWISE: Unit.DEPTHWISE,
    Operation.REDUCE_SUM: Unit.REDUCE_SUM,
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
    )


def _chain_output_cycles(shape: KernelShape, npu: Accelerator) -> float:
    operation, input_bytes, cycles = shape.operation, shape.ifm_access.element_bytes, 0.0
    for link in shape.chain:
        cycles += _member_cycles(operation, input_bytes, link.input_bytes, True, npu)
        operation, input_bytes = link.operation, link.input_bytes
    output_bytes = shape.ofm_access.element_bytes
    return cycles + _member_cycles(operation, input_bytes, output_bytes, False, npu)


def _member_cycles(
    operation: Operation, input_bytes: int, output_bytes: int, is_handed_on: bool, npu: Accelerator
) -> float:
    is_binary = operation.is_elementwise and operation not in _UNARY
    return output_cycles(input_bytes, output_bytes, is_binary, is_handed_on, npu)


_UNARY = (Operation.LRELU, Operation.ABS, Operation.CLZ)
