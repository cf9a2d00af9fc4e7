"""The former home of these names."""

from collections.abc import Iterable

from npuc_ethosu.arch.interface import TableUse
from npuc_ethosu.arch.tables import assign_slots
from npuc_ethosu.arch.u55.hardware import Accelerator

__all__ = ["TableUse", "table_uses"]


def table_uses(tables: Iterable[bytes | None], npu: Accelerator) -> list[TableUse]:
    return assign_slots(tables, npu.destroys_tables)
