"""Damaged settings either load or raise InputError, under a cap on time and memory."""

import pytest

from npuc.target import describe
from npuc.target.writing import target_yaml
from support.damaged_settings import ROUNDS, count_refusals
from support.settings import BOARD_YAML


@pytest.mark.parametrize("rounds", ROUNDS)
def test_damaged_target_files(load, rounds):
    def read(content):
        target = load(content)
        assert describe(load(target_yaml(target))) == describe(target)

    assert rounds / 2 < count_refusals(read, BOARD_YAML, rounds) < rounds
