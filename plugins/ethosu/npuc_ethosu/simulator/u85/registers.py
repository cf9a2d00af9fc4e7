"""The U85's register file, which forgets some of its values around a chain."""

from __future__ import annotations

from npuc_ethosu.arch.u85.commands import Code
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.registers import Registers, reserved_bits

# The bits that are not reserved, by the end of a register's name. The first match counts.
_FIELDS = {
    ("PAD_TOP", "PAD_LEFT", "BLK_HEIGHT_M1", "BLK_WIDTH_M1"): 0x7F,
    ("PAD_BOTTOM", "PAD_RIGHT"): 0xFF,
    ("BLK_DEPTH_M1",): 0x3FF,
    ("IFM_PRECISION", "IFM2_PRECISION"): 0xC04D,
    ("OFM_PRECISION",): 0xFF47,
    ("SRC_REGION",): 0xF07,
    ("DST_REGION",): 0x907,
    ("REGION", "BLOCKDEP"): 0x7,
    ("KERNEL_STRIDE",): 0x27F,
    ("UPSCALE",): 0x3,
    ("ACC_FORMAT",): 0x771,
    ("ACTIVATION",): 0x10FF,
    ("BROADCAST",): 0xF,
    ("WEIGHT_FORMAT",): 0x11,
    ("SCALE_N_M1",): 0x7FF,
    ("OFFSET",): 0xFFF,
    ("RESIZE_X", "RESIZE_Y"): 0x7FFF_07FF_07FF,
    ("SCALE_LENGTH",): (1 << 20) - 1,
    ("LENGTH", "OP_SCALAR"): (1 << 32) - 1,
    ("IDX_MAX",): (1 << 31) - 1,
    ("OFM_SCALE",): 0xE7FF_7FFF_FFFF,
    ("IFM_SCALE", "IFM2_SCALE"): 0x27FF_7FFF_FFFF,
}
_RESERVED = reserved_bits(Code, _FIELDS)
_MAP_FIELDS = """PRECISION REGION ZERO_POINT BASE0 BASE1 BASE2 BASE3 WIDTH0_M1 HEIGHT0_M1 HEIGHT1_M1
    STRIDE_X STRIDE_Y STRIDE_C"""
_LOST_AROUND_A_CHAIN = frozenset(
    {
        "OFM_PRECISION",
        *(f"{ifm}_{field}" for ifm in ("IFM", "IFM2") for field in _MAP_FIELDS.split()),
    }
)


class ChainRegisters(Registers):
    """`fresh` names the registers that have been set since the last kernel operation."""

    def __init__(self) -> None:
        super().__init__(_RESERVED, stride_bits=40)
        self.fresh: set[str] = set()
        self._lost: set[str] = set()
        self._in_chain = False

    def __setitem__(self, name: str, value: int) -> None:
        super().__setitem__(name, value)
        self.fresh.add(name)

    def begin_kernel(self, is_chained: bool) -> None:
        """`is_chained` says that its OFM goes to a chaining buffer."""
        if is_chained:
            self._forget(_LOST_AROUND_A_CHAIN - self.fresh)

    def end_kernel(self, is_chained: bool) -> None:
        if is_chained or self._in_chain:
            self._forget(_LOST_AROUND_A_CHAIN)
        self._in_chain = is_chained
        self.fresh.clear()

    def _forget(self, names: frozenset[str]) -> None:
        self._lost |= {name for name in names if self._values.pop(name, None) is not None}

    def _unset(self, name: str) -> CommandError:
        if name in self._lost:
            return CommandError(f"{name} must be set again: it loses its value around a chain")
        return super()._unset(name)
