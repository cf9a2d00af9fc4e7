"""prune-channels: remove the channels that are provably constant, or that nothing reads.

A layer with a filter makes channels. They pass through operators that treat each channel by itself,
and end in other layers with filters. A channel can go if each of those either has no weight on it,
or sees a constant that it can add to its bias. Results stay the same, bit for bit.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from npuc.ir import Array, DType, Function, Module, Op, Quantization, Rewriter, Value, constant
from npuc.ir.analyses import all_dtypes, use_counts
from npuc.ir.attrs import DepthwiseConv2DOptions
from npuc.ir.visitor import visit
from npuc.passes import channels
from npuc.passes.simplifying import reshape_afresh


def prune_channels(module: Module) -> bool:
    changed = False
    for function, _ in visit(module):
        if all_dtypes(function) & channels.ACTIVATION_TYPES:
            changed |= _Pruner(function).run()
    return changed


class _Pruner:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._bounds = channels.channel_bounds(function)
        uses = use_counts(function)
        # Pruning a filter that several layers share would put copies of it in flash.
        self._layers = {
            op for op in function.ops if channels.has_filter(op) and uses[op.input(1)] == 1
        }

    def run(self) -> bool:
        needed = self._needed_channels()
        kept: dict[Value, Array] = {}
        ops = [op for op in self._function.ops if len(op.outputs) == 1]
        for op in ops:
            if self._makes_channels(op) and not needed[op.output].all():
                kept[op.output] = needed[op.output]
            elif op.inputs and op.inputs[0] in kept and self._carries_channels(op):
                kept[op.output] = kept[op.input(0)]
        with Rewriter(self._function) as rw:
            for op in ops:
                if op in self._layers and (op.input(0) in kept or op.output in kept):
                    self._narrow_filter(op, kept.get(op.input(0)), kept.get(op.output), rw)
            for value, mask in kept.items():
                _narrow_value(value, mask, rw)
        return rw.changed

    def _makes_channels(self, op: Op) -> bool:
        is_depthwise = op.kind == "DEPTHWISE_CONV_2D"
        return op in self._layers and (not is_depthwise or op.input(0).shape[3] == 1)

    def _carries_channels(self, op: Op) -> bool:
        """Whether the output of `op` has the channels of its input, and can lose the same ones."""
        if len(op.outputs) != 1 or op.output not in self._bounds or self._makes_channels(op):
            return False
        if channels.has_filter(op) and (op not in self._layers or _multiplies_depth(op)):
            return False
        before, after = self._bounds.get(op.input(0)), self._bounds[op.output]
        if before is None or before.channels != after.channels:
            return False
        return op.output.shape[-1] % after.channels == 0

    def _needed_channels(self) -> dict[Value, Array]:
        """For each value with bounds, which of its channels something depends on."""
        needed: dict[Value, Array] = {}
        results = set(self._function.results)
        for value, bounds in reversed(self._bounds.items()):
            mask = np.full(bounds.channels, value in results)
            for user in value.users:
                if self._carries_channels(user):
                    mask |= needed[user.output]
                elif user in self._layers and user.kind != "DEPTHWISE_CONV_2D":
                    mask |= self._read_by(user, needed[user.output])
                else:
                    mask[:] = True
            assert value.producer is not None
            if self._makes_channels(value.producer):
                mask[0] |= not mask.any()
            elif not self._carries_channels(value.producer):
                mask[:] = True
            needed[value] = mask
        return needed

    def _read_by(self, layer: Op, outputs: Array) -> Array:
        """The input channels that a layer cannot do without, to make the given outputs."""
        bounds = channels.input_bounds(layer, self._bounds)
        if bounds is not self._bounds[layer.input(0)]:
            return np.array(True)
        offsets = bounds.low - layer.input(0).zero_point
        foldable = bounds.is_constant
        if (foldable & (offsets != 0)).any() and not _can_fold(layer, offsets * foldable):
            foldable &= offsets == 0
        weights = layer.input(1)
        assert weights.data is not None
        is_weighted = (weights.data[outputs] != weights.zero_point).reshape(-1, bounds.channels)
        return np.asarray(is_weighted.any(axis=0) & ~foldable)

    def _narrow_filter(
        self, op: Op, inputs: Array | None, outputs: Array | None, rw: Rewriter
    ) -> None:
        weights, bias = op.input(1), channels.bias_of(op)
        assert weights.data is not None
        data, axis = weights.data, 3 if op.kind == "DEPTHWISE_CONV_2D" else 0
        if inputs is not None and axis == 0:
            offsets = self._bounds[op.input(0)].low - op.input(0).zero_point
            centred = channels.centred_filter(op, len(inputs))
            bias += channels.weighted_sums(op, centred, offsets * ~inputs).astype(np.int64)
            data = data[..., np.resize(inputs, data.shape[-1])]
        rows = np.arange(len(bias)) if outputs is None else np.flatnonzero(outputs)
        if axis == 3 and op.input(0).shape[3] == 1:
            options = op.attrs_as(DepthwiseConv2DOptions)
            rw.set_attrs(op, options._replace(depth_multiplier=len(rows)))
        quantization = _select(weights.type.quantization, rows)
        rw.set_input(
            op, 1, constant(weights.name, data.take(rows, axis), weights.dtype, quantization)
        )
        old_bias = op.optional(2)
        if old_bias is not None:
            quantization = _select(old_bias.type.quantization, rows)
            rw.set_input(op, 2, constant(old_bias.name, bias[rows], old_bias.dtype, quantization))
        elif bias[rows].any():
            rw.set_input(op, 2, _new_bias(op, bias[rows]))


def _multiplies_depth(layer: Op) -> bool:
    return layer.attrs_as(DepthwiseConv2DOptions).depth_multiplier != 1


def _can_fold(layer: Op, offsets: Array) -> bool:
    """Whether constant inputs, this far from their zero point, can move into the layer's bias."""
    # At a border, some taps see the padding in the constant's place.
    if channels.is_padded(layer):
        return False
    # The type of the bias picks an int16 kernel's rounding, so we must not bring one in.
    if layer.input(0).dtype is DType.INT16 and layer.optional(2) is None:
        return False
    weights = channels.centred_filter(layer, len(offsets))
    reach = channels.weighted_sums(layer, np.abs(weights), np.abs(offsets))
    return bool((np.abs(channels.bias_of(layer)) + reach < channels.ACCUMULATOR_LIMIT).all())


def _select(quantization: Quantization | None, rows: Array) -> Quantization | None:
    if quantization is None or not quantization.per_channel:
        return quantization
    scales = tuple(quantization.scales[row] for row in rows.tolist())
    zero_points = tuple(quantization.zero_points[row] for row in rows.tolist())
    return Quantization(scales, zero_points, quantization.axis if len(rows) > 1 else 0)


def _new_bias(layer: Op, data: Array) -> Value:
    quantization = layer.input(1).type.quantization
    assert quantization is not None
    scales = (np.array(quantization.scales) * layer.input(0).scale).astype(np.float32).tolist()
    quantization = Quantization(tuple(scales), (0,) * len(scales))
    return constant(f"{layer.output.name}/bias", data, DType.INT32, quantization)


def _narrow_value(value: Value, mask: Array, rw: Rewriter) -> None:
    columns = np.flatnonzero(np.resize(mask, value.shape[-1]))
    rw.set_type(value, replace(value.type, shape=(*value.shape[:-1], len(columns))))
    if value.source is not None:
        earlier = value.source.channels
        kept = columns if earlier is None else np.take(earlier, columns)
        rw.set_source(value, value.source._replace(channels=tuple(kept.tolist())))
    producer = value.producer
    if producer is not None and channels.is_reshape(producer):
        reshape_afresh([producer], producer.input(0), rw)
