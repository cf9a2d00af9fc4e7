"""DIV by constants, SELECT, and float islands that move values or have several tables."""

import numpy as np
import pytest

from support.builder import Net
from support.layers import QUANTIZED
from support.lowering import exact, on_cpu, on_npu

each_type = pytest.mark.parametrize("dtype", QUANTIZED)
IMAGE = (1, 6, 5, 8)


def sweep(net, *rest, **scaling):
    """An input whose first axis goes through every value, and that data."""
    low, high = net.dtype.limits
    x = net.input((high - low + 1, *rest), **scaling)
    column = np.arange(low, high + 1, dtype=x.dtype.numpy).reshape(-1, *[1] * len(rest))
    return x, [np.broadcast_to(column, x.shape).copy()]


def divisors(net, shape):
    stored = net.rng.integers(1, 120, shape) * net.rng.choice([1, 1, -1], shape)
    centre = 128 * (str(net.dtype) == "uint8")
    return net.constant(stored + centre, net.dtype, 0.02, centre)


def like(net, x, data):
    return net.constant(data, x.dtype, x.scale, x.zero_point)


def floats(net, data):
    return net.constant(data, "float32")


def compared(net, kind, x, other):
    return net.op(kind, [x, other], net.tensor(np.broadcast_shapes(x.shape, other.shape), "bool"))


def test_a_division_by_a_scalar_joins_the_operation_before():
    net = Net()
    x = net.conv(net.input(IMAGE), 8)
    assert on_npu(net, net.op("DIV", [x, divisors(net, ())])) == ["conv"]


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("shape", [(), (24,), (3, 1), (3, 24)], ids=str)
def test_a_division_by_constants_on_every_value(dtype, shape):
    net = Net(dtype=dtype)
    x, inputs = sweep(net, 3, 24)
    y = net.op("DIV", [x, divisors(net, shape)], net.like(x, scale=0.043))
    kernels = on_npu(net, y, inputs=inputs)
    assert len(kernels) <= 3


def test_an_int16_division_on_every_value():
    net = Net(dtype="int16")
    x, inputs = sweep(net, 2)
    on_npu(net, net.op("DIV", [x, divisors(net, (2,))], net.like(x, scale=0.00031)), inputs=inputs)


def test_a_division_by_channels_that_lie_first_needs_no_transposes():
    net = Net()
    x = net.transpose(net.input(IMAGE), (0, 3, 1, 2))
    y = net.op("DIV", [x, divisors(net, (8, 1, 1))], net.like(x, scale=0.043))
    assert on_npu(net, net.transpose(y, (0, 2, 3, 1))) == ["depthwise"]


@each_type
@pytest.mark.parametrize("other", ["scalar", "constant", "computed"])
def test_a_constant_mask(dtype, other):
    net = Net(dtype=dtype)
    x, mask = net.input((1, 2, 6, 6)), net.constant(np.tri(6)[None, None], "bool")
    y = net.input((6, 1)) if other == "computed" else net.random((6,) * (other == "constant"))
    kernels = on_npu(net, net.op("SELECT_V2", [mask, x, y], net.like(x)))
    assert kernels == ["min"] * (1 + (other == "computed")) + ["max"]


@each_type
@pytest.mark.parametrize("is_constant", [True, False])
def test_a_vector_selects_rows(dtype, is_constant):
    net = Net(dtype=dtype)
    mask = net.constant([1, 0, 0, 1], "bool") if is_constant else net.input((4,), "bool")
    x, y = net.input((4, 4)), net.input((4, 4))
    on_npu(net, net.op("SELECT", [mask, x, y], net.like(x)))


@each_type
@pytest.mark.parametrize("kind", ["GREATER", "LESS_EQUAL"])
def test_a_threshold_on_every_value(dtype, kind):
    net = Net(dtype=dtype)
    x, inputs = sweep(net)
    mask = compared(net, kind, x, like(net, x, [17]))
    y = net.op("SELECT_V2", [mask, x, like(net, x, 3)], net.like(x))
    kernels = on_npu(net, y, inputs=inputs)
    assert dtype == "int16" or len(kernels) == 1


@each_type
def test_thresholds_for_each_channel_choose_between_other_tensors(dtype):
    net = Net(dtype=dtype)
    x, y, z = (net.input(IMAGE) for _ in range(3))
    mask = compared(net, "LESS", x, like(net, x, net.rng.integers(0, 100, 8)))
    on_npu(net, net.op("SELECT_V2", [mask, y, z], net.like(y)))


def test_a_band_of_values():
    net = Net()
    x, inputs = sweep(net)
    ends = compared(net, "GREATER", x, like(net, x, -9)), compared(net, "LESS", x, like(net, x, 40))
    mask = net.op("LOGICAL_AND", ends)
    y = net.op("SELECT_V2", [mask, like(net, x, 0), x], net.like(x))
    assert len(on_npu(net, y, inputs=inputs)) == 1


def test_a_mask_that_is_an_output_stays_on_the_cpu():
    net = Net()
    x = net.input(IMAGE)
    mask = compared(net, "GREATER", x, like(net, x, 0))
    y = net.op("SELECT_V2", [mask, x, like(net, x, 3)], net.like(x))
    assert on_cpu(exact(net, mask, y)) == ["GREATER"]


MOVES = {
    "transpose": lambda n, x: n.reshape(n.transpose(x, (0, 3, 1, 2)), (1, -1)),
    "pad": lambda n, x: n.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]]),
    "pool": lambda n, x: n.max_pool(x, 3, stride=2, padding="SAME", activation="RELU"),
    "gather": lambda n, x: n.op("GATHER", [x, [4, 0, 1]], (1, 6, 3, 8), axis=2),
    "least": lambda n, x: n.op("REDUCE_MIN", [x, [1]], (1, 5, 8)),
    "split": lambda n, x: n.op(
        "SPLIT", [1, x], [n.like(x, (1, 3, 5, 8)) for _ in "ab"], num_splits=2
    )[1],
}


@each_type
@pytest.mark.parametrize("move", MOVES)
def test_floats_that_are_only_moved(dtype, move):
    net = Net(dtype=dtype)
    x = net.input(IMAGE)
    scale = x.scale * (1 if dtype == "int16" else 1.3)
    on_npu(net, net.quantize(MOVES[move](net, net.dequantize(x)), scale=scale))


def test_floats_of_other_scales_and_constants_are_joined():
    net = Net()
    parts = [net.dequantize(net.input(IMAGE, scale=scale)) for scale in (0.05, 0.02)]
    joined = net.concat([*parts, net.random((1, 1, 5, 8), "float32")], 1)
    on_npu(net, net.quantize(net.transpose(net.op("TANH", [joined]), (0, 2, 1, 3)), scale=0.01))


def test_a_float_border_of_any_value():
    net = Net()
    x, margins = net.dequantize(net.input(IMAGE)), [[0, 0], [1, 1], [1, 1], [0, 0]]
    on_npu(net, net.quantize(net.op("PADV2", [x, margins, floats(net, 1.234)], (1, 8, 7, 8))))


@pytest.mark.parametrize("other", ["constant", "computed"])
def test_a_constant_mask_on_floats(other):
    net = Net()
    x, mask = net.dequantize(net.input((2, 6, 6))), net.constant(np.tri(6), "bool")
    y = floats(net, -1e9) if other == "constant" else net.dequantize(net.input(x.shape, scale=0.02))
    on_npu(net, net.quantize(net.op("SELECT_V2", [mask, x, y], net.like(x))))


def test_a_float_normalization_of_each_channel_is_one_operation():
    net = Net()
    x, inputs = sweep(net, 3)
    centred = net.op("SUB", [net.dequantize(x), floats(net, [0.485, 0.456, 0.406])])
    y = net.quantize(net.op("DIV", [centred, floats(net, [2.29, 2.24, 2.25])]), scale=0.021)
    assert on_npu(net, y, inputs=inputs) == ["depthwise"]


def test_the_position_of_the_greatest_float():
    net = Net()
    x = net.dequantize(net.input(IMAGE))
    on_npu(net, net.op("ARG_MAX", [x, 3], net.tensor(IMAGE[:3], "int32")))


def test_a_pool_of_floats_in_another_order():
    net = Net()
    pooled = net.max_pool(net.op("SQUARE", [net.dequantize(net.input(IMAGE))]))
    on_npu(net, net.quantize(pooled, scale=0.3))


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_the_greater_of_floats_with_two_scales(dtype):
    net = Net()
    x, y = (net.dequantize(net.input(IMAGE, scale=scale)) for scale in (0.05, 0.0317))
    on_npu(net, net.quantize(net.binary("MAXIMUM", x, y), dtype))


def test_a_pool_of_too_many_different_floats_stays_on_the_cpu():
    net = Net()
    scaled = net.mul(net.dequantize(net.input(IMAGE)), net.random((8,), "float32"))
    assert "MAX_POOL_2D" in on_cpu(exact(net, net.quantize(net.max_pool(scaled))))


@pytest.mark.parametrize("dtypes", [("int8", "int16"), ("int16", "int8")], ids=str)
def test_an_island_between_two_widths(dtypes):
    net = Net(dtype=dtypes[0])
    x, inputs = sweep(net, scale=2**-6)
    scale = x.scale * (256 if dtypes[1] == "int8" else 1 / 256)
    on_npu(net, net.quantize(net.dequantize(x), dtypes[1], scale=scale), inputs=inputs)
