"""The register file. A register is checked when it is read, as streams leave stale ones behind."""

from __future__ import annotations

from enum import IntEnum
from typing import TypeVar

from npuc_ethosu.arch.u55.commands import Code
from npuc_ethosu.arch.words import TWO_WORDS
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.u55.npu import Npu
from npuc_ethosu.simulator.u55.operations import Scale

_Choice = TypeVar("_Choice", bound=IntEnum)

# The bits that are not reserved, by the end of a register's name. The first match counts.
_FIELDS = {
    ("PAD_TOP", "PAD_LEFT", "BLK_DEPTH_M1"): 0x7F,
    ("PAD_BOTTOM", "PAD_RIGHT"): 0xFF,
    ("BLK_WIDTH_M1", "IB_END", "IB_START", "AB_START"): 0x3F,
    ("BLK_HEIGHT_M1",): 0x1F,
    ("IFM_PRECISION",): 0xC34D,
    ("IFM2_PRECISION",): 0x4D,
    ("OFM_PRECISION",): 0xC147,
    ("SRC_REGION", "DST_REGION"): 0x707,
    ("REGION",): 0x7,
    ("KERNEL_STRIDE",): 0x27F,
    ("UPSCALE", "ACC_FORMAT", "BLOCKDEP"): 0x3,
    ("PARALLEL_MODE",): 0x1,
    ("ACTIVATION",): 0x701F,
    ("BROADCAST",): 0xC7,
    ("WEIGHT_LENGTH", "WEIGHT1_LENGTH"): (1 << 32) - 1,
    ("SCALE_LENGTH", "SCALE1_LENGTH"): (1 << 20) - 1,
    ("OFM_SCALE", "OPA_SCALE"): (1 << 38) - 1,
    ("OPB_SCALE",): 0xFFFF,
    # Vela's older core extends the sign of a negative stride through the reserved bits.
    ("STRIDE_X", "STRIDE_Y", "STRIDE_C"): (1 << 48) - 1,
}


def _reserved_bits(code: Code) -> int:
    whole = (1 << 40) - 1 if code & TWO_WORDS else 0xFFFF
    return ~next((bits for ends, bits in _FIELDS.items() if code.name.endswith(ends)), whole)


_RESERVED: dict[int, int] = {code: _reserved_bits(code) for code in Code}


class Registers:
    """The driver resets the NPU before each stream, so nothing is taken to have a value."""

    def __init__(self, npu: Npu) -> None:
        self.npu = npu
        self.values: dict[int, int] = {}

    def __getitem__(self, code: int) -> int:
        value = self.values.get(code)
        if value is None:
            raise CommandError(f"{Code(code).name} has not been set")
        if value & _RESERVED[code]:
            raise CommandError(f"{Code(code).name} is {value:#x}, which does not fit its fields")
        return value

    def number(self, code: int, signed: bool) -> int:
        return sign_extend(self[code], 16) if signed else self[code]

    def stride(self, code: int) -> int:
        return sign_extend(self[code], 40 if self.npu.is_u65 else 32)

    def scale(self, code: int) -> Scale:
        value = self[code]
        return Scale(value & 0xFFFFFFFF, value >> 32)


def sign_extend(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def choice(kind: type[_Choice], value: int, field: str) -> _Choice:
    try:
        return kind(value)
    except ValueError:
        raise CommandError(f"{field} has the reserved value {value}") from None
