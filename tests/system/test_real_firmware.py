"""Real models, as generated C and in the real interpreter, equal TFLite Micro's results."""

import pytest

import npuc
from npuc.emit.tflm.arena import arena_bytes
from support.compare import assert_same, run_calls, sampled_calls
from support.firmware import HELIUM, HOST, Board, unpacked_target
from support.oracles import tflm
from support.shared import each, shared_path
from support.tflm_client import tflm_with_npu

QEMU = pytest.param(HELIUM, id="qemu", marks=pytest.mark.firmware)
ON_THE_CPU = [
    *(f"mlperf_{name}" for name in ("anomaly", "kws", "resnet8", "streaming_wakeword", "vww")),
    *("ds_cnn_int16", "keyword_svdf", "mnist_lstm", "wakeword_okay_nabu"),
]
ON_THE_NPU = ["models/mlperf_kws", "models/mlperf_vww", "cases/diamond_through_cpu"]


def run_on_board(folder, compilation, platform, calls):
    with Board(folder, [compilation], platform) as board:
        found = [board.invoke(inputs) for inputs in calls]
        assert board.self_test() == 0
    return found


@pytest.mark.parametrize("platform", [pytest.param(HOST, id="host"), QEMU])
@pytest.mark.parametrize("stem", ON_THE_CPU)
def test_c_for_the_cpu(tmp_path, stem, platform):
    path = shared_path(f"models/{stem}.tflite")
    compilation = npuc.compile(path, "reference-cpu")
    calls = sampled_calls(compilation.source)
    assert_same(
        run_on_board(tmp_path, compilation, platform, calls), tflm(path.read_bytes(), calls)
    )


@pytest.mark.parametrize("client", ["interpreter", pytest.param(HOST, id="host"), QEMU])
@pytest.mark.parametrize("stem", ON_THE_NPU)
def test_each_client_of_the_npu(tmp_path, stem, client):
    path = shared_path(f"{stem}.tflite")
    compilation = npuc.compile(path, "ethos-u55-128")
    calls = sampled_calls(compilation.source, 2)
    if client == "interpreter":
        found = tflm_with_npu(compilation.tflite, calls, arena_bytes(compilation))
    else:
        found = run_on_board(tmp_path, compilation, client, calls)
    assert_same(found, tflm(path.read_bytes(), calls))


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("target", "goal"),
    [
        ("reference-cpu", "speed"),
        ("ethos-u55-128", "speed"),
        ("ethos-u55-128", "size"),
        pytest.param(unpacked_target(), "speed", id="unpacked-speed"),
        ("ethos-u65-256", "speed"),  # with dedicated SRAM
    ],
)
@pytest.mark.parametrize("path", each("models/*.tflite", "models/single_op/*", "cases/*.tflite"))
def test_c_for_the_whole_corpus(tmp_path, path, target, goal):
    compilation = npuc.compile(path, target, optimize=goal)
    large = path.stat().st_size > 500_000
    calls = sampled_calls(compilation.source, 1 if large else 4)
    slow = large and not compilation.regions
    platform = HOST._replace(compiler=[*HOST.compiler, "-O2"]) if slow else HOST
    found = run_on_board(tmp_path, compilation, platform, calls)
    assert_same(found, run_calls(compilation.source, calls))


@pytest.mark.parametrize(
    "platform", [pytest.param(HOST, id="host", marks=pytest.mark.corpus), QEMU]
)
@pytest.mark.parametrize("stem", ["person_detect", "fomo_face", "mobilenet_v1_025_128_uint8"])
def test_a_streamed_input(tmp_path, stem, platform):
    path = shared_path(f"models/{stem}.tflite")
    compilation = npuc.compile(path, "ethos-u55-128", optimize="size", stream_input=True)
    assert compilation.for_c.arena_bytes < compilation.arena_bytes
    calls = sampled_calls(compilation.source, 1)
    found = run_on_board(tmp_path, compilation, platform, calls)
    assert_same(found, run_calls(compilation.source, calls))
