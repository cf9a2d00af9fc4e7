"""What each Ethos-U85 is made of. The rates and buffer sizes are those of Vela's model.

This module is loaded with every target file, so it imports nothing heavy.
"""

from typing import NamedTuple

from npuc_ethosu.arch.settings import Permits
from npuc_ethosu.arch.units import Extents

_KIB = 1024


class OutputRates(NamedTuple):
    """The elements that the output unit gives in a cycle, by their widths."""

    to_8_bits: int
    to_16_bits: int
    to_32_bits: int
    to_64_bits: int
    from_32_bits: int  # two such operands to a narrower result, or 32 bits into or along a chain
    binary_32_bits: int
    small_resize: int  # of 8-bit elements, where it enlarges by less than MACs / 512


class ReadBuffers(NamedTuple):
    """The 16-byte words that each read channel may have on their way from memory."""

    dma: int
    operand: int  # of elementwise operations and resizes, and weights in IFM2
    weights: int
    fast_weights: int
    ifm: int
    scales: int = 16


class Accelerator(NamedTuple):
    """One configuration. `streams` is the number of standard weight decoders."""

    name: str
    macs: int
    streams: int
    micro_blocks: tuple[Extents, ...]
    ifm_bytes: int
    accumulator_bytes: int
    output_bytes: int
    output_rates: OutputRates
    read_buffers: ReadBuffers
    kernels_in_flight: int = 2
    dmas_in_flight: int = 4
    max_blockdep: int = 7
    max_block: Extents = Extents(128, 128, 1024)
    permits: Permits = Permits()

    @property
    def micro_block(self) -> Extents:
        return self.micro_blocks[0]

    @property
    def chaining_bytes(self) -> int:
        return 6 * self.macs


def _configuration(
    macs: int,
    streams: int,
    micro_blocks: list[tuple[int, int, int]],
    memories_kib: tuple[int, int, int],
    rates: OutputRates,
    buffers: ReadBuffers,
) -> Accelerator:
    ifm, accumulators, output = (size * _KIB for size in memories_kib)
    shapes = tuple(Extents(*shape) for shape in micro_blocks)
    name = f"ethos-u85-{macs}"
    return Accelerator(name, macs, streams, shapes, ifm, accumulators, output, rates, buffers)


ACCELERATORS = (
    _configuration(
        128,
        1,
        [(1, 2, 8), (1, 1, 16)],
        (8, 8, 2),
        OutputRates(2, 2, 2, 1, 1, 1, 2),
        ReadBuffers(64, 64, 128, 128, 104),
    ),
    _configuration(
        256,
        1,
        [(2, 2, 8), (1, 4, 8), (1, 2, 16)],
        (16, 16, 2),
        OutputRates(4, 4, 4, 2, 2, 2, 4),
        ReadBuffers(104, 104, 128, 128, 128),
    ),
    _configuration(
        512,
        2,
        [(2, 2, 16), (1, 4, 16)],
        (16, 32, 4),
        OutputRates(8, 8, 4, 2, 4, 4, 8),
        ReadBuffers(128, 128, 256, 256, 128),
    ),
    _configuration(
        1024,
        4,
        [(2, 2, 32), (1, 4, 32), (2, 4, 16)],
        (16, 64, 4),
        OutputRates(16, 8, 4, 2, 8, 4, 8),
        ReadBuffers(256, 256, 416, 208, 256),
    ),
    _configuration(
        2048,
        4,
        [(2, 2, 64), (1, 4, 64), (4, 4, 16)],
        (32, 128, 8),
        OutputRates(32, 16, 8, 4, 16, 8, 16),
        ReadBuffers(256, 256, 512, 256, 256),
    ),
)
CONFIGURATIONS = {npu.name: npu for npu in ACCELERATORS}
