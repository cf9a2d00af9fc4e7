"""Sizes that are the same in every generation."""

from __future__ import annotations

from typing import NamedTuple

BRICK_DEPTH = 16  # the channels of a brick, in the NHCWB16 layout
ALIGNMENT = 16  # of bricks, weights, scales and DMAs
SUB_KERNEL = 8  # the hardware splits a larger window into parts of this height and width
TABLE_MEMORY_BYTES = 2048
TABLE_SLOT_BYTES = 256
# Register writes that start a further stripe or slice of a kernel, between other kernels' stripes.
COMMAND_BYTES = 100


class Extents(NamedTuple):
    height: int
    width: int
    depth: int


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
