"""exp is not the nearest float, but the one that TFLite Micro gets from its C library."""

import platform

import numpy as np
import pytest

import npuc
from support.builder import Net
from support.compare import assert_same, run_calls
from support.firmware import HOST, Board
from support.oracles import tflm


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the oracle needs glibc's expf")
def test_exp_softmax_and_logistic_equal_tflite_micro_bit_for_bit(tmp_path):
    net = Net(dtype="float32")
    x = net.input((100, 100))
    data = net.tflite(net.op("EXP", [x]), net.softmax(x), net.logistic(x))
    calls = [[net.rng.uniform(-most, most, x.shape).astype(np.float32)] for most in (8, 110, 300)]
    expected = tflm(data, calls)
    nearest = np.exp(calls[0][0].astype(np.float64)).astype(np.float32)
    assert (expected[0][0] != nearest).any()
    assert_same(run_calls(net.module(), calls), expected, exact=True)
    with Board(tmp_path, [npuc.compile(data, "reference-cpu")], HOST) as board:
        assert_same([board.invoke(inputs) for inputs in calls], expected, exact=True)
