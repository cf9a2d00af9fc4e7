"""The C that hands a compiled region to Arm's driver."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from npuc.c import Code
from npuc.compilation import Region
from npuc.ir import Value
from npuc.target import Target, WeightMemory
from npuc_ethosu.scheduler.homes import FIRST_WEIGHT_BASE

_HEADER = Path(__file__).with_name("ethosu_call.h")
_MOST_BASES = 8


class _Base(NamedTuple):
    """As `npuc_ethosu_base` in the header."""

    address: str | None
    in_arena: bool
    offset: int
    size_bytes: int


def call_driver(region: Region, code: Code) -> None:
    payload, constants, arena, cache = region.call.operands[:4]
    assert payload.data is not None and constants.data is not None
    cache_address = code.cache(cache.type.size_bytes)
    bases = [
        _Base(code.shared(constants.data), False, 0, constants.type.size_bytes),
        _in_arena(0, arena.type.size_bytes),
        # Without dedicated SRAM the stream never uses this base. Its size is then 0, because a
        # driver that has fast memory refuses a size above that memory's.
        _Base(cache_address, False, 0, cache.type.size_bytes) if cache_address else _in_arena(0, 0),
        *_weights(region, code),
        *_operands(region, code),
    ][:_MOST_BASES]
    code.include(_HEADER)
    record = code.record(
        "npuc_ethosu_region",
        payload=code.shared(payload.data),
        payload_bytes=payload.type.size_bytes,
        count=len(bases),
        bases=bases,
    )
    code.launch("npuc_ethosu_run", record, "arena")


def port_settings(target: Target) -> dict[str, int]:
    """How the driver routes the command stream and each base: 0 and 1 are the port for SRAM.

    The U55 and U65 call their ports AXI0 and AXI1. On a U85 a value picks a MEM_ATTR entry, and the
    driver's entries give the same routes. Where the driver's default has the right port, it stays.
    """
    arena, constants, cache = target.layout[:3]
    fast = cache or ("sram" if constants == arena else arena)
    return {
        "NPU_QCONFIG": 1 if constants == fast else 2,
        "NPU_REGIONCFG_0": 1 if constants == fast else 3,
        "NPU_REGIONCFG_1": 0 if arena == fast else 2,
        "NPU_REGIONCFG_2": 1,
        # A stream uses these only for state that TFLite Micro keeps, which is beside the arena.
        **{f"NPU_REGIONCFG_{base}": 2 for base in range(3, _MOST_BASES) if arena != fast},
        # The C has no such state, and reaches its further memories for weights there.
        **{
            f"NPU_REGIONCFG_{base}": 1 if _is_sram(home, target) else 3
            for base, home in enumerate(target.weight_memories, FIRST_WEIGHT_BASE)
        },
    }


def _is_sram(home: WeightMemory, target: Target) -> bool:
    """RAM that is slower than the SRAM is taken to be external."""
    rate, sram_rate = (target.memories[name].bytes_per_cycle for name in (home.memory, "sram"))
    return home.is_copied and rate >= sram_rate and home.memory != "dram"


def _weights(region: Region, code: Code) -> Iterator[_Base]:
    for (memory, size_bytes), pool in zip(region.weight_bytes.items(), region.inputs, strict=False):
        assert pool.data is not None
        yield _Base(code.shared(pool.data, memory if size_bytes else None), False, 0, size_bytes)


def _operands(region: Region, code: Code) -> list[_Base]:
    """The stream reaches these through the arena. They tell the driver's cache hooks what moves."""
    if region.packs:
        return [_in_arena(pack.offset, pack.size_bytes) for pack in region.packs]
    values: tuple[Value, ...] = (*region.inputs, *region.outputs)
    offsets = [(code.offset(value), value.type.size_bytes) for value in values]
    return [_in_arena(offset, size) for offset, size in offsets if offset is not None]


def _in_arena(offset: int, size_bytes: int) -> _Base:
    """The driver refuses any base that is not a multiple of 16, whether it is used or not."""
    return _Base(None, True, offset - offset % 16, size_bytes + offset % 16)
