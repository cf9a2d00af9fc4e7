"""Activations, arithmetic between tensors, and float islands."""

import numpy as np
import pytest

from support.builder import Net
from support.layers import QUANTIZED
from support.lowering import exact, on_cpu, on_npu

each_type = pytest.mark.parametrize("dtype", QUANTIZED)
ACTIVATIONS = {
    "int8": "ABS ELU EXP GELU HARD_SWISH LOG NEG RSQRT SQRT",
    "uint8": "ABS EXP GELU HARD_SWISH NEG",
    "int16": "ABS EXP GELU LOG NEG RSQRT",
}
CLAMPS = "RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1"


def every_value(x):
    low, high = x.dtype.limits
    return [np.arange(low, high + 1, dtype=x.dtype.numpy).reshape(x.shape)]


def whole_range(net):
    return net.input((1, 16 if net.dtype.size_bytes == 1 else 4096, 16))


@pytest.mark.parametrize(
    ("dtype", "kind"),
    [(dtype, kind) for dtype in QUANTIZED for kind in f"{ACTIVATIONS[dtype]} {CLAMPS}".split()],
)
def test_an_activation_on_every_value(dtype, kind):
    net = Net(dtype=dtype)
    x = whole_range(net)
    on_npu(net, net.op(kind, [x], net.like(x, scale=x.scale * 1.3)), inputs=every_value(x))


@pytest.mark.parametrize("zero_points", [(0, 0), (-900, 70), (32767, -5)], ids=str)
def test_an_int16_root_that_does_not_saturate(zero_points):
    net = Net(dtype="int16")
    x = net.input((1, 4096, 16), zero_point=zero_points[0])
    y = net.like(x, scale=0.0023, zero_point=zero_points[1])
    on_npu(net, net.op("RSQRT", [x], y), inputs=every_value(x))


@pytest.mark.parametrize(("activation", "kernels"), [("NONE", 1), ("RELU", 2)])
def test_an_int16_table_is_not_merged_with_a_clamp(activation, kernels):
    net = Net(dtype="int16")
    x = net.conv(net.input((1, 4, 4, 8)), 8, activation=activation)
    assert len(on_npu(net, net.op("EXP", [x], net.like(x, scale=0.01)))) == kernels


def test_an_int8_absolute_value_is_a_table_only_where_that_is_free():
    alone, second = Net(), Net()
    assert on_npu(alone, alone.op("ABS", [whole_range(alone)])) == ["abs"]
    assert on_npu(second, second.op("ABS", [second.conv(second.input((1, 4, 4, 8)), 8)])) == [
        "conv"
    ]


@each_type
def test_logistic_and_tanh_on_every_value(dtype):
    net = Net(dtype=dtype)
    x = whole_range(net)
    on_npu(net, net.logistic(x), net.tanh(x), inputs=every_value(x))


@pytest.mark.parametrize("gain", [1.0, 0.7])
@pytest.mark.parametrize("alpha", [0.1, 1.5, -0.3])
def test_an_int16_leaky_relu_on_every_value(alpha, gain):
    net = Net(dtype="int16")
    x = whole_range(net)
    y = net.op("LEAKY_RELU", [x], net.like(x, scale=x.scale * gain), alpha=alpha)
    on_npu(net, y, inputs=every_value(x))


@each_type
@pytest.mark.parametrize(("step", "operations"), [(0.004, 3), (0.03, 4)])
def test_prelu_is_a_maximum_unless_a_slope_is_above_one(dtype, step, operations):
    net = Net(dtype=dtype)
    x = net.input((1, 9, 9, 12))
    alpha = net.random((12,), "uint8" if dtype == "uint8" else "int8", scale=step)
    assert (
        len(on_npu(net, net.op("PRELU", [x, alpha], net.like(x, scale=x.scale * 0.8))))
        == operations
    )


@pytest.mark.parametrize(
    ("source", "target", "gain"),
    [
        ("int8", "uint8", 1),
        ("uint8", "int8", 0.7),
        ("int8", "int16", 0.005),
        ("int16", "int8", 200),
        ("int16", "int32", 0.3),
    ],
)
def test_requantization(source, target, gain):
    net = Net(dtype=source)
    x = net.input((1, 7, 9, 3))
    on_npu(net, net.quantize(x, target, scale=x.scale * gain))


@each_type
@pytest.mark.parametrize("kind", ["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"])
def test_arithmetic_with_each_kind_of_broadcast(dtype, kind):
    net = Net(dtype=dtype)
    x = net.input((2, 5, 4, 3))
    others = net.input(x.shape), net.random((3,)), net.random(()), net.input((6, 1, 5, 1, 1))
    results = [net.binary(kind, x, other) for other in others]
    on_npu(net, *results, net.binary(kind, net.input((2, 1, 4, 1)), x))


def test_a_vector_of_prime_length_above_the_registers_limit():
    net = Net()
    assert on_npu(net, net.add(net.input((65_537,)), net.input((65_537,)))) == ["add"] * 2


def test_functions_of_one_tensor_merge_into_its_producer():
    net = Net()
    y = net.conv(net.input((1, 6, 6, 8)), 8)
    swish = net.mul(y, net.logistic(y))
    assert on_npu(net, net.quantize(net.add(swish, net.random(())), "uint8")) == ["conv"]


def test_a_change_of_zero_point_merges_into_the_convolution_after_it():
    net = Net()
    x = net.input((1, 6, 6, 8), "uint8", zero_point=130)
    assert on_npu(net, net.conv(net.quantize(x, "int8", zero_point=2), 8)) == ["conv"]


def test_a_float_island_is_a_table():
    net = Net()
    real = net.dequantize(net.conv(net.input((1, 6, 6, 8)), 8))
    curve = net.op(
        "MUL", [net.op("SIN", [real]), net.op("ADD", [real, net.constant(0.5, "float32")])]
    )
    assert on_npu(net, net.quantize(curve)) == ["conv"]


def test_an_island_whose_floats_are_needed_stays_on_the_cpu():
    net = Net()
    sine = net.op("SIN", [net.dequantize(net.input((1, 8)))])
    assert on_cpu(exact(net, net.quantize(sine), sine)) == ["DEQUANTIZE", "SIN", "QUANTIZE"]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_float_quotient_for_every_pair(dtype):
    net = Net(dtype=dtype)
    lowest = net.dtype.limits[0]
    x, y = net.input((1, 256), scale=0.0039, zero_point=lowest), net.input((256, 1), scale=0.2496)
    ratio = net.op("DIV", [net.dequantize(x), net.dequantize(y)], (256, 256))
    result = net.quantize(ratio, scale=0.001992, zero_point=lowest)
    on_npu(net, result, inputs=every_value(x) + every_value(y))
