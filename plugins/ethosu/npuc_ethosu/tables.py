"""Which lookup tables are in SHRAM, and where."""

from __future__ import annotations

from npuc_ethosu.hardware import TABLE_SLOT_BYTES, Accelerator


class TableSlots:
    """A table stays until its slots are needed; the least recently used goes first."""

    def __init__(self, npu: Accelerator) -> None:
        self._npu = npu
        self._tables: list[bytes | None] = [None] * npu.table_slots
        self._used = [0] * npu.table_slots
        self._clock = 0

    def use(self, table: bytes | None) -> tuple[int, bool]:
        """The slot for the next operation's table, and whether it must be loaded there first."""
        if table is None:
            if self._npu.destroys_tables:
                self._tables = [None] * len(self._tables)
            return 0, False
        width = len(table) // TABLE_SLOT_BYTES
        starts = range(0, len(self._tables), width)
        held = [slot for slot in starts if self._tables[slot : slot + width] == [table] * width]
        slot = held[0] if held else min(starts, key=lambda s: max(self._used[s : s + width]))
        self._clock += 1
        self._tables[slot : slot + width] = [table] * width
        self._used[slot : slot + width] = [self._clock] * width
        return slot, not held
