"""The unconfirmed settings in the commands of a U85."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from npuc_ethosu.arch.reading.finder import Finder, Sighting
from npuc_ethosu.arch.reading.operands import Extents, Operand, OperandReader
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.u85.commands import KERNEL_OPERATIONS, Code, ElementwiseMode, PoolMode
from npuc_ethosu.arch.u85.stream import fields
from npuc_ethosu.arch.u85.stream.fields import Storage
from npuc_ethosu.arch.unconfirmed import NATURAL_ROUNDING

_NATURAL = 1
_ROUNDED = {ElementwiseMode[op.name].value: setting for op, setting in NATURAL_ROUNDING.items()}
_INPUTS = (
    ("IFM", Code.IFM_PRECISION, Code.IFM_BROADCAST),
    ("IFM2", Code.IFM2_PRECISION, Code.IFM2_BROADCAST),
)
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
        return Sighting(inputs, output, _settings(code, mode, registers), storage == Storage.CHAIN)


def _inputs(
    code: Code, mode: int, ofm: Extents, registers: Mapping[Code, int]
) -> Iterator[Operand]:
    """An IFM2 that holds weights or the accumulators' start is left out, as npuc writes none."""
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


def _settings(code: Code, mode: int, registers: Mapping[Code, int]) -> Iterator[Setting]:
    scale = registers[Code.OFM_SCALE]
    is_natural = code is Code.ELEMENTWISE and scale >> fields.ROUNDING_SHIFT == _NATURAL
    # Vela has that mode in SUB, and in an ADD that shifts nothing.
    is_seen = mode == ElementwiseMode.SUB or (mode == ElementwiseMode.ADD and not scale >> 32 & 63)
    if is_natural and mode in _ROUNDED and not is_seen:
        yield _ROUNDED[mode]
