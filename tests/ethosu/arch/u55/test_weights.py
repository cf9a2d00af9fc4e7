import dataclasses

import numpy as np
import pytest
from ethosu import mlw_codec
from hypothesis import given
from hypothesis import strategies as st

from npuc.ir import DType
from npuc_ethosu.arch import codec
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.hardware import ACCELERATORS, CONFIGURATIONS
from npuc_ethosu.arch.u55.weights import encode_weights, estimate_bytes, scale_bytes
from npuc_ethosu.ir.program import Operation, Size, Weights, Window
from support.jobs import kernel

U55 = CONFIGURATIONS["ethos-u55-128"]


def part(data, extent):
    offset, size = extent
    return data[offset : offset + size]


@given(
    npu=st.sampled_from(ACCELERATORS),
    order=st.sampled_from(["depth-first", "part-kernel-first", "depthwise"]),
    dtype=st.sampled_from([DType.INT8, DType.INT16]),
    outputs=st.integers(2, 70),
    inputs=st.integers(1, 70),
    window_size=st.tuples(st.integers(1, 10), st.sampled_from([1, 2, 3, 9])),
    dilations=st.tuples(st.integers(1, 2), st.integers(1, 2)),
    block_depth=st.sampled_from([16, 32, 48, 128]),
    first=st.integers(0, 1),
)
def test_the_order_is_that_of_arms_own_reordering(
    npu, order, dtype, outputs, inputs, window_size, dilations, block_depth, first
):
    is_depthwise, part_kernel_first = order == "depthwise", order == "part-kernel-first"
    operation = Operation.DEPTHWISE if is_depthwise else Operation.CONV
    window = Window(*window_size, 1, 1, *dilations)
    work = kernel(operation, (9, 9, inputs), (1, 1, outputs), window, dtype)
    config = U55BlockConfig(Size(2, 2, block_depth), part_kernel_first)
    encoded = encode_weights(work, first, outputs, config, npu)
    for core, extent in enumerate(encoded.weights):
        values = work.weights.values[first + core :: npu.cores]
        expected = b""
        if len(values):
            expected, _ = mlw_codec.reorder_encode(
                *(8, npu.micro_block.depth, values, block_depth // npu.cores),
                *(is_depthwise, part_kernel_first, 8 * dtype.size_bytes),
                *(8 // dilation for dilation in dilations),
            )
        assert np.array_equal(
            codec.decode(part(encoded.data, extent)), codec.decode(bytes(expected))
        )
    assert all(n % 16 == 0 for extent in encoded.weights + encoded.scales for n in extent)
    assert sum(size for _, size in encoded.scales) == scale_bytes(outputs - first, npu)


def test_a_scale_is_a_40_bit_bias_a_multiplier_and_a_shift():
    fields = np.array([-2, 1 << 38]), np.array([0xFEDCBA98, 5]), np.array([31, 63])
    weights = Weights(np.ones((2, 1, 1, 1), np.int16), *fields)
    work = kernel(Operation.CONV, (1, 1, 1), (1, 1, 2))._replace(weights=weights)
    encoded = encode_weights(work, 0, 2, U55BlockConfig(Size(1, 2, 8), True), U55)
    expected = bytes.fromhex("feffffffff 98badcfe 1f  0000000040 05000000 3f") + bytes(12)
    assert part(encoded.data, encoded.scales[0]) == expected


def _dead_channels(values, random):
    values[random.random(len(values)) < 0.8] = 0
    return values


SPARSITY = {
    "dense": lambda values, random: values,
    "uniform": lambda values, random: random.integers(-127, 128, values.shape, np.int16),
    "narrow": lambda values, random: values // 16,
    "scattered zeros": lambda values, random: values * (random.random(values.shape) < 0.3),
    "dead channels": _dead_channels,
}


@pytest.mark.parametrize("kind", SPARSITY)
@pytest.mark.parametrize(
    ("operation", "inputs", "outputs", "window_size"),
    [
        (Operation.CONV, 96, 128, 1),
        (Operation.CONV, 64, 256, 3),
        (Operation.DEPTHWISE, 512, 512, 3),
    ],
)
def test_the_estimated_size_is_near_the_real_one(kind, operation, inputs, outputs, window_size):
    work = kernel(operation, (4, 4, inputs), (4, 4, outputs), Window(window_size, window_size))
    values = SPARSITY[kind](work.weights.values, np.random.default_rng(1))
    work = work._replace(weights=dataclasses.replace(work.weights, values=values))
    (extent,) = encode_weights(work, 0, outputs, U55BlockConfig(Size(1, 2, 32)), U55).weights
    assert estimate_bytes(work, 0, outputs, False, U55) == pytest.approx(extent[1], rel=0.12)


@pytest.mark.parametrize("depth", [240, 114, 97])  # padding in whole groups, or among the weights
def test_the_zeros_that_pad_a_last_slice_cost_the_whole_slices_nothing(depth):
    work = kernel(Operation.CONV, (4, 4, depth), (4, 4, 64))
    values = np.random.default_rng(0).normal(0, 30, work.weights.values.shape).astype(np.int16)
    work = work._replace(weights=dataclasses.replace(work.weights, values=values))
    encoded = encode_weights(work, 0, 64, U55BlockConfig(Size(1, 2, 32)), U55)
    ours = part(encoded.data, encoded.weights[0])
    arms, _ = mlw_codec.reorder_encode(8, 8, values, 32, False, False, 8, 8, 8)
    assert np.array_equal(codec.decode(ours), codec.decode(bytes(arms)))
    assert len(ours) < 0.96 * len(arms)
    assert estimate_bytes(work, 0, 64, False, U55) == pytest.approx(len(ours), rel=0.03)
