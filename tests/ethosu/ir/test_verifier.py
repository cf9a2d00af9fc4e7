"""Each rule of the verifier fails on a program that breaks it."""

from dataclasses import replace

import numpy as np
import pytest

from npuc.ir import DType, Op
from npuc_ethosu.ir.program import (
    Activation,
    OperandScales,
    Operation,
    Scalar,
    Scale,
    Size,
    Window,
)
from npuc_ethosu.ir.verifier import InvalidProgramError, verify
from npuc_ethosu.ir.views import whole_view
from support.programs import boundary, copy, kernel, program, temporary, weights

X, Y = boundary("x"), temporary("y")
ROW, SECOND_ROW = (Y._replace(shape=Size(1, 4, 8), offset=offset) for offset in (0, 32))
FIRST_INPUT_ROW = X._replace(shape=ROW.shape)
COPY = copy(X, Y)
ADD = kernel(Operation.ADD, X, Y, ifm2=X)
CONV = kernel(Operation.CONV, X, Y, weights=weights(8, 1, 1, 8))
CONSTANT = whole_view(replace(Y.tensor, data=np.zeros(64, np.int8)))

BROKEN = [
    ("has the type float32", [copy(boundary("f", dtype=DType.FLOAT32), Y)]),
    ("is empty", [copy(X._replace(shape=Size(0, 4, 8)), Y)]),
    ("runs backwards", [copy(X._replace(offset=32, stride_y=-32), Y)]),
    ("outside 'x'", [copy(X._replace(offset=1), Y)]),
    ("outside 'x'", [copy(X._replace(offset=-1), Y)]),
    ("outside 'y'", [copy(X, Y._replace(dtype=DType.INT16))]),
    ("takes 2 operands", [ADD._replace(ifm2=None)]),
    ("takes 1 operand", [COPY._replace(ifm2=X)]),
    ("takes 1 operand", [COPY._replace(swap=True)]),
    ("are int8 and int16", [ADD._replace(ifm2=Scalar(1, DType.INT16))]),
    ("128 is no int8", [ADD._replace(ifm2=Scalar(128, DType.INT8))]),
    ("only a sum", [COPY._replace(operand_scales=OperandScales(Scale(2)))]),
    ("neither whole", [ADD._replace(operand_scales=OperandScales(Scale(3, 1)))]),
    ("neither whole", [ADD._replace(operand_scales=OperandScales(headroom=20))]),
    ("has no window", [ADD._replace(window=Window(2, 2))]),
    ("the output's shape", [ADD._replace(ifm=FIRST_INPUT_ROW)]),
    ("does not broadcast", [ADD._replace(ifm2=X._replace(shape=Size(2, 2, 8)))]),
    ("depth is not 8", [copy(X, temporary("y", (2, 4, 4)))]),
    ("depth is not 1", [kernel(Operation.REDUCE_SUM, X, Y)]),
    ("only padding", [COPY._replace(window=Window(pad_top=1))]),
    ("only padding", [COPY._replace(window=Window(stride_x=2))]),
    ("convolutions have weights", [CONV._replace(weights=None)]),
    ("convolutions have weights", [COPY._replace(weights=CONV.weights)]),
    ("the weights are", [CONV._replace(weights=weights(8, 1, 1, 4))]),
    ("one bias", [CONV._replace(weights=replace(CONV.weights, biases=np.zeros(7)))]),
    ("clamp is empty", [COPY._replace(activation=Activation(1, 0))]),
    ("2048 bytes, not 256", [COPY._replace(activation=Activation(0, 1, bytes(2048)))]),
    ("gives int16", [COPY._replace(activation=Activation(0, 1, builtin="tanh"))]),
    ("writes the constant", [copy(X, CONSTANT)]),
    ("twice", [copy(X, Y._replace(stride_y=0))]),
    ("overwrites its input", [COPY, CONV._replace(ifm=Y)]),
    ("overwrites its input", [COPY, copy(ROW._replace(offset=8), ROW)]),
    ("before they are written", [copy(Y, temporary("z"))]),
    ("before they are written", [copy(FIRST_INPUT_ROW, ROW), copy(Y, temporary("z"))]),
]


@pytest.mark.parametrize(("fault", "kernels"), BROKEN, ids=[fault for fault, _ in BROKEN])
def test_a_broken_rule_is_named_with_its_kernel(fault, kernels):
    place = f"lowered program, kernel {len(kernels) - 1} "
    with pytest.raises(InvalidProgramError, match=f"{place}.*{fault}"):
        verify(program(*kernels), "lowered")


def test_a_result_must_be_wholly_written():
    result = boundary("r")
    result.tensor.value.producer = Op("RELU", (X.tensor.value,), (result.tensor.value,), None)
    verify(program(copy(X, result)), "lowered")
    with pytest.raises(InvalidProgramError, match="'r' is not wholly written"):
        verify(program(copy(FIRST_INPUT_ROW, result._replace(shape=ROW.shape))), "lowered")


def test_a_kernel_may_read_its_output_tensor_in_place_or_elsewhere():
    in_place = kernel(Operation.ADD, Y._replace(zero_point=3), Y, ifm2=CONSTANT)
    verify(program(CONV, in_place, copy(ROW, SECOND_ROW)), "lowered")
