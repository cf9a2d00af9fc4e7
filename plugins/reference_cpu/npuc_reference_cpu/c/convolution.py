"""Convolutions and fully connected layers, whose constant weights are laid out for speed."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from npuc.c import Argument, Code
from npuc.ir import Array, DType, Op
from npuc_reference_cpu.c.common import (
    Bindings,
    biases,
    constant,
    is_float,
    require,
    result_range,
    use,
    window,
)
from npuc_reference_cpu.c.products import channel_finish, channel_scales, dense_as_matmul
from npuc_reference_cpu.parameters.scaling import Accumulation, accumulation, unquantized_range
from npuc_reference_cpu.parameters.windows import Axis, window_axes

# 32 bits hold the sum of this many products of a 16-bit value and an 8-bit weight.
_MOST_16_BIT_TAPS = 511
# And of this many products of two 8-bit values.
_MOST_8_BIT_TERMS = 2**17 - 1


class _Layer(NamedTuple):
    """Any of the layers as a grouped convolution. `filters` has a row for each output channel."""

    op: Op
    batches: int
    depth: int
    rows: Axis
    columns: Axis
    filters: Array

    @property
    def groups(self) -> int:
        return self.depth * self.rows.taps * self.columns.taps // int(self.filters.shape[1])

    @property
    def window(self) -> Argument:
        return window(self.batches, self.depth, self.rows, self.columns)

    def biases(self, dtype: DTypeLike) -> Array:
        return biases(self.op.optional(2), len(self.filters), dtype)

    def in_fours(self, array: Array) -> Array:
        """An entry or a row for each channel, with zeros to fill each group's last four."""
        grouped = array.reshape(self.groups, len(self.filters) // self.groups, -1)
        return np.pad(grouped, [(0, 0), (0, -grouped.shape[1] % 4), (0, 0)]).ravel()

    def scaling(self) -> Accumulation:
        return accumulation(self.op, self.op.input(0), self.op.input(1), self.op.optional(2))


def _signed(layer: _Layer, scaling: Accumulation) -> tuple[Array, int]:
    """The filters as int8, and what to add to each weight to take its zero point away."""
    shift = 128 if layer.filters.dtype == np.uint8 else 0
    filters = (layer.filters.astype(np.int16) - shift).astype(np.int8)
    return filters, shift - scaling.weight_zero_point


def _over_patches(layer: _Layer, code: Code, kernel: str, fill: int, **fields: Argument) -> None:
    source = layer.op.input(0)
    size, length = source.dtype.size_bytes, layer.filters.shape[1]
    flip = 128 if source.dtype is DType.UINT8 else 0
    use(code, kernel)
    record = code.record(
        f"npuc_{kernel}_params",
        patches=(layer.window, size, layer.groups, layer.depth // layer.groups * size, flip, fill),
        channels=len(layer.filters) // layer.groups,
        length=length,
        **fields,
    )
    in_place = not flip and all(map(_is_one_tap_inside, (layer.rows, layer.columns)))
    scratch = None if in_place else code.scratch(length * size)
    code.call(f"npuc_{kernel}", record, source, layer.op.output, scratch)


def _is_one_tap_inside(axis: Axis) -> bool:
    return axis.taps == 1 and (axis.windows - 1) * axis.stride < axis.elements


def _interleaved(layer: _Layer, filters: Array) -> Array:
    """The weights in the order that rows.h describes."""
    length = filters.shape[1]
    fours = layer.in_fours(filters).reshape(-1, 4, length)
    whole, rest = np.split(fours, [length - length % 16], axis=2)
    blocks = whole.reshape(len(fours), 4, -1, 16).swapaxes(1, 2)
    joined = np.hstack([part.reshape(len(fours), -1) for part in (blocks, rest)])
    return np.pad(joined.ravel(), (0, 16))


def _scales_8(layer: _Layer, pad: Callable[[Array], Array]) -> Argument:
    """An `npuc_scales_8`."""
    multipliers, shifts = channel_scales(layer.scaling(), len(layer.filters))
    zero_point, low, high = result_range(layer.op)
    # A channel whose weights are all zero may have no multiplier, and then any shift serves.
    shifts[multipliers == 0] = -2
    plain = low >= zero_point and bool(shifts.max() <= -2)
    return pad(multipliers), pad(shifts), plain, (zero_point, low, high)


def _conv_8(layer: _Layer, code: Code) -> None:
    require(layer.filters.shape[1] <= _MOST_8_BIT_TERMS, "filters this large")
    scaling = layer.scaling()
    filters, weight_offset = _signed(layer, scaling)
    # The kernel sums int8 value * (weight + offset). The zero point's share of that is constant.
    zero_point = scaling.input_zero_point - (128 if layer.filters.dtype == np.uint8 else 0)
    totals = filters.sum(axis=1, dtype=np.int64) + weight_offset * filters.shape[1]
    bias = (layer.biases(np.int64) - zero_point * totals).astype(np.int32)
    _over_patches(
        layer,
        code,
        "conv_8",
        zero_point,
        weight_offset=weight_offset,
        weights=_interleaved(layer, filters),
        biases=layer.in_fours(bias),
        scales=_scales_8(layer, layer.in_fours),
    )


def _convolve(layer: _Layer, code: Code) -> None:
    source = layer.op.input(0)
    if is_float(source):
        low, high = unquantized_range(layer.op)
        bias = layer.biases(np.float32)
        _over_patches(
            layer, code, "conv_float", 0, weights=layer.filters, biases=bias, low=low, high=high
        )
    elif source.dtype is DType.INT16:
        scaling = layer.scaling()
        totals = layer.filters.sum(axis=1, dtype=np.int64)
        bias = layer.biases(np.int64) - scaling.input_zero_point * totals
        finish = channel_finish(layer.op, scaling, bias)
        weights = _interleaved(layer, layer.filters)
        _over_patches(layer, code, "conv_16", 0, weights=weights, finish=finish)
    else:
        _conv_8(layer, code)


def _image_layer(op: Op, filters: Array) -> _Layer:
    batches, _, _, depth = op.input(0).shape
    axes, filters = window_axes(op), filters.reshape(len(filters), -1)
    if all(axis.taps == axis.stride == 1 for axis in axes):
        return _pointwise_layer(op, depth, filters)
    return _Layer(op, batches, depth, *axes, filters)


def _pointwise_layer(op: Op, depth: int, filters: Array) -> _Layer:
    """All the pixels as one row, which spares the kernel the work at the start of each."""
    count = op.input(0).type.elements // depth
    return _Layer(op, 1, depth, Axis(1, 1, 1, 1, 1, 0), Axis(count, count, 1, 1, 1, 0), filters)


def conv_2d(op: Op, code: Code) -> None:
    _convolve(_image_layer(op, constant(op.input(1), "weights")), code)


def fully_connected(op: Op, code: Code) -> None:
    source, weights = op.input(0), op.input(1)
    depth = weights.shape[1]
    wide_weights = weights.zero_point or weights.dtype is DType.INT16
    in_double = not is_float(source) and accumulation(op, source, weights, None).real_scales
    unusual = (
        (source.dtype is DType.INT16 and wide_weights) or in_double or depth > _MOST_8_BIT_TERMS
    )
    if weights.data is None or unusual:
        dense_as_matmul(op, code)
    else:
        _convolve(_pointwise_layer(op, depth, weights.data), code)


def _with_spares(array: Array) -> Array:
    """So that a whole vector may be loaded from any entry."""
    return np.pad(array.ravel(), (0, 8))


def depthwise_conv_2d(op: Op, code: Code) -> None:
    layer = _image_layer(op, np.moveaxis(constant(op.input(1), "weights"), 3, 0))
    source = op.input(0)
    channels, taps = layer.filters.shape
    too_long = source.dtype is DType.INT16 and taps > _MOST_16_BIT_TAPS
    if channels != layer.depth or is_float(source) or too_long:
        _convolve(layer, code)
        return
    scaling = layer.scaling()
    filters, weight_offset = _signed(layer, scaling)
    fields: dict[str, Argument]
    if source.dtype is DType.INT16:
        fields = {"finish": channel_finish(op, scaling, layer.biases(np.int64))}
    else:
        fields = {
            "input_offset": -scaling.input_zero_point,
            "weight_offset": weight_offset,
            "biases": _with_spares(layer.biases(np.int32)),
            "scales": _scales_8(layer, _with_spares),
        }
    use(code, "depthwise")
    record = code.record(
        "npuc_depthwise_params", window=layer.window, weights=_with_spares(filters.T), **fields
    )
    code.call(f"npuc_depthwise_{op.output.dtype}", record, source, op.output)


BINDINGS: Bindings = {
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "FULLY_CONNECTED": fully_connected,
}
