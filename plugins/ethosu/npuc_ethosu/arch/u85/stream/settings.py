"""The unconfirmed settings in the commands of a U85."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from npuc.ir import DType
from npuc_ethosu.arch.fields import IFM_SIZE_SHIFT, OFM_SIZE_SHIFT
from npuc_ethosu.arch.reading.finder import Finder, Sighting
from npuc_ethosu.arch.reading.operands import Extents, Operand, OperandReader
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.u85.commands import KERNEL_OPERATIONS, Code, ElementwiseMode, PoolMode
from npuc_ethosu.arch.u85.stream import fields
from npuc_ethosu.arch.u85.stream.arithmetic import ACTIONS
from npuc_ethosu.arch.u85.stream.fields import Storage
from npuc_ethosu.arch.unconfirmed import NATURAL_ROUNDING, dtype_of, is_seen_pair
from npuc_ethosu.ir.program import Operation

_NATURAL = 1
_ROUNDED = {ElementwiseMode[op.name].value: setting for op, setting in NATURAL_ROUNDING.items()}
_INPUTS = (
    ("IFM", Code.IFM_PRECISION, Code.IFM_BROADCAST),
    ("IFM2", Code.IFM2_PRECISION, Code.IFM2_BROADCAST),
)
_OPERATIONS = {action: operation for operation, action in ACTIONS.items()}
_OPERATIONS[Code.POOL, PoolMode.SUM] = Operation.AVERAGE_POOL
_READER = OperandReader(Code)


class U85Finder(Finder[Code]):
    codes, kernel_codes = Code, KERNEL_OPERATIONS
    seen_dma_wait, longer_dma_wait = 1, Setting.DMA_WAIT_2

    def sighting(self, code: Code, mode: int, registers: Mapping[Code, int]) -> Sighting:
        ofm, precision = _READER.ofm_size(registers), registers[Code.OFM_PRECISION]
        storage, output = precision >> fields.STORAGE_SHIFT, None
        if storage < Storage.CHAIN:
            order = fields.STORED_ORDERS.get(precision >> fields.TRANSPOSE_SHIFT & 7, (0, 1, 2))
            output = _READER.operand("OFM", tuple(ofm[axis] for axis in order), registers)
        inputs = list(_inputs(code, mode, ofm, registers))
        found = [*_roundings(code, mode, registers), *_of_types(code, mode, registers)]
        if _rolls_unseen(code, mode, inputs, output, registers):
            found.append(Setting.NHWC_ROLLING_BUFFER)
        return Sighting(inputs, output, found, storage == Storage.CHAIN)


def _inputs(
    code: Code, mode: int, ofm: Extents, registers: Mapping[Code, int]
) -> Iterator[Operand]:
    """An IFM2 that holds the accumulators' start is left out, as npuc writes none."""
    if code is Code.ELEMENTWISE:
        for port, precision, broadcast in _INPUTS[: 1 if mode in fields.UNARY_MODES else 2]:
            if registers[precision] >> fields.STORAGE_SHIFT < Storage.CHAIN:
                yield _READER.operand(port, ofm, registers, registers[broadcast])
    elif code is Code.RESIZE:
        area = registers[Code.KERNEL_HEIGHT_M1] + 1, registers[Code.KERNEL_WIDTH_M1] + 1
        yield _READER.operand("IFM", (*area, ofm[2]), registers)
    elif (code, mode) != (Code.POOL, PoolMode.NONE):
        sums_depth = code is Code.CONV or (code, mode) == (Code.POOL, PoolMode.REDUCE_SUM)
        yield _READER.operand("IFM", _READER.under_windows(ofm, sums_depth, registers), registers)
        if (code, mode) == ACTIONS[Operation.MATMUL]:
            yield _READER.operand("IFM2", (1, ofm[2], registers[Code.IFM_DEPTH_M1] + 1), registers)


def _roundings(code: Code, mode: int, registers: Mapping[Code, int]) -> Iterator[Setting]:
    scale = registers[Code.OFM_SCALE]
    is_natural = code is Code.ELEMENTWISE and scale >> fields.ROUNDING_SHIFT == _NATURAL
    # Vela has that mode in SUB, and in an ADD that shifts nothing.
    is_seen = mode == ElementwiseMode.SUB or (mode == ElementwiseMode.ADD and not scale >> 32 & 63)
    if is_natural and mode in _ROUNDED and not is_seen:
        yield _ROUNDED[mode]


def _of_types(code: Code, mode: int, registers: Mapping[Code, int]) -> Iterator[Setting]:
    operation = _OPERATIONS.get((code, mode))
    if operation is None or registers[Code.OFM_PRECISION] >> fields.STORAGE_SHIFT == Storage.NONE:
        return
    reads = dtype_of(registers[Code.IFM_PRECISION], IFM_SIZE_SHIFT)
    writes = dtype_of(registers[Code.OFM_PRECISION], OFM_SIZE_SHIFT)
    is_1x1 = not (registers[Code.KERNEL_HEIGHT_M1] or registers[Code.KERNEL_WIDTH_M1])
    if not is_seen_pair(operation, is_1x1, reads, writes):
        yield Setting.TYPE_PAIRS
    if (code, mode) == (Code.POOL, PoolMode.SUM) and registers[Code.IFM_ZERO_POINT] and not is_1x1:
        yield Setting.POOL_ZERO_POINT
    is_wide = registers[Code.ACC_FORMAT] & fields.WIDE_BIT
    if code in (Code.CONV, Code.DEPTHWISE) and reads is DType.INT16 and not is_wide:
        yield Setting.NARROW_INT16_SUMS


def _rolls_unseen(
    code: Code,
    mode: int,
    inputs: list[Operand],
    output: Operand | None,
    registers: Mapping[Code, int],
) -> bool:
    """Any rolling buffer in a chain is a setting of its own, so this is of lone operations."""
    is_binary = code is Code.ELEMENTWISE and mode not in fields.UNARY_MODES
    ports = [Code.IFM_PRECISION, Code.OFM_PRECISION, Code.IFM2_PRECISION][: 2 + is_binary]
    storages = [registers[port] >> fields.STORAGE_SHIFT for port in ports]
    if Storage.CHAIN in storages:
        return False
    if is_binary and storages[2] == Storage.MEMORY and inputs[-1].wraps:
        return True
    return any(each and each.wraps and not each.layout.bricks for each in (*inputs, output))
