"""Compresses a stream of weights with whichever of two encoders makes less of it.

Arm's encoder suits sparse weights and those with few values. For the rest, which is most layers,
plain Golomb-Rice slices around the padding are a few per cent smaller and much quicker to write.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from npuc.ir import Array
from npuc_ethosu.arch import codec
from npuc_ethosu.arch.compression.forecast import count_codes, forecast_bits
from npuc_ethosu.arch.compression.packing import pack, pack_sections
from npuc_ethosu.arch.compression.slicing import Plan, plan_slices

__all__ = ["compress", "compressed_bits"]

_SECTION_BITS = 100  # of a typical header, with its palette
_WORTH_SECTIONS = 0.99  # as a share of the size, since they take longer to encode


def compress(weights: Array, cuts: Sequence[int] = ()) -> bytes:
    """Weights that are already in the hardware's order, to a multiple of 16 bytes.

    Arm's encoder may start afresh at the `cuts`, between which two kinds of section take turns.
    """
    plan, bits = _as_one_section(weights)
    if _sectioned_bits(weights, cuts) < _WORTH_SECTIONS * bits:
        return pack_sections(np.split(weights, cuts))
    return pack(weights, plan) if plan else codec.encode(weights)


def compressed_bits(weights: Array, cuts: Sequence[int] = ()) -> float:
    """About the size of what `compress` makes, less the stream's header."""
    _, bits = _as_one_section(weights)
    return min(bits, _sectioned_bits(weights, cuts))


def _as_one_section(weights: Array) -> tuple[Plan | None, float]:
    """Our plan, unless Arm's encoder is forecast to do better; and the bits of the better."""
    counts = count_codes(weights)
    plan, bits = plan_slices(weights, counts), forecast_bits(weights, counts)
    return (plan, plan.bits) if plan and plan.bits <= bits else (None, bits)


def _sectioned_bits(weights: Array, cuts: Sequence[int]) -> float:
    if not cuts:
        return math.inf
    sections = np.split(weights, cuts)
    kinds = (np.concatenate(sections[first::2]) for first in (0, 1))
    return sum(forecast_bits(kind, count_codes(kind)) for kind in kinds) + _SECTION_BITS * len(cuts)
