"""Typed attributes, and the positions that they make an operator read."""

import numpy as np
import pytest

from npuc.ir import DType, Op, TensorType, Value, attrs, windows
from npuc.ir.fixedpoint import exp_of_negative, two_over_one_plus


def operator(kind, options, source=(1,), result=(1,)):
    x, y = (Value("x", TensorType(shape, DType.INT8)) for shape in (source, result))
    return Op(kind, (x,), (y,), options)


def test_attributes_come_only_as_their_own_record():
    op = operator("PACK", attrs.PackOptions(axis=2))
    assert op.attrs_as(attrs.PackOptions).axis == 2
    with pytest.raises(TypeError, match="PACK has no UnpackOptions"):
        op.attrs_as(attrs.UnpackOptions)
    with pytest.raises(TypeError, match="PACK has no sliding window"):
        windows.sliding(op)


def test_fields_that_several_kinds_share():
    convolution = operator("CONV_2D", attrs.Conv2DOptions("VALID", 1, 2, 3, 4, "RELU6"))
    assert windows.sliding(convolution) == ("VALID", (1, 2), (3, 4))
    assert windows.sliding(operator("MAX_POOL_2D", attrs.Pool2DOptions())).dilations == (1, 1)
    assert (convolution.activation, operator("TANH", None).activation) == ("RELU6", "NONE")


@pytest.mark.parametrize(
    ("masks", "bounds", "expected"),
    [
        ({}, ([1], [4], [2]), [[1, 3], [0, 1, 2]]),
        ({"begin_mask": 1, "end_mask": 1}, ([1], [2], [-2]), [[4, 2, 0], [0, 1, 2]]),
        ({"ellipsis_mask": 1, "shrink_axis_mask": 2}, ([0, -1], [0, 0], [1, 1]), [range(5), [2]]),
        ({"new_axis_mask": 1}, ([0, 3], [0, 9], [1, 1]), [[3, 4], [0, 1, 2]]),
        # An offset counts from the start that is used, after masks and negative indices.
        ({"offset": True}, ([-2], [2], [1]), [[3, 4], [0, 1, 2]]),
        ({"offset": True, "begin_mask": 1}, ([3], [2], [1]), [[0, 1], [0, 1, 2]]),
    ],
)
def test_strided_positions(masks, bounds, expected):
    op = operator("STRIDED_SLICE", attrs.StridedSliceOptions(**masks), (5, 3))
    assert list(map(list, windows.strided_positions(op, *bounds))) == list(map(list, expected))


@pytest.mark.parametrize(
    ("options", "nearest", "bilinear"),
    [
        ({}, [0, 0, 1, 1], [0, 512, 1024, 1536]),
        ({"align_corners": True}, [0, 0, 1, 1], [0, 341, 682, 1023]),
        ({"half_pixel_centers": True}, [0, 0, 1, 1], [-256, 256, 768, 1280]),
    ],
)
def test_resize_positions(options, nearest, bilinear):
    op = operator("RESIZE_BILINEAR", attrs.ResizeOptions(**options), (1, 2, 1, 1), (1, 4, 1, 1))
    assert windows.nearest_positions(op, 1).tolist() == nearest
    assert windows.bilinear_positions(op, 1).tolist() == bilinear


def test_fixed_point_functions_are_close_to_the_real_ones():
    x = np.linspace(0, 2**31 - 1, 999).astype(np.int64)
    assert np.abs(exp_of_negative(-x, 5) / 2**31 - np.exp(-x / 2**26)).max() < 1e-6
    assert np.abs(two_over_one_plus(x) / 2**29 - 2 / (1 + x / 2**31)).max() < 1e-8
