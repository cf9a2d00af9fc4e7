"""Compresses a stream of weights with whichever of two encoders makes less of it.

Arm's encoder suits sparse weights and those with few values. For the rest, which is most layers,
plain Golomb-Rice slices around the padding are a few per cent smaller and much quicker to write.
"""

from __future__ import annotations

from npuc.ir import Array
from npuc_ethosu.arch import codec
from npuc_ethosu.arch.compression.forecast import count_codes, forecast_bits
from npuc_ethosu.arch.compression.packing import pack
from npuc_ethosu.arch.compression.slicing import plan_slices

__all__ = ["compress", "compressed_bits"]


def compress(weights: Array) -> bytes:
    """Weights that are already in the hardware's order, to a multiple of 16 bytes."""
    counts = count_codes(weights)
    plan = plan_slices(weights, counts)
    if plan and plan.bits <= forecast_bits(weights, counts):
        return pack(weights, plan)
    return codec.encode(weights)


def compressed_bits(weights: Array) -> float:
    """About the size of what `compress` makes, less the stream's header."""
    counts = count_codes(weights)
    plan, bits = plan_slices(weights, counts), forecast_bits(weights, counts)
    return min(plan.bits, bits) if plan else bits
