"""The U85's lookup tables. Tanh and sigmoid, which the U55 has built in, need one too."""

from __future__ import annotations

from functools import cache

import numpy as np

from npuc.ir import DType
from npuc_ethosu.arch.units import TABLE_SLOT_BYTES
from npuc_ethosu.ir.program import Activation, Kernel

# By the types of the index and of the entries.
_KINDS = {
    (DType.UINT8, DType.UINT8): 1,
    (DType.INT8, DType.INT8): 4,
    (DType.INT8, DType.INT16): 5,
    (DType.INT8, DType.INT32): 7,
    (DType.INT16, DType.INT16): 8,
}
_FUNCTIONS = {"tanh": 10, "sigmoid": 11}
_NUMBER_SHIFT = 5
# What TFLite's table adds to each 65536 * sigmoid(i / 24), rounded down, to interpolate well.
_NUDGES = (
    "0110101011111111111111111111221112121111111211111111111111111111"
    "1011101011111111111110111100011001111101000110111011101100010011"
    "0101001100011010111110111100110010000001010001000110101001110000"
    "0111001101101010101001011011001100110001100001110000011111000001"
)


def table_of(kernel: Kernel) -> bytes | None:
    """The members of a chain have at most one between them."""
    for member in kernel.chain or (kernel,):
        if table := _sigmoid_table() if member.activation.builtin else member.activation.table:
            return table
    return None


def table_bits(activation: Activation, dtype: DType, slot: int) -> int:
    """The kind and number in ACTIVATION. Tables are numbered in units of their own size."""
    if activation.builtin:
        return _FUNCTIONS[activation.builtin]
    if activation.table is None:
        return 0
    number = slot * TABLE_SLOT_BYTES // len(activation.table)
    return _KINDS[activation.clip or dtype, dtype] | number << _NUMBER_SHIFT


@cache
def _sigmoid_table() -> bytes:
    """A base and a slope for each i from -256, of the sigmoid less a half. Tanh reads it too."""
    exact = 65536 / (1 + np.exp(-np.arange(256) / 24))
    upper = exact.astype(np.int64) + np.array(list(_NUDGES), np.int64) - 32768
    points = np.concatenate([-upper[-1:], -upper[:0:-1], upper, upper[-1:]])
    return np.stack([points[:-1], np.diff(points)], axis=1).astype("<i2").tobytes()
