"""Compiled files load and run in the real TFLite Micro, with the simulator for an NPU."""

import numpy as np
import pytest

import npuc
from npuc.runtime import sample_inputs
from npuc.tflite import read_model, write_model
from support.builder import Net
from support.oracles import Refused, tflm
from support.shared import case_path, model_path
from support.tflm_client import tflm_with_npu
from support.vela import vela


def two_regions():
    net = Net()
    x = net.conv(net.input((1, 8, 8, 3)), 16)
    y = net.add(net.conv(x, 16), net.l2_normalize(x))
    return net.tflite(net.softmax(net.dense(y, 10)), y)


def with_npuc(model, target, optimize="speed"):
    return npuc.compile(read_model(model, "model"), target, optimize=optimize).tflite


def assert_equals_source(model, compiled, accelerator):
    function = read_model(model, "model").main
    calls = [sample_inputs(function, pattern) for pattern in ("noise", "smooth")]
    results = tflm_with_npu(compiled, calls, accelerator=accelerator)
    np.testing.assert_equal(results, tflm(model, calls))


@pytest.mark.parametrize("accelerator", ["ethos-u55-128", "ethos-u65-512"])
@pytest.mark.parametrize("compiler", [vela, with_npuc])
def test_regions_around_a_cpu_operator_are_exact(compiler, accelerator):
    model = two_regions()
    assert_equals_source(model, compiler(model, accelerator), accelerator)


@pytest.mark.parametrize("optimize", ["speed", "size"])
@pytest.mark.parametrize(
    ("locate", "stem"),
    [
        (model_path, "mlperf_kws"),
        (model_path, "mlperf_vww"),
        (case_path, "diamond_through_cpu"),
        (case_path, "ten_inputs_ten_outputs"),
        (case_path, "odd_size_inputs"),
        (case_path, "while_loop"),
    ],
)
def test_real_models_are_exact(locate, stem, optimize):
    model = locate(stem).read_bytes()
    assert_equals_source(model, with_npuc(model, "ethos-u55-128", optimize), "ethos-u55-128")


def test_the_client_refuses_what_a_board_would():
    compiled = vela(two_regions())
    module = read_model(compiled, "model")
    calls = [sample_inputs(module.main)]
    with pytest.raises(Refused, match="ethos-u55-256 refuses ethos-u55-128"):
        tflm_with_npu(compiled, calls, accelerator="ethos-u55-256")
    with pytest.raises(Refused):
        tflm_with_npu(compiled, [], arena_bytes=max(module.offsets.values()))
    module.offsets[module.main.params[0]] += 4
    with pytest.raises(Refused, match="operand 4 is not aligned"):
        tflm_with_npu(write_model(module), calls)
