"""Operators that only move elements: they are exact, and where they can be, free."""

import itertools

import numpy as np
import pytest

from support.builder import Net
from support.layers import QUANTIZED
from support.lowering import on_npu

each_width = pytest.mark.parametrize("dtype", ["int8", "int16", "int32"])
AROUND = [[0, 0], [1, 1], [2, 1], [0, 0]]
TO_FIRST, TO_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def convolved(net, channels=16, **output):
    return net.conv(net.input((1, 6, 6, 8)), channels, **output)


@each_width
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (1, 24, 20, 3)], ids=str)
def test_every_transpose(dtype, shape):
    net = Net(dtype=dtype)
    x = net.input(shape)
    on_npu(net, *(net.transpose(x, order) for order in list(itertools.permutations(range(4)))[1:]))


def test_a_transpose_of_rank_six():
    net = Net()
    on_npu(net, net.transpose(net.input((2, 3, 4, 2, 3, 5)), (5, 3, 1, 0, 2, 4)))


@pytest.mark.parametrize(
    ("index", "bounds", "masks"),
    [
        (np.s_[:, 1:5:2, -3:], ([0, 1, -3], [0, 5, 0], [1, 2, 1]), {"end_mask": 5}),
        (
            np.s_[1, ::-2],
            ([1, 0], [2, 0], [1, -2]),
            {"shrink_axis_mask": 1, "begin_mask": 2, "end_mask": 2},
        ),
        (np.s_[..., 1:4], ([0, 1], [0, 4], [1, 1]), {"ellipsis_mask": 1}),
        (
            np.s_[1:, None, ..., ::3],
            ([1, 0, 0, 0], [2, 0, 0, 8], [1, 1, 1, 3]),
            {"new_axis_mask": 2, "ellipsis_mask": 4},
        ),
        (np.s_[0:2, 2:5], ([0, 2], [2, 3], [1, 1]), {"offset": True}),
    ],
)
def test_strided_slices(index, bounds, masks):
    net = Net()
    x = net.input((2, 6, 5, 8))
    on_npu(net, net.op("STRIDED_SLICE", [x, *bounds], np.zeros(x.shape)[index].shape, **masks))


@each_width
def test_the_other_rearrangements(dtype):
    net = Net(dtype=dtype)
    x = net.input((1, 4, 6, 8))
    on_npu(
        net,
        net.op("SLICE", [x, [0, 1, 2, 3], [1, 2, -1, 4]], (1, 2, 4, 4)),
        net.op("TILE", [x, [2, 1, 3, 2]], (2, 4, 18, 16)),
        net.op("BROADCAST_TO", [x, [3, 4, 6, 8]], (3, 4, 6, 8)),
        net.op("REVERSE_V2", [x, [2]]),
        net.op("GATHER", [x, [7, 0, 0, 3]], (1, 4, 6, 4), axis=3),
        net.op("GATHER_ND", [x, [[0, 3], [0, 1]]], (2, 6, 8)),
        net.op("MIRROR_PAD", [x, AROUND], (1, 6, 9, 8), mode="REFLECT"),
        net.op("SPACE_TO_DEPTH", [x], (1, 2, 3, 32), block_size=2),
        net.op("DEPTH_TO_SPACE", [x], (1, 8, 12, 2), block_size=2),
        net.op("PACK", [x, x], (1, 4, 6, 8, 2), values_count=2, axis=4),
        net.pad(x, [[1, 0], [0, 2], [1, 1], [3, 4]]),
        *net.op("UNPACK", [x], [net.like(x, (1, 6, 8)) for _ in range(4)], num=4, axis=1),
    )


def test_a_dilated_convolution_as_tensorflow_writes_it():
    net = Net()
    x = net.input((1, 7, 6, 4))
    batches = net.op("SPACE_TO_BATCH_ND", [x, [2, 2], [[2, 3], [2, 2]]], (4, 6, 5, 4))
    y = net.conv(batches, 5, padding="VALID")
    on_npu(net, net.op("BATCH_TO_SPACE_ND", [y, [2, 2], [[0, 1], [0, 0]]], (1, 7, 6, 5)))


def test_a_convolution_does_not_read_through_repeated_channels():
    net = Net()
    x = net.input((1, 2, 2, 1))
    on_npu(net, net.conv(net.op("BROADCAST_TO", [x, [1, 2, 2, 3]], (1, 2, 2, 3)), 4))


def test_a_uint8_concatenation_rescales():
    net = Net(dtype="uint8")
    on_npu(net, net.concat([net.input((1, 4, 5)), net.input((1, 4, 7), scale=0.03)]))


@pytest.mark.parametrize("axis", [1, 2, 3])
def test_concatenation_and_split_are_free(axis):
    net = Net()
    joined = net.concat([convolved(net, zero_point=0), convolved(net, zero_point=0)], axis)
    halves = net.op(
        "SPLIT", [axis, joined], [net.like(joined, (1, 6, 6, 16)) for _ in "ab"], num_splits=2
    )
    assert (
        on_npu(net, *(net.depthwise(half) for half in halves)) == ["conv"] * 2 + ["depthwise"] * 2
    )


def test_reshapes_and_swapping_rows_with_columns_are_free():
    net = Net()
    swapped = net.transpose(convolved(net), (0, 2, 1, 3))
    assert on_npu(net, net.dense(net.reshape(net.conv(swapped, 4), (1, -1)), 3)) == ["conv"] * 3


def test_padding_is_free_before_a_window():
    net = Net()
    padded = net.pad(convolved(net, zero_point=-128), AROUND)
    windows = (
        net.conv(padded, 4, padding="VALID"),
        net.max_pool(padded, 3),
        net.average_pool(padded, 3),
    )
    assert on_npu(net, *windows) == ["conv", "conv", "max_pool", "depthwise"]


def test_a_max_pool_sees_a_border_that_is_not_the_least_value():
    net = Net()
    operations = on_npu(net, net.max_pool(net.pad(convolved(net, zero_point=9), AROUND), 3))
    assert len(operations) > 2


def test_padding_is_free_before_a_convolution_in_one_dimension():
    net = Net()
    padded = net.pad(net.input((1, 20, 8)), [[0, 0], [2, 0], [0, 0]])
    y = net.conv(net.reshape(padded, (1, 1, 22, 8)), 8, (1, 3), padding="VALID")
    assert on_npu(net, y) == ["conv"]


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_padded_channels_merge_into_an_addition(dtype):
    net = Net(dtype=dtype)
    padded = net.pad(net.input((1, 6, 6, 8)), [[0, 0]] * 3 + [[0, 8]])
    assert on_npu(net, net.add(convolved(net), padded)) == ["conv", "add", "add"]


def test_channels_first_operators_between_convolutions_need_no_transposes():
    net = Net()
    left, right = (net.transpose(convolved(net), TO_FIRST) for _ in "ab")
    total = net.op("RELU", [net.mul(net.add(left, right), net.random((16, 1, 1)))])
    padded = net.pad(total, [[0, 0], [0, 0], [1, 1], [1, 1]])
    y = net.conv(net.transpose(padded, TO_LAST), 4, padding="VALID")
    assert on_npu(net, y) == ["conv", "conv", "add", "mul", "conv"]


def test_operands_that_are_transposed_differently():
    net = Net()
    y = net.add(net.transpose(net.input((1, 6, 6, 6)), TO_FIRST), net.input((1, 6, 6, 6)))
    on_npu(net, y)


@pytest.mark.parametrize("dtype", QUANTIZED)
def test_reordered_channels_are_one_convolution(dtype):
    net = Net(dtype=dtype)
    groups = net.reshape(net.input((1, 9, 9, 24)), (1, 9, 9, 2, 12))
    shuffled = net.reshape(net.transpose(groups, (0, 1, 2, 4, 3)), (1, 9, 9, 24))
    from_planes = net.transpose(net.input((1, 3, 32, 32)), TO_LAST)
    reversed_colours = net.op("REVERSE_V2", [net.input((1, 32, 32, 3)), [3]])
    assert on_npu(net, shuffled, from_planes, reversed_colours) == ["conv"] * 3


@pytest.mark.parametrize(
    "mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str
)
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_resizing_by_powers_of_two(dtype, mode):
    net = Net(dtype=dtype)
    x, ends = net.input((1, 3, 4, 5)), "align_corners" in mode
    results = []
    for kind, factor in itertools.product(["BILINEAR", "NEAREST_NEIGHBOR"], [2, 4, 16]):
        size = [(length - ends) * factor + ends for length in x.shape[1:3]]
        results.append(net.op(f"RESIZE_{kind}", [x, size], (1, *size, 5), **mode))
    on_npu(net, *results)


@pytest.mark.parametrize(
    "mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str
)
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_bilinear_doubling_for_size_is_one_convolution(dtype, mode):
    net = Net(dtype=dtype)
    x = net.input((1, 9, 8, 16))
    size = [2 * length - ("align_corners" in mode) for length in x.shape[1:3]]
    y = net.conv(net.op("RESIZE_BILINEAR", [x, size], (1, *size, 16), **mode), 2)
    assert on_npu(net, y, optimize="size").count("depthwise") == 1


@pytest.mark.parametrize("kind", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
@pytest.mark.parametrize("size", [(15, 21), (3, 4), (8, 7)], ids=str)
def test_resizing_by_odd_factors(kind, size):
    net = Net()
    x = net.input((2, 5, 7, 3))
    on_npu(net, net.op(kind, [x, size], (2, *size, 3), half_pixel_centers=True))
