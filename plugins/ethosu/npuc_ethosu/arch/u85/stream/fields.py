"""Encodings that both the writer and the readers of streams need."""

from __future__ import annotations

from enum import IntEnum

from npuc_ethosu.arch.u85.commands import Code, ElementwiseMode

Registers = dict[Code, int]
Commands = list[tuple[Code, int]]


class Storage(IntEnum):
    """Where an operand is, in bits 14 and 15 of its precision register."""

    MEMORY = 0
    CHAIN = 2
    NONE = 3  # a scalar, or an output that stays in the accumulators


STORAGE_SHIFT = 14
GLOBAL_SCALE_BIT = 1 << 8  # of OFM_PRECISION
REVERSE_SHIFT, TRANSPOSE_SHIFT = 9, 11  # in OFM_PRECISION
# Where each transposition puts the three axes.
STORED_ORDERS = {1: (1, 0, 2), 2: (0, 2, 1), 3: (1, 2, 0), 6: (2, 0, 1), 7: (2, 1, 0)}
SCALAR = 8  # as a value of a broadcast register
FAST_BIT, SPARSE_BIT = 1, 1 << 4  # of WEIGHT_FORMAT
WIDE_BIT = 1  # of ACC_FORMAT
MICRO_BLOCK_SHIFT = 8  # in ACC_FORMAT
MICRO_BLOCK_AREAS = ((1, 1), (1, 2), (1, 4), (2, 2), (2, 4), (4, 4))  # by their values there
ROUNDING_SHIFT = 45  # in the three scale registers

UNARY_MODES = (ElementwiseMode.LRELU, ElementwiseMode.ABS, ElementwiseMode.CLZ, ElementwiseMode.NOT)
WEIGHT_REGISTERS = tuple(
    (Code[f"WEIGHT{n}_BASE"], Code[f"WEIGHT{n}_LENGTH"]) for n in ("", 1, 2, 3)
)
