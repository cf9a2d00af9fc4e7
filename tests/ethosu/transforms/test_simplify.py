"""The kernels that are left after simplification, as the printer shows them."""

import pytest

from npuc_ethosu.ir.printer import format_program
from npuc_ethosu.ir.program import Activation, Operation
from npuc_ethosu.transforms.simplify import simplify
from support.builder import Net
from support.programs import boundary, copy, kernel, program, temporary
from support.schedules import commands, scheduled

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


@pytest.mark.parametrize(("order", "copies"), [((0, 1), 0), ((1, 0), 2)])
def test_parts_of_a_split_that_stay_in_order_are_concatenated_for_free(order, copies):
    net = Net()
    x = net.conv(net.input((1, 6, 6, 8)), 32, 1)
    halves = [net.op("SLICE", [x, [0, 0, 0, n], [1, 6, 6, 16]], (1, 6, 6, 16)) for n in (0, 16)]
    joined = net.concat(
        [*(halves[n] for n in order), net.conv(halves[1], 16, zero_point=x.zero_point)]
    )
    assert len(commands(scheduled(net.module(net.conv(joined, 8, 1))), "max")) == copies
