"""Scheduled operations with real addresses: the last form before registers."""

from typing import NamedTuple

from npuc.ir import SourceOp
from npuc_ethosu.arch.interface import BlockConfig
from npuc_ethosu.ir.program import Kernel, Size, View

CONSTANTS, ARENA, CACHE = 0, 1, 2  # the base addresses that the runtime passes to the driver
TABLE_MEMORY = 8  # in place of a region: inside the NPU, and written only by DMA


class Extent(NamedTuple):
    region: int
    address: int
    size_bytes: int


class FeatureMap(NamedTuple):
    """A box of elements in memory; strides are in bytes, and `bricks` is the NHCWB16 layout.

    The first `wrap_rows` rows start at `address`. Any others start at `wrap_address`, which is how
    a rolling buffer comes round.
    """

    region: int
    address: int
    shape: Size
    bricks: bool
    stride_y: int
    stride_x: int
    stride_c: int
    wrap_rows: int
    wrap_address: int = 0


class Padding(NamedTuple):
    top: int = 0
    left: int = 0
    bottom: int = 0
    right: int = 0


class KernelJob(NamedTuple):
    """A part of `kernel`, which gives the arithmetic, types, zero points and window.

    `weights` and `scales` have an extent for each stream. A table is already in `table_slot`.
    A chain is one job, with a feature map for each of the kernel's `chain_operands`.
    """

    kernel: Kernel
    ifm: FeatureMap
    ifm2: FeatureMap | None
    ofm: FeatureMap
    padding: Padding
    block_config: BlockConfig
    weights: tuple[Extent, ...] = ()
    scales: tuple[Extent, ...] = ()
    table_slot: int = 0
    chain_operands: tuple[FeatureMap, ...] = ()

    @property
    def operands(self) -> list[tuple[FeatureMap, View]]:
        """The inputs from memory other than `ifm`. Most are read element for element."""
        if not (self.ifm2 or self.chain_operands):
            return []
        maps = (self.ifm2, *self.chain_operands) if self.ifm2 else self.chain_operands
        return list(zip(maps, self.kernel.reads[1:], strict=True))


class DmaJob(NamedTuple):
    """One that `yields` starts only when all kernel operations but the last have finished."""

    source: Extent
    destination: Extent
    sources: tuple[SourceOp, ...] = ()
    yields: bool = False


Job = KernelJob | DmaJob
