import struct

import pytest

from npuc_ethosu.arch.payload import build_payload
from npuc_ethosu.arch.u55.hardware import ACCELERATORS, CONFIGURATIONS


@pytest.mark.parametrize("npu", ACCELERATORS, ids=lambda npu: npu.name)
def test_the_config_word_is_the_one_in_the_payload(npu):
    assert struct.unpack_from("<I", build_payload(npu.name, b""), 8) == (npu.config_word,)


def test_only_small_parts_give_the_tables_banks_to_other_operations():
    small, large = CONFIGURATIONS["ethos-u55-64"], CONFIGURATIONS["ethos-u55-128"]
    assert (small.top_bank(has_table=False), small.top_bank(has_table=True)) == (16, 14)
    assert (large.top_bank(has_table=False), large.top_bank(has_table=True)) == (22, 22)
    assert large.table_address(3) == 22 * 1024 + 3 * 256
