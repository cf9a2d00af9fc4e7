"""What reading and writing a feature map in blocks costs a memory.

A run of bytes shorter than the memory's burst takes as long as a whole burst. Each function gives
the bytes that one element is charged as.
"""

from __future__ import annotations

from npuc.target import Memory
from npuc_ethosu.arch.units import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Size
from npuc_ethosu.ir.shape import Access

_LONGEST_WRITE_BYTES = 64  # of one pixel


def stored_depth(access: Access, depth: int) -> int:
    """Bricks are read and written whole."""
    return round_up(depth, BRICK_DEPTH) if access.bricks else depth


def read_bytes(access: Access, memory: Memory, width: int, depth: int, whole: int) -> float:
    """In blocks of `width` and `depth`, from `whole` channels.

    A block that takes all channels of dense pixels reads each of its rows as one run of bytes.
    """
    if access.bricks:
        return _charged(access, memory, BRICK_DEPTH * width)
    if not access.dense:
        return _charged(access, memory, min(depth, whole))
    return _charged(access, memory, whole * width if depth >= whole else depth)


def written_bytes(access: Access, memory: Memory, block: Size, whole: int, cores: int = 1) -> float:
    """In such blocks, to `whole` channels. Each core writes 16 channels at a time."""
    if access.bricks:
        run = BRICK_DEPTH * block.width * cores
    elif access.dense and whole <= min(block.depth, BRICK_DEPTH):
        run = whole * block.width
    else:
        run = min(_LONGEST_WRITE_BYTES // access.element_bytes, BRICK_DEPTH * cores, block.depth)
        run = run if access.dense else min(run, whole)
    return _charged(access, memory, run)


def _charged(access: Access, memory: Memory, run_elements: int) -> float:
    return max(access.element_bytes, memory.burst_bytes / run_elements)
