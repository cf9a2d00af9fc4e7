"""Each builtin of TFLite Micro runs in every type that it takes there, compiled or not."""

import pytest

import npuc
from npuc.tflite import read_model
from support.builder import Net
from support.catalogue import BUILTINS, SHAPE
from support.compare import assert_same, run_calls, sampled_calls
from support.oracles import Refused, litert, tflm

TYPES = ["int8", "uint8", "int16", "int32", "int64", "uint32", "float32", "bool"]
WEIGHTED = ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"]
# TFLite Micro compares these with scales that it never sets.
ORACLES = {("GREATER", "int16"): litert}


def sound_models(kind):
    """The type, the file and the module of each use of an operator that the reader accepts."""
    for dtype in ["int8", "uint8", "int16", "float32"] if kind in WEIGHTED else TYPES:
        net = Net(1, dtype)
        results = BUILTINS[kind](net, net.input(SHAPE))
        data = net.tflite(*(results if isinstance(results, list) else [results]))
        try:
            yield dtype, data, net.module()
        except npuc.InputError:
            with pytest.raises(Refused):
                tflm(data, [[net.noise(value.type) for value in net.function.params]])


@pytest.mark.parametrize("kind", BUILTINS)
def test_every_type_that_tflm_takes(kind):
    taken = []
    for dtype, data, module in sound_models(kind):
        calls = sampled_calls(module, 2)
        try:
            expected = ORACLES.get((kind, dtype), tflm)(data, calls)
        except Refused:
            continue
        taken.append(dtype)
        assert_same(run_calls(module, calls), expected)
        compiled = read_model(npuc.compile(module, "ethos-u55-128").tflite, "compiled")
        assert_same(run_calls(compiled, calls), expected)
    assert taken
