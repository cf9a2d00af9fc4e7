"""The operations that slide a window: convolutions and pools. Results lack the OFM zero point."""

from __future__ import annotations

from npuc_ethosu.simulator.memory import Memory
from npuc_ethosu.simulator.scaling import UNIT, Integers, rescale
from npuc_ethosu.simulator.u55.npu import Npu
from npuc_ethosu.simulator.u55.operations import Kernel
from npuc_ethosu.simulator.u55.weights import read_scales, read_weights, weight_order
from npuc_ethosu.simulator.windows import (
    averages,
    check_accumulators,
    largest_sum,
    weighted_sums,
    windows,
)

_BELOW_ANY_INPUT = -(1 << 20)


def convolve(op: Kernel, npu: Npu, memory: Memory) -> Integers:
    weight_streams = tuple(memory.view(stream).tobytes() for stream in op.weights)
    scale_streams = tuple(memory.view(stream).tobytes() for stream in op.scales)
    weights = read_weights(weight_streams, weight_order(op, npu))
    biases, multipliers, shifts = read_scales(scale_streams, op.ofm.size.depth)
    depthwise, bits = op.name == "DEPTHWISE", op.shram.accumulator_bits
    totals = weighted_sums(op.ifm, op.window, op.ofm.size, weights, depthwise, memory)
    if largest_sum(op.ifm, weights) >> bits - 1:
        check_accumulators(totals, bits)
    totals += biases
    return rescale(totals, multipliers, shifts, op.rounding)


def pool(op: Kernel, memory: Memory) -> Integers:
    values = memory.load(op.ifm)
    if op.name == "MAX_POOL":
        maxima: Integers = windows(op.window, op.ofm.size, values, _BELOW_ANY_INPUT).max(
            axis=(0, 1)
        )
        return maxima
    if op.name == "REDUCE_SUM":
        values = values.sum(axis=2, keepdims=True)
    sums: Integers = windows(op.window, op.ofm.size, values, 0).sum(axis=(0, 1))
    check_accumulators(sums, op.shram.accumulator_bits)
    if not op.is_padded_average:
        return rescale(sums, *(op.scale or UNIT), op.rounding)
    return averages(sums, op.window, op.ifm.size)
