"""Each format of weights, on each configuration, is read back by the simulator, whose own decoding
is calibrated on Vela's streams."""

from dataclasses import replace

import numpy as np
import pytest

from npuc.ir import DType
from npuc.target import Memory
from npuc_ethosu.arch import architecture
from npuc_ethosu.arch.u85.block_config import WeightFormat
from npuc_ethosu.arch.u85.hardware import CONFIGURATIONS
from npuc_ethosu.arch.u85.weights import formats
from npuc_ethosu.arch.u85.weights.decoders import encode_fast, fast_bits
from npuc_ethosu.ir.program import Operation, Window
from npuc_ethosu.ir.shape import Ports, kernel_shape
from support.builder import Net
from support.jobs import FLASH, kernel
from support.lowering import exact, on_cpu

NPU = architecture("ethos-u85-256")
FAST_SRAM = Memory("sram", None, 32, 2, 2, 32)
# One stream hides mistakes in the order, so the quick run has two and four.
QUICK_AND_LONG = [
    pytest.param(name, marks=() if name.endswith(("512", "2048")) else pytest.mark.long)
    for name in CONFIGURATIONS
]


def two_of_four(values):
    """With the two smallest of each four input channels made zero."""
    depth = values.shape[-1]
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -depth % 4)])
    groups = padded.reshape(-1, 4)
    np.put_along_axis(groups, np.abs(groups).argsort(axis=1)[:, :2], 0, axis=1)
    return groups.reshape(padded.shape)[..., :depth]


@pytest.fixture
def force(monkeypatch):
    """Has every convolution take one format."""

    def forced(weight_format):
        def estimate(work, home, npu):
            estimate = chosen(work, None, npu)
            is_conv = work.operation is Operation.CONV
            return estimate._replace(format=weight_format) if is_conv else estimate

        monkeypatch.setattr(formats, "estimate_weights", estimate)

    chosen = formats.estimate_weights
    return forced


def awkward_layers(net, levels=255, sparse=False):
    """Several depth blocks and input slices at once, stride phases, and a window in parts."""

    def conv(x, channels, size, **options):
        values = net.rng.integers(levels, size=(channels, *size, x.shape[3])) - levels // 2
        return net.conv(
            x, channels, size, weights=two_of_four(values) if sparse else values, **options
        )

    x = net.input((1, 7, 9, 21))
    x = conv(x, 140, (3, 4), stride=(2, 3))
    return conv(x, 300, (1, 2)), conv(conv(x, 12, (1, 1)), 9, (9, 3), dilation=(1, 2))


@pytest.mark.parametrize("name", QUICK_AND_LONG)
@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("part_kernel_first", [False, True])
@pytest.mark.parametrize(("sparse", "fast"), [(False, False), (False, True), (True, False)])
def test_every_order(name, dtype, part_kernel_first, sparse, fast, force):
    force(WeightFormat(part_kernel_first, sparse, fast))
    net = Net(dtype=dtype)
    assert on_cpu(exact(net, *awkward_layers(net, sparse=sparse), target=name)) == []


@pytest.mark.parametrize(("levels", "sparse"), [(3, False), (15, False), (15, True), (255, True)])
def test_palettes_and_sparsity_in_the_fast_format(levels, sparse, force):
    force(WeightFormat(True, sparse, fast=True))
    net = Net()
    assert on_cpu(exact(net, *awkward_layers(net, levels, sparse), target="ethos-u85-1024")) == []


def test_uint8_weights_take_an_offset_in_the_fast_format(force):
    force(WeightFormat(fast=True))
    net = Net(dtype="uint8")
    y = net.conv(net.input((1, 4, 4, 20)), 20)
    weights = y.producer.inputs[1]
    weights.type = net.tensor(weights.shape, "uint8", weights.scale, 40).type
    assert on_cpu(exact(net, y, target="ethos-u85-512")) == []


@pytest.mark.parametrize("name", CONFIGURATIONS)
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_depthwise_fillers(name, dtype):
    net = Net(dtype=dtype)
    x = net.input((1, 12, 12, 37))
    layers = net.depthwise(x, (2, 5)), net.depthwise(x, 5, stride=2), net.depthwise(x, (9, 10))
    assert on_cpu(exact(net, *layers, target=name)) == []


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_deep_slices_under_a_large_window_fit_the_smallest_npu(dtype):
    net = Net(dtype=dtype)
    y = net.conv(net.input((1, 12, 12, 64)), 8, 10, stride=3)
    assert on_cpu(exact(net, y, target="ethos-u85-128")) == []


def test_int16_with_an_int32_bias_keeps_its_whole_multiplier():
    """Vela's output is wrong here: it keeps the low 15 bits."""
    net = Net(dtype="int16")
    y = net.conv(net.input((1, 6, 6, 10)), 20)
    bias = y.producer.inputs[2]
    bias.type, bias.data = replace(bias.type, dtype=DType.INT32), bias.data.astype(np.int32)
    assert on_cpu(exact(net, y, target="ethos-u85-256")) == []


def test_the_fast_format_takes_as_few_bits_as_the_values_allow():
    ranges = (-1, 3), (1, 5), (-8, 8), (-8, 9), (-200, 56), (-200, 57)
    widths = [fast_bits(np.arange(low, high), False) for low, high in ranges]
    assert widths == [2, 4, 4, 8, 8, None]
    assert fast_bits(np.arange(-1, 2), sparse=True) == 8
    assert len(encode_fast(np.tile(np.arange(-1, 3, dtype=np.int16), 64), False)) == 32 + 64


def dense(outputs=256, inputs=256, pixels=1):
    return kernel(Operation.CONV, (1, pixels, inputs), (1, pixels, outputs))


def test_the_fast_decoder_is_chosen_only_where_decoding_sets_the_pace():
    assert NPU.estimate_weights(dense(), FAST_SRAM).format.fast
    assert not NPU.estimate_weights(dense(), FLASH).format.fast
    assert not NPU.estimate_weights(dense(pixels=256), FAST_SRAM).format.fast
    assert not NPU.estimate_weights(dense()).format.fast


def test_sparsity_is_found_and_halves_the_time():
    plain = dense(pixels=256)
    pruned = plain._replace(
        weights=replace(plain.weights, values=two_of_four(plain.weights.values))
    )
    cycles = []
    for work in plain, pruned:
        weight_format = NPU.estimate_weights(work, FLASH).format
        assert weight_format.sparse == (work is pruned)
        shape = kernel_shape(work, ifm_bricks=True, ofm_bricks=True)
        cycles.append(
            NPU.best_block_config(shape, Ports(*[FAST_SRAM] * 3), weight_format)[1].cycles
        )
    assert cycles[1] < 0.6 * cycles[0]


@pytest.mark.parametrize(
    ("size", "depth", "part_kernel_first"),
    [(3, 3, True), (3, 16, True), (3, 48, True), (3, 64, False), (1, 16, True), (1, 32, False)],
)
def test_the_traversal_wastes_no_more_than_the_other(size, depth, part_kernel_first):
    work = kernel(Operation.CONV, (8, 8, depth), (6, 6, 16), Window(size, size))
    assert NPU.estimate_weights(work).format.part_kernel_first == part_kernel_first
