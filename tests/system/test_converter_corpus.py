"""Files from today's converters: each against its oracle, verified, as C, and by its fallbacks."""

from functools import partial

import numpy as np
import pytest

import npuc
from npuc.ir.cuts import Cut
from support.compare import assert_same, run_calls, sampled_calls
from support.firmware import HOST, Board
from support.oracles import by_operator, litert, oracle
from support.shared import each, shared_path

pytestmark = [pytest.mark.corpus, pytest.mark.filterwarnings("ignore:.*is stale")]

TARGET = "ethos-u55-128"
MODELS = each("converter-cases/*.tflite", "modern/*.tflite")
# The most operators that may be on the CPU; none for a model that is not listed.
ON_THE_CPU = {
    "audio_preprocessor": 16,
    "float_conv3d": 3,
    "gru_loop_with_growing_slices": 6,
    "hand_landmarks": 4,
    "kws_hybrid": 13,
    "sdpa_composite": 19,
    "topk_detection_head": 8,  # with a RESHAPE between two of them, which is no work for an NPU
    "yolo26n": 41,
    "yolov8n_192": 1,
}
_LARGE_BYTES = 1 << 20


def expected_results(path, calls):
    data = path.read_bytes()
    if path.stem == "matmul_per_channel_constant":
        # Both interpreters misread this file, but run the dense layer that it is read as.
        return list(map(partial(by_operator, data), calls))
    # TFLite Micro dies on the loop, and takes the placeholder for the size of the resize.
    if path.stem in ("gru_loop_with_growing_slices", "upsampling_by_runtime_size"):
        return litert(data, calls)
    return oracle(data, calls)


@pytest.mark.parametrize("path", MODELS)
def test_compiles_verifies_and_runs_as_c(path, tmp_path):
    compilation = npuc.compile(path, TARGET)
    assert compilation.report["summary"]["cpu_operators"] <= ON_THE_CPU.get(path.stem, 0)
    count = 1 if path.stat().st_size > _LARGE_BYTES else 4
    result = npuc.verify(path, compilation, samples=count)
    if path.stem == "audio_preprocessor":
        assert not result.differs and {op.kind[:13] for op in result.left_out} == {"CUSTOM:Signal"}
        return
    assert result.passed, str(result)
    source = npuc.load(path)
    calls = sampled_calls(source, count)
    expected = expected_results(path, calls)
    found = run_calls(source, calls)
    assert list(map(np.shape, found[0])) == list(map(np.shape, expected[0]))
    assert_same(found, expected)
    with Board(tmp_path, [compilation], HOST) as board:
        board.reset()
        assert_same([board.invoke(inputs) for inputs in calls], expected)


@pytest.mark.parametrize("name", ["modern/yolo26n", "converter-cases/topk_detection_head"])
def test_the_suggested_cut_is_wholly_on_the_npu(name):
    path = shared_path(f"{name}.tflite")
    cut = Cut(**npuc.compile(path, TARGET).report["suggested_cut"])
    compilation = npuc.compile(path, TARGET, cut_after=cut.after, cut_before=cut.before)
    assert compilation.report["summary"]["cpu_operators"] == 0
    assert npuc.verify(path, compilation, samples=1).passed
