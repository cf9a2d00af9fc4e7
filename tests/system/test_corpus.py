"""Every model of the corpus compiles, and equals its oracle as a source and when compiled."""

import pytest

import npuc
from npuc.runtime import Session
from npuc.tflite import read_model
from support.compare import assert_same, run_calls, sampled_calls
from support.conventions import departures, without_saturation
from support.oracles import Refused, litert, oracle, tflm
from support.shared import each, model_path

pytestmark = pytest.mark.corpus

MODELS = each("models/*.tflite", "models/single_op/*.tflite", "cases/*.tflite")
ACCELERATORS = [
    *(f"ethos-u55-{macs}" for macs in (32, 64, 128, 256)),
    *(f"ethos-u65-{macs}" for macs in (256, 512)),
    *(f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)),
]
MEMORY_MODES = ["ethos-u55-128-sram-only", "ethos-u65-256-sram-only", "ethos-u65-512-shared-sram"]
MEMORY_MODES += ["ethos-u85-256-shared-sram", "ethos-u85-1024-sram-only"]
WHOLLY_ON_THE_NPU = ["mlperf_kws", "mlperf_resnet8", "ds_cnn_int16", "yolo_fastest_face"]
WHOLLY_ON_THE_NPU += ["synthetic_transformer"]

_LARGE_BYTES = 1 << 20


def calls_and_results(path, module):
    """Four calls in a row, or two for a large model. None of those has state."""
    data = path.read_bytes()
    calls = sampled_calls(module, 2 if len(data) > _LARGE_BYTES else 4)
    # TFLite Micro runs this one without complaint, but does not find its constants.
    interpreter = litert if path.stem == "buffers_after_flatbuffer" else oracle
    return calls, interpreter(data, calls)


def check_compiled(path, target, goal):
    source = npuc.load(path)
    compilation = npuc.compile(path, target, optimize=goal)
    compiled = read_model(compilation.tflite, path.stem)
    calls, expected = calls_and_results(path, source)
    assert_same(run_calls(compiled, calls), expected)
    with without_saturation():
        result = npuc.verify(source, compiled, samples=len(calls), seed=10)
    assert result.passed, str(result)
    assert result.inner_tensors
    assert not departures(compiled, source)
    return compilation


@pytest.mark.parametrize("path", MODELS)
def test_source_equals_its_oracle(path):
    module = npuc.load(path)
    calls, expected = calls_and_results(path, module)
    assert_same(run_calls(module, calls), expected)


@pytest.mark.parametrize("path", each("models/*.tflite"))
def test_inner_tensors_equal_tflm(path):
    module = npuc.load(path)
    calls, inner = sampled_calls(module, 2)[1:], {}

    def keep(value, array):
        if value.source.subgraph == 0 and str(value.dtype) != "resource":
            inner[value.source.position] = array.copy()

    Session(module, on_result=keep).invoke(calls[0])
    try:
        expected = tflm(path.read_bytes(), calls, list(inner))
    except Refused:
        pytest.skip("TFLite Micro cannot run this model")
    assert_same([list(inner.values())], expected)


@pytest.mark.parametrize("goal", ["speed", "size"])
@pytest.mark.parametrize("path", MODELS)
def test_compiled_equals_its_oracle(path, goal):
    older, newer = (check_compiled(path, name, goal) for name in ("ethos-u55-128", "ethos-u85-256"))
    assert newer.report["summary"]["cpu_operators"] <= older.report["summary"]["cpu_operators"]


@pytest.mark.parametrize("goal", ["speed", "size"])
@pytest.mark.parametrize("target", ACCELERATORS + MEMORY_MODES)
@pytest.mark.parametrize("name", WHOLLY_ON_THE_NPU)
def test_wholly_on_every_accelerator(name, target, goal):
    compilation = check_compiled(model_path(name), target, goal)
    assert compilation.report["summary"]["cpu_operators"] == 0


@pytest.mark.parametrize("path", each("cases/two_signatures.tflite"))
def test_each_signature_equals_litert(path):
    compiled = read_model(npuc.compile(path, "ethos-u55-128").tflite, path.stem)
    assert len(compiled.signatures) == 2
    for key, function, inputs, outputs in compiled.signatures:
        calls = sampled_calls(compiled, function=function)
        named = [{name: call[position] for name, position in inputs} for call in calls]
        expected = litert(path.read_bytes(), named, signature=key)
        found = run_calls(compiled, calls, function)
        assert_same(
            [[results[position] for _, position in outputs] for results in found],
            [[results[name] for name, _ in outputs] for results in expected],
        )
