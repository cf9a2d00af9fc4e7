"""A convolution's weights and scales, as the streams that the NPU reads."""

from __future__ import annotations

import numpy as np

from npuc_ethosu.arch.compression import compress
from npuc_ethosu.arch.interface import EncodedWeights
from npuc_ethosu.arch.u85.block_config import U85BlockConfig, WeightFormat
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.weights.decoders import encode_fast
from npuc_ethosu.arch.u85.weights.order import Order, ordered, weight_order
from npuc_ethosu.arch.unconfirmed import has_narrow_int16_sums
from npuc_ethosu.arch.units import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Kernel, Operation

MULTIPLIER_BITS = 31
_RECORD_BYTES = 10


def order_of(
    kernel: Kernel, micro_depth: int, weight_format: WeightFormat, npu: Accelerator
) -> Order:
    is_depthwise = kernel.operation is Operation.DEPTHWISE
    element_bytes = kernel.ifm.dtype.size_bytes
    return weight_order(kernel.window, is_depthwise, element_bytes, micro_depth, weight_format, npu)


def sums_in_48_bits(kernel: Kernel) -> bool:
    """TFLite keeps all 31 bits of a multiplier only where it sums in 32, so the NPU can too."""
    return kernel.ifm.dtype.size_bytes == 2 and not has_narrow_int16_sums(kernel)


def scale_bytes(channels: int, micro_depth: int = BRICK_DEPTH) -> int:
    return _RECORD_BYTES * round_up(channels, max(micro_depth, BRICK_DEPTH))


def encode_weights(
    kernel: Kernel, channels: range, config: U85BlockConfig, npu: Accelerator
) -> EncodedWeights:
    """One stream of scales, then one of weights for each standard decoder, or for the fast one."""
    assert kernel.weights is not None
    part, micro_depth = slice(channels.start, channels.stop), config.micro_block.depth
    order = order_of(kernel, micro_depth, config.format, npu)
    weights = ordered(kernel.weights.values[part], config.block.depth, order)
    if config.format.fast:
        streams = [encode_fast(weights.ravel(), config.format.sparse)]
    else:
        streams = [compress(weights[:, n].ravel()) for n in range(npu.streams)]
    data = _scale_records(kernel, part).ljust(scale_bytes(len(channels), micro_depth), b"\0")
    scales, extents = ((0, len(data)),), []
    for stream in streams:
        extents.append((len(data), len(stream)))
        data += stream
    return EncodedWeights(data, tuple(extents), scales)


def _scale_records(kernel: Kernel, channels: slice) -> bytes:
    """For each channel a bias, a multiplier, and a shift in the low byte of two."""
    weights = kernel.weights
    assert weights is not None
    bias_bytes = 6 if sums_in_48_bits(kernel) else 4
    biases, multipliers = weights.biases[channels], weights.multipliers[channels]
    if (biases >> 8 * bias_bytes - 1 != biases >> 63).any() or multipliers.max() >> MULTIPLIER_BITS:
        raise ValueError("a bias or a multiplier does not fit the U85's scale record")
    fields = (biases, bias_bytes), (multipliers, 8 - bias_bytes), (weights.shifts[channels], 2)
    columns = [
        values.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :size] for values, size in fields
    ]
    return np.hstack(columns).tobytes()
