"""What npuc says of models that TFLite Micro cannot run, or whose needs there it cannot know."""

import pytest

import npuc
from npuc.emit.tflm.obstacles import obstacles
from support.builder import Net
from support.catalogue import BUILTINS, SHAPE
from support.commands import npuc as command
from support.compare import sampled_calls
from support.oracles import Refused, tflm
from support.shared import shared_path


def compile_command(tmp_path, net, result, *options, target="reference-cpu"):
    (tmp_path / "model.tflite").write_bytes(net.tflite(result))
    return command("compile", tmp_path / "model.tflite", "-t", target, "-o", tmp_path, *options)


@pytest.mark.parametrize(
    ("dtype", "build", "named"),
    [
        ("float32", lambda net, x: net.op("GELU", [x]), "GELU"),
        ("uint8", lambda net, x: net.conv(x, 4), "uint8 CONV_2D"),
    ],
)
def test_the_warning_names_a_remedy_that_works_and_gives_no_arena(tmp_path, dtype, build, named):
    net = Net(0, dtype)
    result = build(net, net.input((1, 4, 4, 2)))
    done = compile_command(tmp_path, net, result, "--emit", "tflite,tflm")
    assert done.status == 0 and "TFLM arena" not in done.out
    assert f"no kernel for {named}. Use --emit c" in done.err
    assert '"tflm_arena_bytes": null' in (tmp_path / "model.report.json").read_text()
    assert "ARENA_SIZE" not in (tmp_path / "c/tflm/model_tflm.h").read_text()
    remedy = compile_command(tmp_path, net, result, "--emit", "c")
    assert (remedy.status, remedy.err) == (0, "")


def test_no_advice_goes_in_a_circle(tmp_path):
    net = Net(0, "float32")
    result = net.op("CUSTOM:Mine", [net.op("GELU", [net.input((4,))])])
    warned = compile_command(tmp_path, net, result)
    refused = compile_command(tmp_path, net, result, "--emit", "c")
    assert (warned.status, refused.status) == (0, 1)
    for text in (warned.err, refused.err):
        assert "--emit" not in text and "GELU" in text and "Mine" in text


def test_a_custom_kernel_makes_the_arena_a_lower_bound(tmp_path):
    net = Net()
    result = net.op("CUSTOM:SignalRfft", [net.input((4,))])
    done = compile_command(tmp_path, net, result, "--emit", "tflm")
    assert "at least" in done.out and "unknown needs of SignalRfft" in done.out
    assert "_IS_LOWER_BOUND 1" in (tmp_path / "c/tflm/model_tflm.h").read_text()


def test_a_reshape_between_cpu_operators_gets_no_region():
    net = Net()
    y = net.reshape(net.l2_normalize(net.input((2, 8))), (4, 4))
    compilation = npuc.compile(net.module(net.l2_normalize(y)), "ethos-u55-128")
    assert not compilation.regions
    assert "only-reshapes" in [cause["rule"] for cause in compilation.report["fallbacks"]]


def test_the_audio_preprocessor_has_no_idle_region_and_no_promised_arena():
    compilation = npuc.compile(shared_path("modern/audio_preprocessor.tflite"), "ethos-u55-128")
    assert all(len(region.function.ops) > 1 for region in compilation.regions)
    assert "SignalRfft" in compilation.report["tflm"]["unknown_kernels"]


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32", "int64", "float32", "bool"])
def test_the_obstacles_are_the_interpreters_own(dtype):
    disagreeing = []
    for kind, build in BUILTINS.items():
        net = Net(0, dtype)
        try:
            results = build(net, net.input(SHAPE))
            data = net.tflite(*(results if isinstance(results, list | tuple) else [results]))
            npuc.run(data)
        except (npuc.NpucError, ValueError, TypeError, KeyError, AssertionError, OverflowError):
            continue  # The operator is not defined for this type.
        try:
            runs = bool(tflm(data, sampled_calls(net.module(), 1)))
        except Refused:
            runs = False
        if runs == bool(obstacles(net.module())):
            disagreeing.append(kind)
    assert disagreeing == []
