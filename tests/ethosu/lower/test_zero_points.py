"""The U85 has no room for the zero point of an int16 tensor."""

import pytest

from support.builder import Net
from support.lowering import exact, on_cpu

U85 = "ethos-u85-256-shared-sram"


def test_a_softmax_to_int16_and_its_requantization_stay_on_the_npu():
    net = Net()
    shares = net.softmax(net.input((3, 10)), dtype="int16", scale=2**-16, zero_point=-32768)
    assert on_cpu(exact(net, shares, net.quantize(shares, "int8"), target=U85)) == []


@pytest.mark.parametrize(("before", "after"), [(-32768, 0), (0, 9000), (300, -129), (5, 7)])
def test_requantizing_int16(before, after):
    net = Net(dtype="int16")
    x = net.input((1, 4, 5, 6), scale=0.001, zero_point=before)
    y = net.quantize(x, "int16", scale=0.0013, zero_point=after)
    assert on_cpu(exact(net, y, target=U85)) == []


def test_a_dense_layer_takes_the_zero_point_into_its_bias():
    net = Net(dtype="int16")
    y = net.dense(net.input((2, 40), zero_point=1234), 9)
    assert on_cpu(exact(net, y, target=U85)) == on_cpu(exact(net, y))


def test_another_operator_is_refused_by_name():
    net = Net(dtype="int16")
    x = net.input((1, 4, 5, 6), zero_point=1234)
    (placement,) = exact(net, net.mul(x, net.input((1, 4, 5, 6))), target=U85).placements
    assert [each.rule for _, each in placement.refusals] == ["int16-input-zero-point"]
