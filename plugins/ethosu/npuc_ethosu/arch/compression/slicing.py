"""Cuts a weight stream into slices: its long runs of zeros, or gaps, and the spans between them.

The hardware's order pads windows and channels with zeros. Coded among the weights each takes six
bits, and coded as runs they add a bit to every weight. In a slice of their own each takes a bit.
"""

from typing import NamedTuple

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch.codec import UNCOMPRESSED
from npuc_ethosu.arch.compression.forecast import CODES

GROUP = 8  # weights. Padding comes in whole groups, so no slice starts inside one.
CHUNK_SYMBOLS = 12
HEADER_BITS, PALETTE_BITS = 23, 13  # of a slice, and of the empty palette that starts a section
LONGEST_PLAIN_GAP = 48  # a longer one is cheaper as a zero run, which takes two new palettes

_MOST_QUOTIENT = 31
_DIVISORS = np.arange(6)[:, None]
_CODE_BITS = (np.arange(CODES) >> _DIVISORS) + 1 + _DIVISORS  # by divisor and code
_SLICE_BITS = HEADER_BITS + CHUNK_SYMBOLS // 2  # its last chunk is half empty, on average
_RUN_BITS = HEADER_BITS + 2 * PALETTE_BITS + 30  # of the section for a zero run, beside 1 for 8


class Plan(NamedTuple):
    """`edges` are where each gap starts and ends. All other weights have the one `divisor`.

    If that is `UNCOMPRESSED` each takes `code_bits`. `bits` is about the size of it all.
    """

    edges: Array
    divisor: int
    code_bits: int
    bits: float


def plan_slices(weights: Array, counts: Array) -> Plan | None:
    """`counts` are those of the weights' codes. None for a stream that has no such plan."""
    if weights.size % GROUP or counts[0] == weights.size:
        return None
    edges = _gaps(weights)
    lengths = edges[:, 1] - edges[:, 0]
    counts = counts.copy()
    counts[0] -= lengths.sum()
    largest = int(np.flatnonzero(counts)[-1])
    least = max(largest.bit_length() - _MOST_QUOTIENT.bit_length(), 0)
    sizes = _CODE_BITS[least:] @ counts
    divisor, bits = least + int(sizes.argmin()), int(sizes.min())
    code_bits = max(largest.bit_length(), 2)
    if code_bits * counts.sum() <= bits:
        divisor, bits = UNCOMPRESSED, code_bits * int(counts.sum())
    if len(lengths):
        is_plain = lengths <= LONGEST_PLAIN_GAP
        gap_bits = np.where(is_plain, HEADER_BITS + lengths, _RUN_BITS + lengths // 8)
        bits += int(gap_bits.sum()) + _SLICE_BITS * len(lengths)
    return Plan(edges, divisor, code_bits, bits)


def _gaps(weights: Array) -> Array:
    """Runs of zeros, as [gap, start or end]. A single group would not pay for its headers."""
    is_zero = np.zeros(weights.size // GROUP + 2, bool)
    is_zero[1:-1] = (weights != 0).view(np.uint64) == 0
    edges = np.flatnonzero(is_zero[1:] != is_zero[:-1]).reshape(-1, 2)
    return GROUP * edges[edges[:, 1] - edges[:, 0] > 1]
