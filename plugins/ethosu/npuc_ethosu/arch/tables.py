"""Which lookup tables are in SHRAM, and where."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from npuc_ethosu.arch.u55.hardware import TABLE_SLOT_BYTES, Accelerator


class TableUse(NamedTuple):
    """Unless `idle_from` is None the table must be loaded first, but not before that operation."""

    table: bytes | None = None
    slot: int = 0
    idle_from: int | None = None


def table_uses(tables: Iterable[bytes | None], npu: Accelerator) -> list[TableUse]:
    """For operations in order. A table stays until its slots are the least recently used."""
    held: list[bytes | None] = [None] * npu.table_slots
    used = [0] * npu.table_slots
    uses = []
    for clock, table in enumerate(tables, 1):
        if table is None:
            if npu.destroys_tables:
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
