"""Damaged settings either load or raise InputError, under a cap on time and memory."""

import re
from pathlib import Path

import pytest

from npuc.errors import InputError
from npuc.target import describe
from npuc.target.writing import target_yaml
from npuc_ethosu.vela.ini import import_vela_ini
from support.damage import attempt, memory_cap
from support.settings import BOARD_INI, BOARD_YAML

WORDS = [
    *b"[ ] { } : , - ? * & ! | > ' \" % = ; # ~ --- <<: [] {} *a &a".split(),
    *b"!!set null nan inf 1e999 1e99 -1 0 .5 0x10 1,024 flash cache".split(),
    *b"name extends memories backends inherit sram Dram Axi1 [DEFAULT] board.yaml / .".split(),
    *[b"", b"\n", b"\t", b"\r", b"\0", b"\xff", b"\xc2\x85", b'"\\0"', b'"\\ud800"', b"9" * 5000],
]
ROUNDS = [300, pytest.param(20_000, marks=pytest.mark.long)]


def mutated(text, rng):
    pieces = re.findall(rb"[\w.-]+|.", text.encode(), re.DOTALL)
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(pieces))
        pieces[start : start + rng.choice([0, 1, 1, 1, 8])] = rng.choice(
            [[rng.choice(WORDS)], [rng.choice(pieces)], [rng.randbytes(1)], pieces[-9:]]
        )
    return b"".join(pieces)


def count_refusals(read, text, rounds):
    refused = 0
    with memory_cap():
        for seed in range(rounds):
            with attempt(seed) as rng:
                try:
                    read(mutated(text, rng))
                except InputError:
                    refused += 1
    return refused


@pytest.mark.parametrize("rounds", ROUNDS)
def test_damaged_target_files(load, rounds):
    def read(content):
        target = load(content)
        assert describe(load(target_yaml(target))) == describe(target)

    assert rounds / 2 < count_refusals(read, BOARD_YAML, rounds) < rounds


@pytest.mark.parametrize("rounds", ROUNDS)
def test_damaged_vela_ini_files(rounds):
    def read(content):
        Path("vela.ini").write_bytes(content)
        import_vela_ini(Path("vela.ini"), "ethos-u55-128", "Fast")

    assert rounds / 2 < count_refusals(read, BOARD_INI, rounds) < rounds
