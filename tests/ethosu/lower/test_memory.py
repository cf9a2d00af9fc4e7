"""Forms for size keep no large intermediate: strides above 3, odd resizes and long rows."""

import numpy as np
import pytest

from support.builder import Net
from support.layers import QUANTIZED
from support.lowering import exact, on_cpu, on_npu


def sram(net, y):
    compilation = exact(net, y, optimize="size")
    assert on_cpu(compilation) == []
    return compilation.sizes["sram"]


def size_bytes(*values):
    return sum(value.type.elements * value.dtype.size_bytes for value in values)


@pytest.mark.parametrize(
    ("side", "kernel", "stride", "padding"),
    [(115, 11, 4, "VALID"), (112, 7, 4, "SAME"), (113, 7, 5, "SAME"), (112, 8, 8, "VALID")],
)
def test_a_large_stride_needs_no_more_than_its_input_and_output(side, kernel, stride, padding):
    net = Net()
    x = net.input((1, side, side, 3))
    y = net.conv(x, 32, kernel, stride=stride, padding=padding)
    assert sram(net, y) <= size_bytes(x, y)


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.long] * (n >= 12)) for n in range(100)]
)
def test_any_large_stride(seed):
    net = Net(seed, QUANTIZED[seed % 3])
    size, kernel, stride = (net.rng.integers(1, most, 2).tolist() for most in (30, 12, 10))
    x = net.input((1 + (seed % 7 == 0), *size, int(net.rng.choice([1, 3, 20]))))
    options = {"stride": (max(stride[0], 4 * (seed % 2)), max(stride[1], 4 * (1 - seed % 2)))}
    options["padding"] = "VALID" if np.less_equal(kernel, size).all() and seed % 4 else "SAME"
    y = net.conv(x, 5, kernel, **options) if seed % 5 else net.depthwise(x, kernel, **options)
    on_npu(net, y, optimize="size")


@pytest.mark.parametrize("layer", ["depthwise", "max_pool"])
def test_a_large_stride_over_single_channels_cascades(layer):
    net = Net()
    wide = net.conv(net.input((1, 64, 64, 1)), 16)
    y = getattr(net, layer)(wide, 5, stride=4, padding="SAME")
    assert sram(net, y) < size_bytes(wide) // 2


@pytest.mark.parametrize(
    ("dtype", "size", "mode"),
    [
        pytest.param("int8", (36, 36), "half_pixel_centers", marks=pytest.mark.long),
        ("int8", (29, 17), "align_corners"),
        pytest.param("uint8", (96, 96), "half_pixel_centers", marks=pytest.mark.long),
    ],
)
def test_an_enlargement_needs_no_more_than_its_input_and_output(dtype, size, mode):
    net = Net(dtype=dtype)
    x = net.input((1, 12, 12, 16) if dtype == "uint8" else (1, 20, 12, 16))
    y = net.op("RESIZE_BILINEAR", [x, size], (1, *size, 16), **{mode: True})
    assert sram(net, y) <= size_bytes(x, y)


def test_uneven_nearest_neighbours_are_copied_straight_to_the_output():
    net = Net()
    x = net.input((1, 16, 16, 16))
    y = net.op("RESIZE_NEAREST_NEIGHBOR", [x, (41, 24)], (1, 41, 24, 16))
    assert sram(net, y) <= size_bytes(x, y)


def test_the_producers_of_a_join_within_each_batch_write_into_it():
    net = Net(dtype="int16")
    x = net.input((2, 7, 6, 4))
    first = net.conv(x, 16, 1)
    second = net.quantize(net.conv(x, 16, 1, scale=0.0003), scale=first.scale)
    assert on_npu(net, net.concat([first, second], 1)) == ["conv"] * 3 + ["mul"] * 2


def test_a_long_row_is_computed_in_tiles():
    net = Net()
    first = net.conv(net.input((1, 1, 6001, 1)), 16, (1, 5), stride=(1, 2))
    joined = net.add(first, net.depthwise(net.conv(first, 16, (1, 3), dilation=(1, 2)), (1, 4)))
    y = net.conv(net.max_pool(joined, (1, 2)), 8, (1, 5), stride=(1, 2))
    assert sram(net, y) < size_bytes(first) // 2
