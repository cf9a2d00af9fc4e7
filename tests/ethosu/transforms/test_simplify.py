"""The kernels that are left after simplification, as the printer shows them."""

from npuc_ethosu.ir.printer import format_program
from npuc_ethosu.ir.program import Activation, Operation
from npuc_ethosu.transforms.simplify import simplify
from support.programs import boundary, copy, kernel, program, temporary

X, Y, Z, T = boundary("x"), boundary("y"), boundary("z"), temporary("t")
SQUARE = kernel(Operation.MUL, X, T, ifm2=X)
RELU = copy(T, Y, activation=Activation(0, 127))


def simplified(*kernels):
    text = format_program(program(*simplify(list(kernels), for_size=False)))
    return [line for line in text.splitlines() if not line.startswith("%")]


def test_a_dead_kernel_is_dropped():
    assert simplified(SQUARE, copy(X, Y)) == ["0: %1 = average_pool(%0)"]


def test_a_clamp_merges_into_its_producer():
    assert simplified(SQUARE, RELU) == ["0: %1 = mul(%0, %0) clamp=0..127"]


def test_a_clamp_stays_if_its_input_has_another_reader():
    assert simplified(SQUARE, RELU, kernel(Operation.ABS, T, Z)) == [
        "0: %3 = mul(%0, %0)",
        "1: %1 = average_pool(%3) clamp=0..127",
        "2: %2 = abs(%3)",
    ]
