"""The tables that stand in for the U55's built-in functions."""

import numpy as np
import pytest

import npuc
from npuc.ir import DType
from support.builder import Net


@pytest.mark.parametrize("scale", [0.0002, 2**-11, 0.002])
@pytest.mark.parametrize("function", ["logistic", "tanh"])
def test_every_int16_input_equals_the_cpu(function, scale):
    x = np.arange(-32768, 32768).astype(np.int16).reshape(1, 256, 256)
    net = Net(0, DType.INT16)
    module = net.module(getattr(net, function)(net.input(x.shape, scale=scale)))
    compilation = npuc.compile(module, "ethos-u85-256")
    assert compilation.report["summary"]["cpu_operators"] == 0
    assert np.array_equal(npuc.run(compilation, x), npuc.run(module, x))
