"""What npuc takes a kernel to compute, for the few operations that the probes use.

It follows the NPU's IR and not the registers, so the simulator is an independent check of it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from npuc.ir import Array, DType
from npuc_ethosu.arch.jobs import Padding
from npuc_ethosu.ir.program import Kernel, Operation, Scale, Upscale
from npuc_ethosu.ir.scales import UNIT, apply_scale

_ELEMENTWISE = {
    Operation.ADD: np.add,
    Operation.SUB: np.subtract,
    Operation.MUL: np.multiply,
    Operation.MAX: np.maximum,
    Operation.SHL: np.left_shift,
}


def evaluate(kernel: Kernel, operands: Sequence[Array], padding: Padding) -> Array:
    """The elements that it stores, from int64 `operands` that are less their zero points."""
    scale = kernel.scale or UNIT
    if kernel.weights:
        sums = _convolved(kernel, operands[0], padding) + kernel.weights.biases
        scale = Scale(int(kernel.weights.multipliers[0]), int(kernel.weights.shifts[0]))
    elif kernel.operation is Operation.REDUCE_SUM:
        sums = operands[0].sum(axis=2, keepdims=True)
    elif kernel.operation is Operation.AVERAGE_POOL:
        sums = sliding_window_view(operands[0], kernel.window[:2], (0, 1)).sum(axis=(3, 4))
    else:
        sums = _ELEMENTWISE[kernel.operation](*operands)
    values = apply_scale(sums, scale, kernel.rounding)
    ofm, (low, high, table, *_) = kernel.ofm, kernel.activation
    if ofm.dtype is DType.INT32:
        return values
    clamped: Array = (values + ofm.zero_point).clip(low, high)
    if table is None:
        return clamped
    looked_up: Array = np.frombuffer(table, ofm.dtype.numpy)[clamped - ofm.dtype.limits[0]]
    return looked_up


def _convolved(kernel: Kernel, ifm: Array, padding: Padding) -> Array:
    """With a stride of 1, and one scale for all channels."""
    assert kernel.weights is not None
    if kernel.window.upscale is Upscale.ZEROS:
        ifm = np.kron(ifm, np.array([[[1], [0]], [[0], [0]]]))
    top, left, bottom, right = padding
    padded = np.pad(ifm, [(top, bottom), (left, right), (0, 0)])
    window, weights = kernel.window, kernel.weights.values.astype(np.int64)
    windows = sliding_window_view(padded, (window.height, window.width), (0, 1))
    if kernel.operation is Operation.DEPTHWISE:
        each: Array = np.einsum("hwcyx,cyx->hwc", windows, weights[..., 0])
        return each
    sums: Array = np.einsum("hwcyx,oyxc->hwo", windows, weights)
    return sums
