"""The unconfirmed settings in the commands of a U55 or U65."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from npuc_ethosu.arch.fields import IFM_SIZE_SHIFT, OFM_SIZE_SHIFT, UPSCALES
from npuc_ethosu.arch.reading.finder import Finder, Sighting
from npuc_ethosu.arch.reading.operands import Operand, OperandReader
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.u55.commands import KERNEL_OPERATIONS, Code
from npuc_ethosu.arch.u55.stream.fields import ACTIONS, SCALAR_BIT
from npuc_ethosu.arch.unconfirmed import NATURAL_ROUNDING, dtype_of, is_seen_pair
from npuc_ethosu.ir.program import Operation, Upscale

_OPERATIONS: dict[tuple[Code, int], Operation] = {a: operation for operation, a in ACTIONS.items()}
_UNARY = {Operation.LRELU, Operation.ABS, Operation.CLZ}
_NATURAL = 2  # in bits 14 and 15 of OFM_PRECISION
_ZERO_INSERTION = UPSCALES.index(Upscale.ZEROS)
_READER = OperandReader(Code)


class U55Finder(Finder[Code]):
    codes, kernel_codes = Code, KERNEL_OPERATIONS
    seen_dma_wait, longer_dma_wait = 0, Setting.DMA_WAIT_1

    def sighting(self, code: Code, mode: int, registers: Mapping[Code, int]) -> Sighting:
        operation = _OPERATIONS.get((code, mode))
        if operation is None:
            return Sighting([], None, ())
        size = ofm = _READER.ofm_size(registers)
        if not operation.is_elementwise:
            size = _READER.under_windows(ofm, operation.sums_depth, registers)
        inputs = [_READER.operand("IFM", size, registers)]
        broadcast = registers[Code.IFM2_BROADCAST]
        if operation.is_elementwise and operation not in _UNARY and not broadcast & SCALAR_BIT:
            inputs.append(_READER.operand("IFM2", ofm, registers, broadcast))
        output = _READER.operand("OFM", ofm, registers)
        return Sighting(inputs, output, _settings(operation, inputs[0], registers))


def _settings(
    operation: Operation, ifm: Operand, registers: Mapping[Code, int]
) -> Iterator[Setting]:
    if registers[Code.IFM_UPSCALE] == _ZERO_INSERTION and ifm.wraps:
        yield Setting.ROLLING_ZERO_INSERTION
    is_natural = registers[Code.OFM_PRECISION] >> 14 == _NATURAL
    # Vela's SVDF has that mode in an ADD that does not shift, and so has nothing to round.
    is_plain_sum = operation is Operation.ADD and not registers[Code.OFM_SCALE] >> 32
    if is_natural and operation in NATURAL_ROUNDING and not is_plain_sum:
        yield NATURAL_ROUNDING[operation]
    is_1x1 = not (registers[Code.KERNEL_HEIGHT_M1] or registers[Code.KERNEL_WIDTH_M1])
    reads = dtype_of(registers[Code.IFM_PRECISION], IFM_SIZE_SHIFT)
    writes = dtype_of(registers[Code.OFM_PRECISION], OFM_SIZE_SHIFT)
    if not is_seen_pair(operation, is_1x1, reads, writes):
        yield Setting.TYPE_PAIRS
