"""Layers with int4 weights that only LiteRT runs stay on the NPU, and equal it."""

import numpy as np
import pytest

import npuc
from npuc.tflite import read_model
from support import exports
from support.builder import Net
from support.compare import assert_same, run_calls, sampled_calls
from support.lowering import TARGET, on_cpu, on_npu
from support.oracles import litert


def every_sum(scales, input_scale, output_scale):
    """A layer that each int16 value passes through once, with weights of either sign."""
    net = Net(dtype="int16")
    x = net.input((32, 2048, 1), scale=input_scale)
    weights = net.constant(np.resize([7, -1, 1, -8], (len(scales), 1)), "int4", scales)
    bias = net.constant(np.arange(len(scales)) * 1000, "int64", np.multiply(scales, x.scale))
    y = net.tensor((32, 2048, len(scales)), scale=output_scale)
    return net, net.op("FULLY_CONNECTED", [x, weights, bias], y, keep_num_dims=True)


@pytest.mark.parametrize(
    ("scales", "input_scale", "output_scale"),
    [
        ([0.25, 0.5, 1.5], 2**-12, 2**-12),  # Many sums land on a half.
        ([0.25, *np.linspace(0.03, 0.2, 15)], 0.00031, 0.00023),
    ],
)
def test_every_input_value(scales, input_scale, output_scale):
    net, y = every_sum(scales, input_scale, output_scale)
    calls = [[np.arange(-32768, 32768, dtype=np.int16).reshape(32, 2048, 1)]]
    compilation = npuc.compile(net.module(y), TARGET)
    assert on_cpu(compilation) == []
    found = run_calls(read_model(compilation.tflite, "compiled"), calls)
    assert_same(found, litert(net.tflite(y), calls))


@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_a_layer_of_real_size(optimize):
    net = Net(dtype="int16")
    y = net.dense(net.input((3, 200)), 64, per_channel=True, activation="RELU", scale=3.1e-5)
    weights = y.producer.input(1)
    narrow = net.constant(weights.data >> 4, "int4", weights.type.quantization.scales)
    weights.type, weights.data = narrow.type, narrow.data
    assert "shr" in on_npu(net, y, optimize=optimize)


def test_each_kind_of_layer():
    net = Net()
    results = exports.four_bit_weights(net)
    compilation = npuc.compile(net.module(*results), TARGET)
    assert on_cpu(compilation) == []
    calls = sampled_calls(net.module())
    found = run_calls(read_model(compilation.tflite, "compiled"), calls)
    assert_same(found, litert(net.tflite(*results), calls))
