"""3-D convolutions, which LiteRT has for floats alone."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from npuc.ir import Array, Op
from npuc_reference_cpu.checks import FLOAT, require_type
from npuc_reference_cpu.kernels.common import Kernels, unquantized_result
from npuc_reference_cpu.kernels.products import add_float_matmul
from npuc_reference_cpu.kernels.windows import spans
from npuc_reference_cpu.parameters.windows import volume_axes

_Box = tuple[slice, ...]


def _taps(op: Op) -> Iterator[tuple[tuple[int, ...], _Box, _Box]]:
    """Each tap, with the windows in which it meets an element, and those elements."""
    for axes in product(*map(spans, volume_axes(op))):
        tap, windows, elements = zip(*axes, strict=True)
        yield tap, (slice(None), *windows), (slice(None), *elements)


def conv_3d(op: Op, x: Array, weights: Array, bias: Array | None = None) -> Array:
    require_type(op, FLOAT, *op.operands, op.output)
    sums = np.zeros(op.output.shape, np.float32)
    for tap, windows, elements in _taps(op):
        add_float_matmul(sums[windows], x[elements], weights[tap])
    return unquantized_result(op, sums if bias is None else sums + bias.ravel())


def conv_3d_transpose(
    op: Op, _shape: Array, weights: Array, x: Array, bias: Array | None = None
) -> Array:
    require_type(op, FLOAT, *op.operands[1:], op.output)
    sums = np.zeros(op.output.shape, np.float32)
    # The last tap first: that is the order in which input elements reach one output element.
    for tap, windows, elements in reversed(list(_taps(op))):
        add_float_matmul(sums[elements], x[windows], weights[tap].T)
    return unquantized_result(op, sums if bias is None else sums + bias.ravel())


KERNELS: Kernels = {"CONV_3D": conv_3d, "CONV_3D_TRANSPOSE": conv_3d_transpose}
