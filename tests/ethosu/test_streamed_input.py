"""`--stream-input`: C that asks for its input in rows, and needs no room for all of it."""

import json
import re

import pytest

import npuc
from npuc.sweep import sweep
from npuc_ethosu.scheduler.source import DRIVER_CALL_CYCLES
from support.builder import Net
from support.commands import npuc as command
from support.compare import assert_same, run_calls, sampled_calls
from support.firmware import HELIUM, HOST, Board, npu_that_skips
from support.networks import network
from support.recurrent import lstm

U55 = "ethos-u55-128"
ERROR_MISMATCH, ERROR_INPUT = 4, 6
QEMU = pytest.param(HELIUM, marks=pytest.mark.firmware)
FAILING_CAMERA = """
int program(void *memory) {
    static uint8_t frame[MODEL_INPUT_0_BYTES];
    for (size_t row = 0; row < MODEL_INPUT_0_ROWS; row += 13) {
        camera c = {frame, MODEL_INPUT_0_ROWS, MODEL_INPUT_0_ROW_BYTES, row, 0, 0, 0};
        if (model_invoke_rows(memory, camera_fill, &c) != NPUC_ERROR_INPUT) return 1;
        if (c.calls_after_failure) return 2;
    }
    if (model_invoke_rows(memory, NULL, NULL) != NPUC_ERROR_INPUT) return 3;
    if (model_invoke_rows(NULL, camera_fill, NULL) != NPUC_ERROR_ARENA) return 4;
    if ((model_input(memory, 0) == NULL) != MODEL_INPUT_0_IS_STREAMED) return 5;
    return model_invoke(memory);
}
"""
POLLING = """
int program(void *memory) {
    static uint8_t frame[MODEL_INPUT_0_BYTES];
    static uint8_t blocked[MODEL_OUTPUT_0_BYTES], polled[sizeof blocked];
    const void *inputs[] = {frame};
    void *outputs[] = {blocked};
    npuc_job job;
    for (size_t i = 0; i < sizeof frame; i++) frame[i] = (uint8_t)(i * i / 7);
    if (model_run_with(memory, inputs, outputs) != NPUC_OK) return -1;
    outputs[0] = polled;
    int polls = 0, status = model_start(&job, memory, inputs, outputs);
    for (; status == NPUC_BUSY; polls++) status = model_poll(&job);
    return status || memcmp(blocked, polled, sizeof polled) ? -2 : polls;
}
"""
BRING_UP = """
static void print(const char *line) { fputs(line, stdout); }
int program(void *memory) { return model_bringup(memory, print, NULL); }
"""


def classifier(net, x):
    """The tables must be loaded again in every stream."""
    y = net.tanh(net.conv(x, 8, stride=2))
    y = net.logistic(net.conv(y, 8, stride=2))
    return net.dense(net.conv(y, 4, stride=2), 5)


def image(dtype="int8"):
    net = Net(dtype=dtype)
    return net.module(classifier(net, net.input((1, 64, 96, 3))))


def floats():
    net = Net()
    x = net.quantize(net.input((1, 64, 96, 3), "float32"), "int8")
    return net.module(net.dequantize(classifier(net, x)))


def unread_rows():
    """Every other row is skipped, and so are the last few."""
    net = Net()
    y = net.conv(net.input((1, 70, 96, 4)), 2, 1, stride=2)
    return net.module(net.max_pool(y, 8, stride=8))


def odd_rows():
    """No row starts at a multiple of 16 bytes, and each window shares three with the next."""
    net = Net()
    y = net.conv(net.input((1, 151, 107, 3)), 2, 5, stride=2)
    return net.module(net.max_pool(y, 8, stride=8))


def two_inputs():
    net = Net()
    y = classifier(net, net.input((1, 64, 96, 3)))
    return net.module(net.add(y, net.input(y.shape)))


def cpu_later():
    net = Net()
    return net.module(net.dense(net.l2_normalize(classifier(net, net.input((1, 64, 96, 3)))), 3))


def stateful():
    net = Net()
    y = classifier(net, net.input((1, 64, 96, 3)))
    return net.module(lstm(net, net.reshape(y, (1, 1, 5)), 4))


def cpu_first():
    net = Net()
    return net.module(net.conv(net.l2_normalize(net.input((1, 8, 6, 3))), 4))


def flat():
    net = Net()
    return net.module(net.dense(net.input((1, 40)), 4))


def batched():
    net = Net()
    return net.module(net.conv(net.input((2, 8, 6, 3)), 4))


def planar():
    net = Net()
    return net.module(net.conv(net.transpose(net.input((1, 3, 8, 6)), (0, 2, 3, 1)), 32))


def streamed(module, target=U55, **options):
    return npuc.compile(module, target, **{"optimize": "size", "stream_input": True, **options})


def assert_exact(board, module):
    calls = sampled_calls(module, 2)
    assert_same([board.invoke(inputs) for inputs in calls], run_calls(module, calls))


@pytest.mark.parametrize("platform", [HOST, QEMU], ids=["host", "qemu"])
@pytest.mark.parametrize(
    ("build", "target"),
    [
        (image, U55),
        (floats, U55),
        pytest.param(two_inputs, "ethos-u65-256-shared-sram", marks=pytest.mark.long),
        (image, "ethos-u85-256-shared-sram"),
    ],
)
def test_the_c_is_exact_in_an_arena_smaller_than_its_input(tmp_path, build, target, platform):
    module = build()
    compilation = streamed(module, target)
    assert compilation.for_c.arena_bytes < module.main.params[0].type.elements
    with Board(tmp_path, [compilation], platform, program=FAILING_CAMERA) as board:
        assert board.run_program()[0] == ERROR_INPUT  # from the plain invoke, which has no input
        assert_exact(board, module)
        assert board.self_test() == 0


@pytest.mark.parametrize(
    ("build", "target"),
    [
        (unread_rows, U55),
        (odd_rows, U55),
        (cpu_later, U55),
        (stateful, U55),
        (lambda: image("int16"), "ethos-u55-32"),
        (image, "ethos-u55-128-sram-only"),
    ],
)
def test_other_models_gain_and_verify(build, target):
    module = build()
    compilation = streamed(module, target)
    assert compilation.for_c.arena_bytes < module.main.params[0].type.size_bytes
    assert npuc.verify(module, compilation, samples=1)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 24))]
)
def test_generated_networks_never_lose(seed):
    module = network(seed, most_blocks=4).module()
    target = (U55, "ethos-u85-128-shared-sram", "ethos-u65-512-shared-sram")[seed % 3]
    compilation = streamed(module, target)
    assert compilation.for_c.sizes["sram"] <= compilation.sizes["sram"]
    assert npuc.verify(module, compilation.for_c.tflite, samples=1)


@pytest.mark.parametrize(
    ("build", "target", "reason"),
    [
        pytest.param(cpu_first, U55, "not read by the NPU alone", marks=pytest.mark.long),
        (cpu_first, "reference-cpu", "not read by the NPU alone"),
        (flat, U55, "its shape"),
        pytest.param(batched, U55, "its shape", marks=pytest.mark.long),
        (planar, "ethos-u65-256", "dedicated SRAM"),
        pytest.param(planar, U55, "would gain nothing", marks=pytest.mark.long),
    ],
)
def test_a_model_that_cannot_gain_still_takes_rows(tmp_path, build, target, reason):
    module = build()
    compilation = streamed(module, target)
    figures = compilation.report["c"]
    assert reason in figures["input"]["reason"]
    assert figures["sram_bytes"] == compilation.report["summary"]["sram_bytes"]
    with Board(tmp_path, [compilation], program=FAILING_CAMERA) as board:
        assert board.run_program()[0] == 0
        assert_exact(board, module)


def test_bring_up_names_a_layer_that_fails_in_a_later_stream(tmp_path):
    compilation = streamed(floats())
    artifact = compilation.for_c.regions[2].artifact
    index, command = next(
        pair for pair in enumerate(artifact.commands()) if pair[1].fields["operation"] != "dma"
    )
    with Board(tmp_path, [compilation], program=BRING_UP) as board:
        board.npu = npu_that_skips(artifact.payload, index)
        status, log = board.run_program()
    assert status == ERROR_MISMATCH
    assert re.search(rf"> wrong .* at=#{command.sources[0].position} CONV", log)


def test_a_streamed_run_can_be_polled(tmp_path):
    compilation = streamed(image())
    with Board(tmp_path, [compilation], program=POLLING) as board:
        assert board.run_program()[0] >= len(compilation.for_c.regions) > 2


def test_conservative_slides_rows_and_never_wraps(tmp_path):
    module = odd_rows()
    compilation = streamed(module, "ethos-u85-256-shared-sram", conservative=True)
    assert compilation.for_c.arena_bytes < module.main.params[0].type.elements
    assert not compilation.report["c"]["unconfirmed"]
    assert b"MOVE(arena + " in compilation.files("c")["c/model.c"]
    with Board(tmp_path, [compilation]) as board:
        assert_exact(board, module)


def test_each_further_driver_call_is_charged():
    regions = streamed(image()).for_c.regions
    extra = [r.artifact.cycles - sum(cost.cycles for cost in r.artifact.costs) for r in regions]
    assert len(extra) > 2
    assert extra == pytest.approx([0, *[DRIVER_CALL_CYCLES] * (len(extra) - 1)], abs=100)


def test_the_tflite_is_the_usual_one():
    module = image()
    usual, both = npuc.compile(module, U55, optimize="size"), streamed(module)
    assert both.tflite == usual.tflite
    assert both.report["summary"] == usual.report["summary"]
    assert "_invoke_rows" not in usual.files("c")["c/model.h"].decode()


def test_a_budget_that_only_the_c_meets(tmp_path):
    net = Net()
    path = net.save(tmp_path / "m.tflite", classifier(net, net.input((1, 64, 96, 3))))
    options = "-t", U55, "-o", tmp_path, "--sram"
    assert command("compile", path, *options, "12000").status == 1
    assert command("compile", path, *options, "100", "--stream-input").status == 1
    done = command("compile", path, *options, "12000", "--stream-input")
    assert done.status == 0
    assert "only the C fits this target: the .tflite needs more SRAM" in done.err
    report = json.loads((tmp_path / "m.report.json").read_text())
    assert report["c"]["sram_bytes"] <= 12000 < report["summary"]["sram_bytes"]
    assert f"M_ARENA_BYTES {report['c']['arena_bytes']}\n" in (tmp_path / "c/m.h").read_text()
    assert npuc.verify(path, tmp_path / "m_npuc.tflite", samples=1)


def test_a_sweep_gives_the_figures_of_the_c():
    (line,) = sweep(image(), [U55], [12000], stream_input=True)["targets"]
    assert line["points"][0]["sram_bytes"] <= 12000


def test_a_signature_called_rows_gets_another_name(tmp_path):
    net = Net()
    other = net.subgraph("other")
    other.returns(other.dense(other.input((1, 4)), 2))
    other.signature("rows")
    module = net.module(net.dense(net.input((1, 4)), 3))
    with Board(tmp_path, [streamed(module, "reference-cpu")]) as board:
        assert_exact(board, module)
