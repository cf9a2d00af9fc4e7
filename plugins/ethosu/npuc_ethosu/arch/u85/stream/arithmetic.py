"""What a kernel computes, as a command and the registers of its scales and activation."""

from __future__ import annotations

from npuc.ir import DType
from npuc_ethosu.arch.u85.commands import Code, ElementwiseMode, PoolMode, ResizeMode
from npuc_ethosu.arch.u85.stream.fields import ROUNDING_SHIFT, Registers
from npuc_ethosu.arch.u85.tables import table_bits
from npuc_ethosu.arch.u85.weights.streams import MULTIPLIER_BITS
from npuc_ethosu.ir.program import Kernel, Operation, Rounding, Scale
from npuc_ethosu.ir.scales import UNIT

_NO_CLAMP_BIT = 1 << 12  # of ACTIVATION
_ROUNDINGS = {Rounding.DOUBLE: 0, Rounding.NATURAL: 1}
_SYMMETRIC, _DOWNWARDS = 3, 5  # roundings that only some operations have
_FRACTION_BITS = 16  # below the result of a resize or an arg-max
_COMMUTATIVE = (
    Operation.ADD,
    Operation.MUL,
    Operation.MIN,
    Operation.MAX,
    Operation.AND,
    Operation.OR,
)
ACTIONS: dict[Operation, tuple[Code, int]] = {
    Operation.CONV: (Code.CONV, 0),
    Operation.DEPTHWISE: (Code.DEPTHWISE, 0),
    Operation.MAX_POOL: (Code.POOL, PoolMode.MAX),
    Operation.AVERAGE_POOL: (Code.POOL, PoolMode.AVERAGE),
    Operation.REDUCE_SUM: (Code.POOL, PoolMode.REDUCE_SUM),
    Operation.MIN_POOL: (Code.POOL, PoolMode.MIN),
    Operation.ARG_MAX: (Code.POOL, PoolMode.ARGMAX_X),
    Operation.MATMUL: (Code.CONV, 1),
    Operation.NEAREST: (Code.RESIZE, ResizeMode.NEAREST),
    Operation.BILINEAR: (Code.RESIZE, ResizeMode.BILINEAR),
    **{
        operation: (Code.ELEMENTWISE, ElementwiseMode[operation.name])
        for operation in Operation
        if operation.name in ElementwiseMode.__members__
    },
}


def action(kernel: Kernel) -> tuple[Code, int]:
    """An average with a scale of its own is a scaled sum, and so is a copy that rearranges."""
    if kernel.operation.moves:
        return Code.POOL, PoolMode.SUM
    if kernel.operation is Operation.AVERAGE_POOL and kernel.scale is not None:
        return Code.POOL, PoolMode.SUM
    return ACTIONS[kernel.operation]


def ifm2_comes_first(kernel: Kernel) -> bool:
    """There is no swap bit: a left operand goes in the IFM registers, where the order matters."""
    return kernel.swap and kernel.operation not in _COMMUTATIVE


def scale_registers(kernel: Kernel) -> Registers:
    operation, scale, rounding = kernel.operation, kernel.scale or UNIT, kernel.rounding
    if operation is Operation.ARG_MAX:
        return {Code.OFM_SCALE: _DOWNWARDS << ROUNDING_SHIFT | _FRACTION_BITS << 32 | 1}
    if operation.resizes:
        units = kernel.sampling if operation is Operation.BILINEAR else ()
        shift = _FRACTION_BITS + sum(each.unit.bit_length() - 1 for each in units)
        return {Code.OFM_SCALE: _SYMMETRIC << ROUNDING_SHIFT | shift << 32 | 1}
    if operation is Operation.LRELU:
        unit = _scale(UNIT, rounding)
        return {
            Code.IFM_SCALE: unit,
            Code.IFM2_SCALE: _scale(scale, rounding),
            Code.OFM_SCALE: unit,
        }
    if operation.is_elementwise and kernel.ifm.dtype is DType.INT32:
        scale = Scale(1, scale.shift)  # as the IR defines it, though this ADD could multiply
    if scale.shift <= 31 and operation in (*_COMMUTATIVE, Operation.SUB, Operation.SHL):
        rounding = Rounding.DOUBLE  # the same arithmetic, and the one that Vela's streams have
    registers = {Code.OFM_SCALE: _scale(scale, rounding)}
    if operation.is_elementwise:
        left, right, headroom = kernel.operand_scales
        if kernel.swap and not ifm2_comes_first(kernel):
            left, right = right, left
        registers[Code.IFM_SCALE] = _operand_scale(left, headroom)
        if kernel.ifm2 is not None:
            registers[Code.IFM2_SCALE] = _operand_scale(right, headroom)
    return registers


def _operand_scale(scale: Scale, headroom: int) -> int:
    """The left shift is folded in, and the first of the two roundings moves with it."""
    return _scale(Scale(scale.multiplier, scale.shift - headroom), Rounding.DOUBLE) | headroom << 38


def _scale(scale: Scale, rounding: Rounding) -> int:
    if scale.multiplier >> MULTIPLIER_BITS or scale.shift >> 6:
        raise ValueError(f"{scale} does not fit a scale register of the U85")
    return _ROUNDINGS[rounding] << ROUNDING_SHIFT | scale.shift << 32 | scale.multiplier


def activation_registers(kernel: Kernel, table_slot: int) -> Registers:
    """With the output zero point. A plain int32 result has neither that nor a clamp."""
    activation, dtype = kernel.activation, kernel.ofm.dtype
    is_unclamped = activation.wraps or (dtype.size_bytes >= 4 and activation.table is None)
    low, high = (DType.INT16 if is_unclamped else activation.clip or dtype).limits
    bits = _NO_CLAMP_BIT if is_unclamped else table_bits(activation, dtype, table_slot)
    return {
        Code.OFM_ZERO_POINT: 0 if is_unclamped else kernel.ofm.zero_point,
        Code.ACTIVATION: bits,
        Code.ACTIVATION_MIN: max(activation.low, low),
        Code.ACTIVATION_MAX: min(activation.high, high),
    }
