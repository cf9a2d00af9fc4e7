"""What differs between the accelerators."""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.simulator.sizes import Size

BANK_BYTES = 1024
TABLE_BANKS = 2
TABLE_BYTES = TABLE_BANKS * BANK_BYTES
KERNELS_IN_FLIGHT = 2


class Npu(NamedTuple):
    """SHRAM figures are in banks, for each core. Buffers take whole granules."""

    micro_block: Size
    banks: int
    ifm_granule: int
    accumulator_granules: tuple[int, int]  # 32-bit, 40-bit
    is_u65: bool = False
    cores: int = 1

    @property
    def dmas_in_flight(self) -> int:
        return 2 if self.is_u65 else 1

    @property
    def table_address(self) -> int:
        return self.banks * BANK_BYTES - TABLE_BYTES

    @property
    def lends_table_banks(self) -> bool:
        """Whether an operation without a table uses the tables' banks as buffers."""
        return self.banks == 16


NPUS = {
    "ethos-u55-32": Npu(Size(1, 1, 4), 16, 2, (4, 4)),
    "ethos-u55-64": Npu(Size(1, 1, 8), 16, 2, (4, 8)),
    "ethos-u55-128": Npu(Size(1, 2, 8), 24, 4, (8, 12)),
    "ethos-u55-256": Npu(Size(2, 2, 8), 48, 8, (16, 20)),
    "ethos-u65-256": Npu(Size(2, 2, 8), 48, 8, (16, 20), is_u65=True),
    "ethos-u65-512": Npu(Size(2, 2, 8), 48, 8, (16, 20), is_u65=True, cores=2),
}
