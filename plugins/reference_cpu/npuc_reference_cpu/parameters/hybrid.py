"""Hybrid layers: floats in and out, with the integer weights of dynamic-range quantization.

LiteRT quantizes each row or image of the input to int8 by its own range, sums integer products,
and scales the sums back to floats. TFLite Micro has no such kernels.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType, Op, Value
from npuc.ir.attrs import BatchMatMulOptions, FullyConnectedOptions, SVDFOptions
from npuc_reference_cpu.checks import FLOAT, require, require_type

# Old converters declare signed weights as uint8, and LiteRT reads them as int8 all the same.
_WEIGHT_TYPES = frozenset({DType.INT4, DType.INT8, DType.UINT8})


class Hybrid(NamedTuple):
    """`scales` has an entry for each output channel.

    An `asymmetric` input has a zero point. With `scales_in_turn`, a sum is multiplied by the
    weights' scale and then by the input's, which rounds otherwise than by their product.
    """

    scales: Array
    asymmetric: bool
    scales_in_turn: bool


def is_hybrid(source: Value, weights: Value) -> bool:
    return source.dtype is DType.FLOAT32 and weights.dtype in _WEIGHT_TYPES


def signed(weights: Array) -> Array:
    return weights.view(np.int8)


def weight_scales(op: Op, weights: Value, channels: int) -> Array:
    require_type(op, _WEIGHT_TYPES, weights)
    quantization = weights.type.quantization
    scales = np.array(quantization.scales if quantization else (), np.float32)
    require(op, len(scales) in (1, channels), f"{len(scales)} scales for {channels} channels")
    return np.resize(scales, channels)


def hybrid(op: Op, channels: int) -> Hybrid:
    """For a layer whose weights are its second input."""
    require_type(op, FLOAT, op.output)
    scales = weight_scales(op, op.input(1), channels)
    if op.kind == "CONV_2D":
        is_grouped = op.input(0).shape[3] != op.input(1).shape[3]
        by_channel = is_grouped or len(set(scales.tolist())) > 1
        return Hybrid(scales, by_channel, by_channel)
    match op.attrs:
        case BatchMatMulOptions() | FullyConnectedOptions() | SVDFOptions() as options:
            return Hybrid(scales, options.asymmetric_quantize_inputs, scales_in_turn=False)
    return Hybrid(scales, asymmetric=True, scales_in_turn=False)
