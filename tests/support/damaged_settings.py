"""Seeded damage to settings files."""

import re

import pytest

from npuc.errors import InputError
from support.damage import attempt, memory_cap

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
