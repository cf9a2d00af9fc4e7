"""Calibration: Vela's streams pass every check, and give TFLite Micro's results."""

import pytest

from support.calibration import (
    activations,
    assert_equals_tflm,
    build,
    cascade,
    convolutions,
    elementwise,
    large_kernels,
    mirror,
    movement,
    pools,
    softmax,
)
from support.vela import ACCELERATORS, vela


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("accelerator", ACCELERATORS)
@pytest.mark.parametrize("layers", [convolutions, large_kernels])
def test_weights_are_read_in_each_accelerators_order(layers, accelerator, dtype):
    model = build(layers, dtype)
    assert_equals_tflm(model, vela(model, accelerator))


@pytest.mark.parametrize("dtype", ["int8", "int16"])
@pytest.mark.parametrize("layers", [pools, elementwise, activations, movement])
def test_operations_equal_tflm(layers, dtype):
    model = build(layers, dtype)
    assert_equals_tflm(model, vela(model))


@pytest.mark.parametrize("accelerator", ["ethos-u55-32", "ethos-u65-512"])
@pytest.mark.parametrize("layers", [softmax, mirror])
def test_long_sequences_equal_tflm_on_the_smallest_and_largest_npu(layers, accelerator):
    model = build(layers)
    assert_equals_tflm(model, vela(model, accelerator))


@pytest.mark.parametrize("accelerator", ["ethos-u55-64", "ethos-u55-256"])
def test_rolling_buffers_equal_tflm(accelerator):
    model = build(cascade)
    assert_equals_tflm(model, vela(model, accelerator, "Size"))


@pytest.mark.parametrize("layers", [convolutions, pools, elementwise, softmax, mirror])
def test_streams_of_velas_older_core_equal_tflm(layers):
    model = build(layers)
    assert_equals_tflm(model, vela(model, options=["--debug-force-legacy-core"]))
