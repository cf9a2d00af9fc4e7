import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuc.ir import DType, TensorType
from npuc.ir.checks import infer_shapes
from npuc.ir.fixedpoint import activation_range, quantize_multiplier
from npuc.ir.windows import output_size, padding
from support.builder import Net, quantized


@pytest.mark.parametrize(
    ("real", "expected"),
    [
        (0.0, (0, 0)),
        (1.0, (2**30, 1)),
        (0.75, (3 * 2**29, 0)),
        (0.5 + 2**-32, (2**30 + 1, 0)),
        (-0.5 - 2**-32, (-(2**30) - 1, 0)),
        (1 - 2**-33, (2**30, 1)),
        (2**-32, (2**30, -31)),
        (2**-33, (0, 0)),
    ],
)
def test_multipliers_round_away_from_zero_and_flush_when_tiny(real, expected):
    assert quantize_multiplier(real) == expected


@pytest.mark.parametrize(
    ("name", "scale", "expected"),
    [
        ("NONE", 0.1, (-128, 127)),
        ("TANH", 0.1, (-128, 127)),
        ("RELU", 0.1, (-20, 127)),
        ("RELU6", 0.1, (-20, 40)),
        ("RELU6", 1e-42, (-20, 127)),
        ("RELU_N1_TO_1", 0.4, (-23, -17)),
    ],
)
def test_activation_ranges(name, scale, expected):
    assert activation_range(name, TensorType((), DType.INT8, quantized(scale, -20))) == expected


def test_same_padding_puts_the_odd_element_after():
    assert padding("SAME", 8, 3, 2) == (0, 1)
    assert padding("SAME", 7, 3, 2, dilation=2) == (2, 2)
    assert padding("SAME", 8, 1, 4) == (0, 0)
    assert [output_size(mode, 7, 3, 2, 2) for mode in ("SAME", "VALID")] == [4, 2]


_BOUND = st.none() | st.integers(-6, 6)
_SLICES = st.builds(slice, _BOUND, _BOUND, st.sampled_from([1, 2, -1, -3]))


@settings(max_examples=150)
@given(
    st.lists(_SLICES | st.integers(-3, 2) | st.sampled_from([None, ...]), max_size=3).filter(
        lambda index: index.count(...) < 2
    )
)
def test_a_strided_slice_has_the_shape_that_numpy_gives(index):
    def mask(test):
        return sum(1 << at for at, item in enumerate(index) if test(item))

    def bounds(field, otherwise):
        return [
            item if type(item) is int else getattr(item, field, 0) or otherwise for item in index
        ]

    net = Net()
    steps = [getattr(item, "step", 1) for item in index]
    net.op(
        "STRIDED_SLICE",
        [net.input((3, 4, 5)), bounds("start", 0), bounds("stop", 0), steps],
        begin_mask=mask(lambda item: getattr(item, "start", 0) is None),
        end_mask=mask(lambda item: getattr(item, "stop", 0) is None),
        ellipsis_mask=mask(lambda item: item is ...),
        new_axis_mask=mask(lambda item: item is None),
        shrink_axis_mask=mask(lambda item: type(item) is int),
    )
    assert infer_shapes(net.function.ops[0]) == [np.empty((3, 4, 5))[tuple(index)].shape]
