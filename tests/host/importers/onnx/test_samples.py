"""The real ONNX files in ../shared."""

import numpy as np
import onnx
import pytest

import npuc
from npuc.runtime.samples import sample_inputs
from support.firmware import Board
from support.onnx_models import on_the_cpu, steps_apart
from support.shared import each, model_path, shared_path

TARGET = "ethos-u55-128"
FILES = each("frontends/*.onnx")


@pytest.mark.parametrize(
    "stem",
    [
        "mlperf_kws",
        *(pytest.param(f"mlperf_{s}", marks=pytest.mark.corpus) for s in ("resnet8", "vww")),
    ],
)
def test_a_twin_equals_its_original_and_costs_the_same(stem):
    twin, original = shared_path(f"frontends/{stem}_twin_qdq.onnx"), npuc.load(model_path(stem))
    plain = npuc.compile(twin, TARGET)
    assert plain.report["summary"]["cpu_operators"] == 0
    for seed, goal in enumerate(["speed", "size"]):
        ours = npuc.compile(twin, TARGET, optimize=goal, channels_last=True)
        theirs = npuc.compile(original, TARGET, optimize=goal).report["summary"]
        for figure in "sram_bytes", "cycles", "cpu_operators":
            assert ours.report["summary"][figure] == pytest.approx(theirs[figure], rel=0.02)
        (x,) = sample_inputs(original.main, seed=seed)
        expected = npuc.run(original, x)
        np.testing.assert_equal(npuc.run(ours, x), expected)
        np.testing.assert_equal(npuc.run(plain, x.transpose(0, 3, 1, 2)), expected)


@pytest.mark.corpus
@pytest.mark.parametrize("path", FILES)
def test_each_operator_is_within_a_step(path):
    made, main = onnx.load(path), npuc.load(path).main
    for seed in range(2):
        feeds = {
            v.name: x for v, x in zip(main.params, sample_inputs(main, seed=seed), strict=True)
        }
        assert max(steps_apart(made, feeds).values()) <= 1


@pytest.mark.corpus
@pytest.mark.parametrize("target", [TARGET, "ethos-u65-256", "ethos-u85-256"])
@pytest.mark.parametrize("path", FILES)
def test_it_compiles_for_the_npu_and_verifies(path, target):
    compilation = npuc.compile(path, target, sram="64MiB" if target == TARGET else None)
    assert on_the_cpu(compilation) == []
    result = npuc.verify(path, compilation, samples=1)
    assert result.passed, str(result)
    assert result.distance.outputs


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore:.*self-test")
@pytest.mark.parametrize("path", FILES)
def test_its_c_builds_and_gives_the_same(path, tmp_path):
    compilation = npuc.compile(path, TARGET)
    inputs = sample_inputs(compilation.source.main)
    with Board(tmp_path, [compilation]) as board:
        call = board.call(inputs)
    assert call.status == 0
    np.testing.assert_equal(call.outputs, npuc.run(compilation.source, inputs))
