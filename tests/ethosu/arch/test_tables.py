"""Which slot each lookup table gets, and when it must be loaded."""

from npuc_ethosu.arch import TableUse, architecture
from npuc_ethosu.arch.tables import assign_slots


def table_uses(tables, npu):
    return assign_slots(tables, architecture(npu).destroys_tables)


def test_a_table_keeps_its_slot_until_it_is_the_oldest():
    tables = [bytes([n]) * 256 for n in range(9)]
    uses = table_uses([*tables[:8], tables[0], None, tables[8]], "ethos-u55-128")
    assert [use.idle_from for use in uses[:8]] == [0] * 8
    assert uses[8:] == [TableUse(tables[0], 0, None), TableUse(), TableUse(tables[8], 1, 2)]


def test_small_npus_lose_their_tables_to_other_operations():
    table = bytes(256)
    uses = table_uses([table, table, None, table], "ethos-u55-32")
    assert [use.idle_from for use in uses] == [0, None, None, 3]
