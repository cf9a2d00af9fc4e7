"""Which lookup tables are in the NPU's table memory, and where."""

from __future__ import annotations

from collections.abc import Iterable

from npuc_ethosu.arch.interface import TableUse
from npuc_ethosu.arch.units import TABLE_MEMORY_BYTES, TABLE_SLOT_BYTES

_SLOTS = TABLE_MEMORY_BYTES // TABLE_SLOT_BYTES


def assign_slots(tables: Iterable[bytes | None], volatile: bool) -> list[TableUse]:
    """For operations in order. A table stays until its slots are the least recently used.

    It starts at a multiple of its own size. If the memory is `volatile`, an operation without a
    table overwrites it all.
    """
    held: list[bytes | None] = [None] * _SLOTS
    used = [0] * _SLOTS
    uses = []
    for clock, table in enumerate(tables, 1):
        if table is None:
            if volatile:
                held, used = [None] * len(held), [clock] * len(used)
            uses.append(TableUse())
            continue
        width = len(table) // TABLE_SLOT_BYTES
        last_used = {n: max(used[n : n + width]) for n in range(0, len(held), width)}
        present = [n for n in last_used if held[n : n + width] == [table] * width]
        slot = present[0] if present else min(last_used, key=last_used.__getitem__)
        uses.append(TableUse(table, slot, None if present else last_used[slot]))
        held[slot : slot + width], used[slot : slot + width] = [table] * width, [clock] * width
    return uses
