"""What differs between the five sizes of the U85."""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.simulator.sizes import Size

TABLE_RAM_BYTES = 2048
KERNELS_IN_FLIGHT = 2
DMAS_IN_FLIGHT = 4

Area = tuple[int, int]


class MicroBlock(NamedTuple):
    """The IFM RAM is allocated in `ifm_units`, for pixels of up to 16, 32, or more bytes."""

    size: Size
    ifm_units: tuple[Area, Area, Area]


class Npu(NamedTuple):
    """`depthwise_filler` is the empty taps after every ten, for 8-bit and for 16-bit inputs."""

    macs: int
    weight_streams: int
    ifm_ram_bytes: int
    depthwise_filler: tuple[int, int]
    micro_blocks: tuple[MicroBlock, ...]

    @property
    def accumulator_bytes(self) -> int:
        return 64 * self.macs

    @property
    def chaining_bytes(self) -> int:
        return 6 * self.macs


_SQUARE, _ROW = ((2, 2), (1, 2), (1, 1)), ((1, 4), (1, 2), (1, 1))
_MICRO_BLOCKS = {
    128: {(1, 2, 8): ((1, 2), (1, 1), (1, 1)), (1, 1, 16): ((1, 2), (1, 1), (1, 1))},
    256: {(2, 2, 8): _SQUARE, (1, 4, 8): _ROW, (1, 2, 16): _SQUARE},
    512: {(2, 2, 16): _SQUARE, (1, 4, 16): _ROW},
    1024: {
        (2, 2, 32): ((2, 4), (2, 2), (1, 2)),
        (1, 4, 32): ((2, 4), (1, 4), (1, 2)),
        (2, 4, 16): ((2, 4), (2, 2), (1, 2)),
    },
    2048: {
        (2, 2, 64): ((4, 4), (2, 4), (2, 2)),
        (1, 4, 64): ((4, 4), (2, 4), (1, 4)),
        (4, 4, 16): ((4, 4), (2, 4), (2, 2)),
    },
}


def _npu(macs: int, weight_streams: int, ifm_ram_kib: int, filler: tuple[int, int]) -> Npu:
    blocks = tuple(MicroBlock(Size(*size), units) for size, units in _MICRO_BLOCKS[macs].items())
    return Npu(macs, weight_streams, 1024 * ifm_ram_kib, filler, blocks)


NPUS = {
    "ethos-u85-128": _npu(128, 1, 8, (0, 2)),
    "ethos-u85-256": _npu(256, 1, 16, (0, 2)),
    "ethos-u85-512": _npu(512, 2, 16, (2, 2)),
    "ethos-u85-1024": _npu(1024, 4, 16, (6, 6)),
    "ethos-u85-2048": _npu(2048, 4, 32, (6, 6)),
}
