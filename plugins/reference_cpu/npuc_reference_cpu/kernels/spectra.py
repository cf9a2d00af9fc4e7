"""Fourier transforms, and the parts of their complex results."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from npuc.ir import Array, DType, Op
from npuc_reference_cpu.checks import FLOAT, require, require_shape, require_type
from npuc_reference_cpu.kernels.common import Kernels, integers

_PARTS: dict[str, Callable[[Array], Array]] = {
    "COMPLEX_ABS": np.absolute,
    "IMAG": np.imag,
    "REAL": np.real,
}


def rfft_2d(op: Op, x: Array, lengths: Array) -> Array:
    """In double, as in LiteRT. The input is cut to `lengths`, or padded with zeros."""
    require_type(op, FLOAT, op.input(0))
    require_type(op, {DType.COMPLEX64}, op.output)
    height, width = integers(op, lengths)
    require(op, height.bit_count() == width.bit_count() == 1, "a length that is no power of two")
    require_shape(op, (*x.shape[:-2], height, width // 2 + 1))
    return np.fft.rfft2(x.astype(np.float64), (height, width)).astype(np.complex64)


def part(op: Op, x: Array) -> Array:
    require_type(op, {DType.COMPLEX64}, op.input(0))
    require_type(op, FLOAT, op.output)
    return np.asarray(_PARTS[op.kind](x.astype(np.complex128)), np.float32)


KERNELS: Kernels = {**dict.fromkeys(_PARTS, part), "RFFT2D": rfft_2d}
