"""What each U55 and U65 is made of. All that differs between them is in `Accelerator`.

This module is loaded with every target file, so it imports nothing heavy.
"""

from typing import NamedTuple

from npuc_ethosu.arch.settings import Permits
from npuc_ethosu.arch.units import TABLE_MEMORY_BYTES, TABLE_SLOT_BYTES, Extents

BANK_BYTES = 1024
RESERVED_BANKS = 2  # the first banks of SHRAM, which hold output on its way to memory
TABLE_BANKS = TABLE_MEMORY_BYTES // BANK_BYTES  # the last banks of SHRAM


class OutputCycles(NamedTuple):
    """Cycles that the output unit takes for one element, by what it does to it."""

    unary_32: float
    binary_32: float
    multiply_to_32: float
    multiply: float  # and scaling a 40-bit accumulator
    add: float
    max_pool: float
    other: float
    table: float  # the least for an operation with a table or a built-in function


class Accelerator(NamedTuple):
    """One configuration. Banks, granules and the micro-block are those of one core.

    A granule is the number of banks by which the input or accumulator buffer grows.
    """

    name: str
    product: int
    macs: int
    cores: int
    micro_block: Extents
    banks: int
    ifm_granule: int
    accumulator_granule_32: int
    accumulator_granule_40: int
    dmas_in_flight: int
    output_cycles: OutputCycles
    kernels_in_flight: int = 2
    max_blockdep: int = 3
    max_block: Extents = Extents(32, 64, 128)
    permits: Permits = Permits()

    @property
    def config_word(self) -> int:
        """What the driver compares with the hardware before it runs a payload."""
        return self.macs.bit_length() - 1 | self.banks * self.cores << 8 | self.product << 28

    @property
    def has_parallel_mode(self) -> bool:
        """Whether a stream must say how many cores to use."""
        return self.product > 0

    @property
    def aligned_dma_only(self) -> bool:
        """Whether DMAs between memories, like those to SHRAM, move only whole 16-byte units."""
        return self.product == 0

    @property
    def destroys_tables(self) -> bool:
        """Whether an operation without a table takes the tables' banks for its own buffers."""
        return self.banks <= 16

    def top_bank(self, has_table: bool) -> int:
        """The end of the banks that an operation may use for inputs and accumulators."""
        return self.banks - (TABLE_BANKS if has_table or not self.destroys_tables else 0)

    def table_address(self, slot: int) -> int:
        """Where in SHRAM a table starts. One of more than 256 bytes takes the next slots too."""
        return (self.banks - TABLE_BANKS) * BANK_BYTES + slot * TABLE_SLOT_BYTES


_OUTPUT_32 = OutputCycles(2.0, 3.0, 3.0, 3.0, 6.0, 1.0, 2.0, 1.0)
_OUTPUT_64 = OutputCycles(1.0, 1.5, 1.5, 1.5, 3.0, 0.5, 1.0, 1.0)
_OUTPUT_128 = OutputCycles(0.75, 1.25, 0.75, 0.75, 1.5, 0.25, 0.5, 1.0)
_OUTPUT_256 = OutputCycles(0.625, 1.125, 0.5, 0.375, 0.75, 0.125, 0.25, 1.0)
_OUTPUT_512 = OutputCycles(*(cycles / 2 for cycles in _OUTPUT_256))

ACCELERATORS = (
    Accelerator("ethos-u55-32", 0, 32, 1, Extents(1, 1, 4), 16, 2, 4, 4, 1, _OUTPUT_32),
    Accelerator("ethos-u55-64", 0, 64, 1, Extents(1, 1, 8), 16, 2, 4, 8, 1, _OUTPUT_64),
    Accelerator("ethos-u55-128", 0, 128, 1, Extents(1, 2, 8), 24, 4, 8, 12, 1, _OUTPUT_128),
    Accelerator("ethos-u55-256", 0, 256, 1, Extents(2, 2, 8), 48, 8, 16, 20, 1, _OUTPUT_256),
    Accelerator("ethos-u65-256", 1, 256, 1, Extents(2, 2, 8), 48, 8, 16, 20, 2, _OUTPUT_256),
    Accelerator("ethos-u65-512", 1, 512, 2, Extents(2, 2, 8), 48, 8, 16, 20, 2, _OUTPUT_512),
)
CONFIGURATIONS = {npu.name: npu for npu in ACCELERATORS}
