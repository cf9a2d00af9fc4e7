"""LSTM and SVDF equal TFLite Micro over consecutive calls."""

import numpy as np
import pytest

from npuc import InputError
from support.builder import Net
from support.compare import assert_equals, run_calls
from support.oracles import tflm
from support.recurrent import lstm, svdf


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"time_major": True},
        {"cell_clip": 0.4},
        {"cell_power": -15},
        {"cell_power": -9},
        {"gain": 40},
    ],
    ids=str,
)
def test_lstm(dtype, options):
    net = Net(1, dtype)
    assert_equals(tflm, net, lstm(net, net.input((2, 5, 7)), 6, **options))


def test_lstm_state_lasts_between_calls():
    net = Net()
    x = net.input((1, 2, 7))
    inputs = [net.noise(x.type)]
    (first,), (second,) = run_calls(net.module(lstm(net, x, 6)), [inputs, inputs])
    assert not np.array_equal(first, second)


def test_lstm_with_peepholes_is_refused():
    net = Net()
    x = net.input((1, 2, 7))
    y = lstm(net, x, 6)
    op = y.producer
    op.inputs = (*op.inputs[:9], *[net.random((6,), "int16")] * 3, *op.inputs[12:])
    with pytest.raises(InputError, match="peepholes"):
        run_calls(net.module(y), [[net.noise(x.type)]])


@pytest.mark.parametrize("rank", [1, 2])
@pytest.mark.parametrize(
    ("dtype", "state"), [("int8", "int8"), ("int8", "int16"), ("float32", "float32")]
)
def test_svdf(dtype, state, rank):
    net = Net(2, dtype)
    assert_equals(tflm, net, svdf(net, net.input((2, 9)), 5, rank=rank, state=state), calls=8)
