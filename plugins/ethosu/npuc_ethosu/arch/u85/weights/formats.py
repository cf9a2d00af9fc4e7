"""Chooses a convolution's traversal, sparsity and decoder, and estimates its weights' size."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array
from npuc.target import Memory
from npuc_ethosu.arch.compression import compressed_bits
from npuc_ethosu.arch.interface import WeightEstimate
from npuc_ethosu.arch.u85.block_config import WeightFormat
from npuc_ethosu.arch.u85.blocks import best_block_config
from npuc_ethosu.arch.u85.buffers import Buffers, legal_micro_blocks
from npuc_ethosu.arch.u85.channels import dma_rate
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.weights.decoders import fast_bits, fast_bytes
from npuc_ethosu.arch.u85.weights.order import ordered, padded_count
from npuc_ethosu.arch.u85.weights.streams import order_of, scale_bytes
from npuc_ethosu.arch.u85.work import unit_of, work_of
from npuc_ethosu.arch.units import ALIGNMENT, BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Kernel, Operation
from npuc_ethosu.ir.shape import KernelShape, Ports, kernel_shape

_SAMPLE_WEIGHTS = 1 << 15  # enough to tell the size of any stream
_HEADER_BYTES = 20  # of a typical standard stream, with its palette
_NARROWEST_BLOCK = 4  # that is worth traversing depth first
_QUICK = Memory("quick", None, 32, 0, 0, 16)
_ON_CHIP = Ports(_QUICK, _QUICK, _QUICK)  # so that only the NPU's own work counts


def default_format(shape: KernelShape, npu: Accelerator, sparse: bool = False) -> WeightFormat:
    """The traversal that leaves fewer multipliers idle, by Vela's account of the hardware.

    That takes taps in groups, the last of which may be cut short. Where it makes the two
    traversals equal, the cycle model decides, which always finds depth-first the quicker.
    But its slices are deep, and under a large window they leave no room for two blocks.
    """
    if shape.operation is not Operation.CONV:
        return WeightFormat()
    taps, depth, gain = shape.window.height * shape.window.width, shape.ifm.depth, 1 + sparse
    groups, rest = divmod(taps, 5 * gain)
    part_kernel = round_up(depth, 16) * (5 * gain * groups + max(rest, 2 * gain))
    depth_first = WeightFormat(False, sparse)
    if part_kernel < round_up(depth, 64 * gain) * taps or not _has_room(shape, depth_first, npu):
        return WeightFormat(True, sparse)
    return depth_first


def _has_room(shape: KernelShape, weight_format: WeightFormat, npu: Accelerator) -> bool:
    if shape.window.height == shape.window.width == 1:
        return True
    work, micro = work_of(shape, _ON_CHIP, npu), npu.micro_block
    widest = Buffers(work, micro, weight_format, npu).widest(micro.height, micro.depth)
    return widest >= min(_NARROWEST_BLOCK, round_up(shape.ofm.width, micro.width))


def estimate_weights(kernel: Kernel, home: Memory | None, npu: Accelerator) -> WeightEstimate:
    """Another format must save a greater share of the cycles than it adds to the bytes."""
    assert kernel.weights is not None
    values, shape = kernel.weights.values, kernel_shape(kernel)
    plain = _standard(kernel, default_format(shape, npu), npu)
    if kernel.operation is not Operation.CONV:
        return plain
    estimates = [plain]
    if _is_sparse(values):
        estimates.append(_standard(kernel, default_format(shape, npu, sparse=True), npu))
    cycles = {each: _cycles(kernel, each, home, npu) for each in estimates}
    for estimate, (_, decoder_binds) in list(cycles.items()):
        if decoder_binds and home and (fast := _fast(kernel, _format(estimate), npu)):
            cycles[fast] = _cycles(kernel, fast, home, npu)
    return min(cycles, key=lambda each: cycles[each][0] * each.size_bytes)


def _format(estimate: WeightEstimate) -> WeightFormat:
    assert isinstance(estimate.format, WeightFormat)
    return estimate.format


def _cycles(
    kernel: Kernel, estimate: WeightEstimate, home: Memory | None, npu: Accelerator
) -> tuple[float, bool]:
    """Of the whole kernel or of loading its weights, and whether the decoder sets the pace."""
    scales = scale_bytes(kernel.ofm.shape.depth)
    shape = kernel_shape(kernel, weight_bytes=estimate.size_bytes, scale_bytes=scales)
    work = work_of(shape, _ON_CHIP, npu)
    _, cost = best_block_config(work, _format(estimate), npu)
    loading = (estimate.size_bytes + scales) / dma_rate(home, None, npu) if home else 0
    return max(cost.cycles, loading), cost.bound == "decoder" and cost.cycles > loading


def _is_sparse(values: Array) -> bool:
    """Whether each aligned four input channels have two zeros, and every weight fits 8 bits."""
    inputs = values.shape[3]
    if np.count_nonzero(values) > values.size // inputs * round_up(inputs, 4) // 2:
        return False
    counts = np.add.reduceat(values != 0, np.arange(0, inputs, 4), axis=3, dtype=np.int8)
    return bool(counts.max() <= 2 and np.abs(values).max() <= 127)


def _micro_depth(kernel: Kernel, npu: Accelerator) -> int:
    """The one that pads the output channels least, and so the likeliest."""
    legal = legal_micro_blocks(unit_of(kernel.operation), kernel.ifm.dtype.size_bytes, npu)
    return min((each.depth for each in legal), key=lambda n: round_up(kernel.ofm.shape.depth, n))


def _fast(kernel: Kernel, standard: WeightFormat, npu: Accelerator) -> WeightEstimate | None:
    assert kernel.weights is not None
    values, weight_format = kernel.weights.values, standard._replace(fast=True)
    if not npu.permits.fast_decoder or (bits := fast_bits(values, standard.sparse)) is None:
        return None
    order = order_of(kernel, _micro_depth(kernel, npu), weight_format, npu)
    count = padded_count(len(values), values.shape[3], order)
    return WeightEstimate(fast_bytes(count, bits), weight_format)


def _standard(kernel: Kernel, weight_format: WeightFormat, npu: Accelerator) -> WeightEstimate:
    assert kernel.weights is not None
    values = kernel.weights.values
    sample = values[:: 1 + values.size // _SAMPLE_WEIGHTS]
    micro_depth = _micro_depth(kernel, npu)
    if len(sample) < len(values):  # padding a sample to whole micro-blocks would count for too much
        micro_depth = min(micro_depth, BRICK_DEPTH)
        sample = sample[: len(sample) // micro_depth * micro_depth or None]
    weights = ordered(sample, len(sample), order_of(kernel, micro_depth, weight_format, npu))
    bits = compressed_bits(weights.swapaxes(0, 1).ravel()) * _bulk(values) / _bulk(sample)
    size_bytes = int(bits) // 8 + _HEADER_BYTES * npu.streams
    return WeightEstimate(round_up(size_bytes, ALIGNMENT), weight_format)


def _bulk(values: Array) -> float:
    """A zero in a long run takes an eighth of a bit, and another weight some 60 times as much."""
    return np.count_nonzero(values) + values.size / 60
