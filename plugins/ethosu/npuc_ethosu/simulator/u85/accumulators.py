"""What convolutions, pools and resizes compute before scaling. Nothing here has a zero point."""

from __future__ import annotations

import numpy as np

from npuc_ethosu.simulator.faults import unconfirmed
from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.scaling import Integers
from npuc_ethosu.simulator.u85.npu import Npu
from npuc_ethosu.simulator.u85.operations import Kernel, Sampling, Start
from npuc_ethosu.simulator.u85.weights import read_scales, read_weights, weight_order
from npuc_ethosu.simulator.windows import averages, check_accumulators, weighted_sums, windows

_BEYOND_ANY_INPUT = 1 << 62
_FRACTION_BITS = 16  # below a resize's result, and below an arg-max's index


def accumulate(op: Kernel, npu: Npu, memory: Memory) -> Integers:
    start: Integers | None = None
    if op.start is Start.KEPT:
        start = memory.taken_over(op.size)
    elif op.start is Start.IFM2:
        start = memory.load(op.maps["IFM2"])
    if op.name in ("MAX_POOL", "MIN_POOL"):
        return _extremes(op, start, memory)
    sums = _sums(op, npu, memory) if op.ifm else np.zeros(op.size, np.int64)
    if start is not None:
        sums += start
    check_accumulators(sums, op.accumulator_bits)
    return averages(sums, op.window, op.first_map.size) if op.name == "AVERAGE_POOL" else sums


def scale_accumulators(op: Kernel, values: Integers, memory: Memory) -> Integers:
    if op.scales is None:
        return op.scaling.apply(values)
    stream, micro_depth = memory.view(op.scales).tobytes(), op.micro_block.size.depth
    scales = read_scales(stream, op.size.depth, micro_depth, op.accumulator_bits)
    return op.scaling.apply(values + scales.biases, scales.multipliers, scales.shifts)


def _sums(op: Kernel, npu: Npu, memory: Memory) -> Integers:
    ifm = op.first_map
    if op.weights:
        streams = tuple(memory.view(stream).tobytes() for stream in op.weights.streams)
        weights = read_weights(streams, weight_order(op, op.weights, npu))
        return weighted_sums(ifm, op.window, op.size, weights, op.name == "DEPTHWISE", memory)
    if op.name == "MATMUL":  # exact in doubles: at most 2**16 products of at most 2**30
        products = memory.load(ifm, np.float64) @ memory.load(op.maps["IFM2"], np.float64)[0].T
        sums: Integers = products.astype(np.int64)
    elif op.name == "REDUCE_SUM":
        sums = memory.load(ifm).sum(axis=2, keepdims=True)
    elif op.name in ("ARGMAX_X", "ARGMAX_Y"):
        lines = windows(op.window, op.size, memory.load(ifm), 0)
        sums = (lines[0] if op.name == "ARGMAX_X" else lines[:, 0]).argmax(axis=0) << _FRACTION_BITS
    else:
        sums = windows(op.window, op.size, memory.load(ifm), 0).sum(axis=(0, 1))
    return sums


def _extremes(op: Kernel, start: Integers | None, memory: Memory) -> Integers:
    pick, outside = (np.maximum, -1) if op.name == "MAX_POOL" else (np.minimum, 1)
    outside *= _BEYOND_ANY_INPUT
    inputs = windows(op.window, op.size, memory.load(op.first_map), outside)
    values: Integers = pick.reduce(inputs, axis=(0, 1))
    if start is not None:
        pick(values, start, out=values)
    if op.ofm.is_produced and (values == outside).any():
        raise unconfirmed("a window holds nothing but padding")
    return values


def resize(op: Kernel, memory: Memory) -> Integers:
    values = memory.load(op.first_map)
    # The axis that shrinks most goes first, which keeps the intermediate small.
    for axis in sorted((0, 1), key=lambda axis: op.size[axis] / values.shape[axis]):
        values = _resize_axis(values, axis, op.size[axis], op.sampling[axis], op.name == "NEAREST")
    values <<= _FRACTION_BITS
    return values


def _resize_axis(
    values: Integers, axis: int, outputs: int, sampling: Sampling, nearest: bool
) -> Integers:
    step, offset, unit = sampling
    before, fraction = np.divmod(np.arange(outputs) * step + offset, unit)
    if nearest:
        return values.take(before + (2 * fraction >= unit), axis, mode="clip")
    first, second = (values.take(index, axis, mode="clip") for index in (before, before + 1))
    fraction = fraction.reshape(-1, *[1] * (2 - axis))
    mixed: Integers = first * (unit - fraction) + second * fraction
    return mixed
