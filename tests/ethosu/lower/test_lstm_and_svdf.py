"""Operators with state, over four calls in a row."""

import pytest

from support.builder import Net
from support.lowering import on_npu
from support.recurrent import lstm, svdf


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize(
    "options", [{}, {"time_major": True, "cell_clip": 0.7, "gain": 9}], ids=str
)
def test_lstm(dtype, options, optimize):
    net = Net(dtype=dtype)
    on_npu(net, lstm(net, net.input((2, 3, 10)), 12, **options), optimize=optimize)


@pytest.mark.parametrize("state", ["int8", "int16"])
@pytest.mark.parametrize(("rank", "memory"), [(1, 1), (1, 3), (3, 4)])
def test_svdf(state, rank, memory):
    net = Net()
    on_npu(net, svdf(net, net.input((2, 10)), 6, rank=rank, memory=memory, state=state))


def test_the_sums_of_a_saturated_svdf_wrap_round_as_on_the_cpu():
    net = Net()
    on_npu(net, svdf(net, net.input((2, 10), scale=5.0), 16, rank=8, memory=2))
