"""Sums, extremes, their positions and arithmetic on those, and softmax."""

import numpy as np
import pytest

from support.builder import Net
from support.layers import QUANTIZED
from support.lowering import exact, on_cpu, on_npu

each_type = pytest.mark.parametrize("dtype", QUANTIZED)


def reduced(net, kind, x, axes, **output):
    return net.op(kind, [x, axes], net.like(x, np.delete(x.shape, axes), **output))


def position(net, x, axis=-1, kind="ARG_MAX", dtype="int32"):
    result = net.tensor(np.delete(x.shape, axis), dtype)
    return net.op(kind, [x, axis], result, output_type=dtype.upper())


@each_type
@pytest.mark.parametrize("axes", [[1, 2], [3], [1], [0, 2], [0, 1, 2, 3]], ids=str)
def test_reductions(dtype, axes):
    net = Net(dtype=dtype)
    x = net.input((3, 5, 6, 7))
    sums = reduced(net, "SUM", x, axes, scale=x.scale * 9)
    extremes = [reduced(net, kind, x, axes) for kind in ("REDUCE_MAX", "REDUCE_MIN")]
    on_npu(net, net.mean(x, axes, scale=x.scale / 3), sums, *extremes)


@pytest.mark.parametrize(("shape", "axes"), [((1, 5000, 8), [1]), ((1, 260, 260, 2), [1, 2])])
def test_long_means(shape, axes):
    net = Net()
    on_npu(net, net.mean(net.input(shape), axes, scale=0.002))


def test_a_maximum_of_more_elements_than_a_window_holds():
    net = Net()
    image = np.full((1, 263, 263, 2), -128, np.int8)
    image[0, 0, 0, 0], image[0, -1, -1, 1] = 5, 7
    on_npu(net, reduced(net, "REDUCE_MAX", net.input(image.shape), [1, 2]), inputs=[image])


@each_type
@pytest.mark.parametrize(
    "shape", [(1, 10), (3, 300), (131, 2), (150, 21), (135, 50), (900, 21)], ids=str
)
def test_searches_along_the_last_axis(dtype, shape):
    net = Net(dtype=dtype)
    x = net.input(shape)
    least = position(net, x, kind="ARG_MIN", dtype="int64")
    on_npu(net, reduced(net, "REDUCE_MAX", x, [1]), position(net, x), least)


@pytest.mark.parametrize("shape", [(4, 9), (130, 9), (130, 128), (2, 300, 3)], ids=str)
def test_the_first_of_equal_maxima_wins(shape):
    net = Net()
    ties = net.rng.choice(np.array([-128, 5, 127], np.int8), shape, p=[0.7, 0.2, 0.1])
    on_npu(net, position(net, net.input(shape), 1), inputs=[ties])


@pytest.mark.parametrize("side", [1, 7, 48])
def test_a_position_becomes_a_row_and_a_column(side):
    net, count = Net(), side * 5
    index = net.reshape(position(net, net.input((1, count, count))), (count,))
    row = net.op("FLOOR_DIV", [index, side])
    column = net.op("SUB", [index, net.op("MUL", [row, side])])
    real = net.op("CAST", [column], net.tensor((count,), "float32"))
    results = row, net.op("FLOOR_MOD", [index, side]), net.quantize(real, scale=0.3)
    on_npu(net, *results, inputs=[np.eye(count, dtype=np.int8)[None]])


def test_casts_that_cannot_overflow():
    net = Net()
    x = net.input((1, 6, 6, 21))
    classes = position(net, x, dtype="int64")
    casts = (classes, "uint8"), (classes, "int32"), (x, "int16"), (x, "int32")
    on_npu(net, *(net.op("CAST", [each], net.tensor(each.shape, dtype)) for each, dtype in casts))


def test_arithmetic_on_a_position_stops_where_its_range_is_lost():
    net = Net()
    doubled = net.op("MUL", [position(net, net.input((4, 9))), 2])
    moved = net.op("ADD", [doubled, net.input((4,), "int32")])
    assert on_cpu(exact(net, net.op("SUB", [moved, 1]))) == ["ADD", "SUB"]


@each_type
@pytest.mark.parametrize(
    "shape", [(1, 2), (1, 12), (1, 200), (2, 70, 5), (3, 4, 2), (3, 151, 21)], ids=str
)
def test_softmax(dtype, shape):
    net = Net(dtype=dtype)
    on_npu(net, net.softmax(net.input(shape)))


@pytest.mark.parametrize("scale", [0.001, 0.02, 0.05, 0.4])
def test_two_classes_are_a_table_for_every_difference(scale):
    net = Net()
    values = np.arange(-128, 128, dtype=np.int8)
    pairs = np.stack(np.meshgrid(values, values[[0, 100, 255]]), axis=-1)
    operations = on_npu(net, net.softmax(net.input(pairs.shape, scale=scale)), inputs=[pairs])
    assert set(operations) == {"conv"}


def test_softmax_from_int8_to_int16():
    net = Net()
    y = net.softmax(net.input((3, 7)), dtype="int16", scale=2**-16, zero_point=-32768)
    on_npu(net, y)


def test_softmax_whose_reciprocal_saturates():
    net = Net()
    rows = net.rng.integers(-128, 128, (300, 4), np.int8)
    rows[::3] = 9  # these sum to a power of two
    y = net.softmax(
        net.input(rows.shape, scale=0.00092), dtype="int16", scale=2**-16, zero_point=-32768
    )
    assert on_npu(net, y, inputs=[rows]).count("shr") == 2


def test_softmax_over_more_classes_than_its_sum_can_hold():
    net = Net()
    rows = np.full((5, 9000), -128, np.int8)
    rows[4, :2100] = 127
    rows[1, ::1000], rows[2, -1], rows[3, :511] = 127, 0, 127
    on_npu(net, net.softmax(net.input(rows.shape, scale=0.1)), inputs=[rows])


@pytest.mark.parametrize(("zero_point", "operation"), [(0, "reduce_sum"), (-7, "conv")])
def test_a_sum_of_channels_with_a_zero_point_is_a_convolution(zero_point, operation):
    net = Net()
    x = net.input((1, 5, 6, 21), zero_point=zero_point)
    assert on_npu(net, net.mean(x, [3], scale=0.01)) == [operation]


def test_the_first_of_equal_int16_maxima_wins_over_the_whole_range():
    net = Net(dtype="int16")
    rows = net.rng.choice(np.array([-32768, 32766, 32767], np.int16), (5, 300), p=[0.7, 0.29, 0.01])
    rows[0] = -32768
    on_npu(net, position(net, net.input(rows.shape)), inputs=[rows])
