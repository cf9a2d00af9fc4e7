"""Convolutions, matrix products and pools."""

import numpy as np
import pytest

from support.builder import Net
from support.layers import QUANTIZED
from support.lowering import on_npu

each_type = pytest.mark.parametrize("dtype", QUANTIZED)


@each_type
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": 3, "stride": 2, "activation": "RELU6"},
        {"kernel": 7, "stride": 4},
        {"kernel": 4, "stride": 4, "padding": "VALID"},
        {"kernel": 3, "dilation": (3, 4)},
        {"kernel": 3, "dilation": 3, "stride": 2},
    ],
    ids=str,
)
def test_convolutions(dtype, options):
    net = Net(dtype=dtype)
    x = net.input((2, 13, 11, 6))
    on_npu(net, net.conv(x, 9, **options), net.depthwise(x, **options))


@each_type
def test_thin_groups_and_depth_multipliers_are_one_operation(dtype):
    net = Net(dtype=dtype)
    x = net.input((1, 6, 6, 8))
    assert on_npu(net, net.conv(x, 12, groups=4), net.depthwise(x, multiplier=3)) == ["conv"] * 2


def test_groups_of_many_channels():
    net = Net()
    assert on_npu(net, net.conv(net.input((1, 5, 5, 48)), 12, groups=3)) == ["conv"] * 3


def test_a_window_taller_than_the_registers_hold():
    net = Net()
    x = net.input((1, 90, 1, 3))
    on_npu(net, net.conv(x, 4, (70, 1)), net.depthwise(x, (70, 1)))


@pytest.mark.parametrize("shape", [(1, 1, 70_001, 1), (1, 70_001, 1, 1)], ids=str)
def test_an_axis_longer_than_the_registers_hold(shape):
    net = Net()
    x, kernel = net.input(shape), [min(length, 5) for length in shape[1:3]]
    average = net.average_pool(x, kernel, stride=3, padding="SAME")
    on_npu(net, net.conv(x, 2, kernel, stride=2), average)


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [
        (2, 2, "SAME"),
        (3, 2, "SAME"),
        (3, 2, "VALID"),
        (3, 1, "SAME"),
        (8, 4, "SAME"),
        (1, 3, "SAME"),
    ],
)
def test_transposed_convolutions(kernel, stride, padding, optimize):
    net = Net()
    y = net.transpose_conv(net.input((1, 5, 4, 6)), 7, kernel, stride=stride, padding=padding)
    assert set(on_npu(net, y, optimize=optimize)) == {"conv"}


@each_type
@pytest.mark.parametrize("shape", [(1, 33), (7, 33), (2, 3, 33)], ids=str)
def test_a_dense_layer_is_one_operation(dtype, shape):
    net = Net(dtype=dtype)
    assert on_npu(net, net.dense(net.input(shape), 10, keep_dims=True)) == ["conv"]


@pytest.mark.parametrize(("rows", "units"), [(66_000, 2), (1, 66_000)])
def test_a_dense_layer_longer_than_the_registers_hold(rows, units):
    net = Net()
    on_npu(net, net.dense(net.input((rows, 2)), units))


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize(("adj_x", "adj_y"), [(False, False), (True, True)])
def test_matrix_products(constant, adj_x, adj_y):
    net = Net()
    left = net.input((2, 1, 9, 5) if adj_x else (2, 1, 5, 9))
    right = (net.random if constant else net.input)((3, 6, 9) if adj_y else (3, 9, 6))
    result = net.tensor((2, 3, 5, 6), scale=1.0)
    on_npu(net, net.op("BATCH_MATMUL", [left, right], result, adj_x=adj_x, adj_y=adj_y))


def test_a_dense_layer_with_computed_weights():
    net = Net()
    x, weights = net.input((3, 20)), net.input((5, 20), zero_point=0)
    bias = net.constant(np.arange(5) * 900, scale=x.scale * weights.scale)
    on_npu(net, net.op("FULLY_CONNECTED", [x, weights, bias], net.tensor((3, 5), scale=1.0)))


@each_type
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"),
    [(2, 2, "VALID"), (3, 2, "SAME"), (4, 4, "VALID"), (6, 5, "SAME"), (9, 1, "SAME")],
)
def test_pools(dtype, kernel, stride, padding):
    net = Net(dtype=dtype)
    x, options = net.input((2, 13, 12, 5)), {"stride": stride, "padding": padding}
    on_npu(net, net.max_pool(x, kernel, **options), net.average_pool(x, kernel, **options))


@pytest.mark.parametrize("shape", [(1, 1, 2, 1), (1, 4, 2, 24)], ids=str)
def test_a_pool_that_only_skips_pixels_is_not_taken_for_a_copy(shape):
    net = Net()
    y = net.average_pool(net.conv(net.input(shape), shape[3]), 1, stride=(1, 4))
    on_npu(net, net.conv(y, 3))


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(4, 4, "VALID"), (13, 1, "SAME")])
def test_a_large_max_pool_takes_one_pass_for_each_axis(kernel, stride, padding):
    net = Net()
    y = net.max_pool(net.input((1, 16, 16, 8)), kernel, stride=stride, padding=padding)
    assert on_npu(net, y) == ["max_pool"] * 2


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("stride", "dilation", "kernels"), [(2, 3, 9), (2, 4, 1), (3, 3, 1), (6, 3, 1), (3, 4, 4)]
)
def test_a_strided_and_dilated_window_needs_no_copy(stride, dilation, kernels, padding):
    net = Net()
    y = net.depthwise(net.input((1, 23, 26, 8)), stride=stride, dilation=dilation, padding=padding)
    assert on_npu(net, y) == ["depthwise"] * kernels
