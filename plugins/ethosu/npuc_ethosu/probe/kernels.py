"""Kernels over noise, scaled so that their results fill the output's range and seldom saturate."""

from __future__ import annotations

import math

import numpy as np

from npuc_ethosu.arch.jobs import Padding
from npuc_ethosu.ir.program import Kernel, Operation, Scalar, Scale, Upscale, View, Weights, Window
from npuc_ethosu.ir.scales import full_range
from npuc_ethosu.probe.bench import noise

_MULTIPLIER, _MULTIPLIER_BITS = 23171, 15  # short enough for every kind of scale record
_WEIGHT_BITS = 4


def scale_to(ofm: View, bits: float) -> Scale:
    """For values of that many bits."""
    return Scale(_MULTIPLIER, _MULTIPLIER_BITS + round(bits) - 8 * ofm.dtype.size_bytes)


def convolution(
    ifm: View,
    ofm: View,
    padding: Padding | None = None,
    operation: Operation = Operation.CONV,
    upscale: Upscale = Upscale.NONE,
) -> Kernel:
    """With the window that takes the padded input to the output's size."""
    top, left, bottom, right = padding or Padding()
    factor = 1 if upscale is Upscale.NONE else 2
    height = ifm.shape.height * factor + top + bottom - ofm.shape.height + 1
    width = ifm.shape.width * factor + left + right - ofm.shape.width + 1
    shape = ofm.shape.depth, height, width, ifm.shape.depth if operation is Operation.CONV else 1
    values = noise(math.prod(shape)).view(np.int8).astype(np.int16) >> 8 - _WEIGHT_BITS | 1
    bits = 8 * ifm.dtype.size_bytes + _WEIGHT_BITS - 1 + math.log2(math.prod(shape[1:])) / 2
    each = (np.full(ofm.shape.depth, value) for value in (5, *scale_to(ofm, bits)))
    window = Window(height, width, pad_top=top, pad_left=left, upscale=upscale)
    weights = Weights(values.reshape(shape), *each)
    return Kernel(operation, ifm, ofm, full_range(ofm.dtype), window=window, weights=weights)


def binary(operation: Operation, ifm: View, ifm2: View, ofm: View) -> Kernel:
    bits = 8 * ifm.dtype.size_bytes
    scale = scale_to(ofm, 2 * bits - 2 if operation is Operation.MUL else bits)
    return Kernel(operation, ifm, ofm, full_range(ofm.dtype), ifm2, scale=scale)


def copy(ifm: View, ofm: View) -> Kernel:
    ifm, ofm = ifm._replace(zero_point=0), ofm._replace(zero_point=0)
    least = Scalar(ifm.dtype.limits[0], ifm.dtype)
    return Kernel(Operation.MAX, ifm, ofm, full_range(ofm.dtype), least)


def with_table(kernel: Kernel) -> Kernel:
    """Of an 8-bit output. No two entries are equal."""
    table = (np.arange(256) * 77 + 13).astype(np.uint8).tobytes()
    return kernel._replace(activation=kernel.activation._replace(table=table))
