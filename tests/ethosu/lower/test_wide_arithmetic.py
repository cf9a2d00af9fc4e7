"""int32 arithmetic, int16 products of computed tensors, and very long sums and reversals."""

import numpy as np
import pytest

from support.builder import Net
from support.lowering import exact, on_cpu, on_npu


def widened(net, shape, dtype="int16"):
    return net.op("CAST", [net.input(shape, dtype)], net.tensor(shape, "int32"))


def extremes(x, sign=-1):
    return np.full(x.shape, x.dtype.limits[sign > 0], x.dtype.numpy)


def test_the_tail_of_an_audio_front_end_on_every_value():
    net = Net()
    y = widened(net, (65536,))
    steps = ("MUL", 256), ("ADD", 333), ("DIV", 666), ("ADD", -128), ("MINIMUM", 127)
    for kind, number in (*steps, ("MAXIMUM", -128)):
        y = net.op(kind, [y, number])
    y = net.op("CAST", [y], net.tensor(y.shape, "int8"))
    on_npu(net, y, inputs=[np.arange(-32768, 32768, dtype=np.int16)])


@pytest.mark.parametrize("kind", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
@pytest.mark.parametrize("divisor", [1, 7, 4096, 2**24 - 1])
def test_divisions_of_either_sign(kind, divisor):
    net = Net()
    x = net.op("MUL", [widened(net, (9363,)), 511])
    inputs = [np.arange(-32768, 32768, 7, dtype=np.int16)]
    on_npu(net, net.op(kind, [x, divisor]), inputs=inputs)


def test_ranges_follow_two_tensors_views_and_a_sum():
    net = Net()
    x, y = widened(net, (3, 5)), net.transpose(widened(net, (5, 3), "uint8"), (1, 0))
    z = net.op("SUB", [net.op("MUL", [x, y]), [1, -2, 3, -4, 5]])
    total = net.op("SUM", [net.op("ABS", [z]), [1]], (3,))
    on_npu(net, net.op("NEG", [total]))


def test_a_product_that_could_overflow_stays_on_the_cpu():
    net = Net()
    assert on_cpu(exact(net, net.op("MUL", [widened(net, (8,)), 65537]))) == ["MUL"]


@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 7, 5), [1]), ((3, 7, 5), [0, 2]), ((2, 9000), [1])], ids=str
)
def test_an_int32_sum_wraps_round(shape, axes):
    net = Net()
    x = net.input(shape, "int32")
    y = net.op("SUM", [x, axes], tuple(np.delete(shape, axes)))
    on_npu(net, y, inputs=[net.noise(x.type)])


@pytest.mark.parametrize("kind", ["MEAN", "SUM"])
def test_an_int16_sum_that_can_pass_32_bits(kind):
    net = Net(dtype="int16")
    x = net.input((2, 70_001))
    y = net.op(kind, [x, [1]], net.like(x, (2,), scale=x.scale * (1e5 if kind == "SUM" else 1)))
    on_npu(net, y, inputs=[np.stack([net.noise(x.type)[0], extremes(x)[0]])])


@pytest.mark.parametrize("depth", [70_000, 65_537])
def test_a_dense_layer_deeper_than_a_pixel(depth):
    net = Net()
    assert "conv" in on_npu(net, net.dense(net.input((2, depth)), 2))


def test_a_very_long_product_of_computed_tensors():
    net = Net()
    x, y = net.input((2, 70_000)), net.input((3, 70_000))
    on_npu(net, net.op("BATCH_MATMUL", [x, y], net.like(x, (2, 3), scale=200.0), adj_y=True))


@pytest.mark.parametrize("optimize", ["size", pytest.param("speed", marks=pytest.mark.long)])
@pytest.mark.parametrize(
    ("depth", "ratio"), [(1, 1.3), (8, 2**-16), (8, 0.011), (256, 3e-6), (257, 1e-7), (5000, 1e-7)]
)
def test_int16_products_of_computed_tensors(depth, ratio, optimize):
    net = Net(dtype="int16")
    x, y = net.input((2, 6, depth)), net.input((2, 5, depth))
    result = net.like(x, (2, 6, 5), scale=x.scale * y.scale / ratio)
    left, right = net.noise(x.type), net.noise(y.type)
    left[0, :2], right[0, :2] = [[-32768], [32767]], [[-32768], [32767]]
    left[1] >>= 9
    right[1] >>= 7
    product = net.op("BATCH_MATMUL", [x, y], result, adj_y=True)
    on_npu(net, product, inputs=[left, right], optimize=optimize)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("adj_y", [False, True])
def test_a_product_with_a_scale_for_each_column(dtype, adj_y):
    net = Net(dtype=dtype)
    x, shape = net.input((2, 3, 16)), (10, 16) if adj_y else (16, 10)
    scales = net.rng.uniform(0.001, 0.004, 10)
    matrix = net.constant(net.rng.integers(-127, 128, shape), "int8", scales, axis=int(not adj_y))
    assert on_npu(net, net.op("BATCH_MATMUL", [x, matrix], (2, 3, 10), adj_y=adj_y)) == ["conv"]


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
@pytest.mark.parametrize("margins", [(256, 256), (0, 1000), (37, 5)], ids=str)
def test_a_long_mirror_pad(mode, margins):
    net = Net()
    x = net.input((1, 2048, 1))
    shape = (1, 2048 + sum(margins), 1)
    y = net.op("MIRROR_PAD", [x, [[0, 0], margins, [0, 0]]], shape, mode=mode)
    assert len(on_npu(net, y)) < 100


def test_a_long_slice_backwards():
    net = Net(dtype="int16")
    y = net.op("STRIDED_SLICE", [net.input((2000,)), [1990], [3], [-3]], (663,))
    assert len(on_npu(net, y)) < 100
