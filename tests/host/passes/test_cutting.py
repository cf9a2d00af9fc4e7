"""Cutting a head or a tail off a model, and the cut that the summary suggests."""

import shlex

import numpy as np
import pytest

import npuc
from npuc.errors import InputError
from npuc.ir.cuts import Cut, apply_cut
from npuc.runtime import Session, sample_inputs
from support import commands
from support.builder import Net
from support.stateful import accumulator, counted_loop

TARGET = "ethos-u55-128"


def detector(middle=False):
    """A float input, two branches that a custom operator decodes, and an output of its own."""
    net = Net()
    x = net.quantize(net.input((1, 6, 6, 2), "float32"), name="image")
    stem = net.conv(x, 4, name="stem")
    if middle:
        stem = net.op("CUSTOM:odd", [stem])
    boxes, scores = net.conv(stem, 4, name="head/boxes;bias"), net.conv(stem, 2, name="scores")
    found = net.op("CUSTOM:decode", [net.dequantize(boxes), scores])
    net.returns(found, net.mean(stem, name="embedding")).signature("detect")
    return net


def names(values):
    return [value.name for value in values]


def test_the_kept_part_gives_the_inner_tensors_of_the_whole():
    net, seen = Net(), {}
    a = net.conv(net.input((1, 5, 5, 2)), 3, name="a")
    whole = net.module(net.conv(net.conv(net.conv(a, 3), 3, name="b"), 2))
    session = Session(whole, on_result=lambda value, array: seen.update({value.name: array.copy()}))
    session.invoke(sample_inputs(whole.main))
    compilation = npuc.compile(whole, TARGET, cut_before="a", cut_after=["b"])
    assert compilation.report["summary"]["npu_operators"] == 2
    np.testing.assert_array_equal(npuc.run(compilation, seen["a"])[0], seen["b"])
    assert npuc.verify(whole, compilation, samples=1).passed
    assert len(whole.main.ops) == 4


def test_named_tensors_come_first_and_other_outputs_stay():
    module, cut = detector().module(), Cut(("scores", "head/boxes;bias"), ("image",))
    for _ in range(2):
        apply_cut(module, cut)
        assert names(module.main.params) == ["image"]
        assert names(module.main.results) == ["scores", "head/boxes;bias", "embedding"]
        assert module.signatures[0].outputs[2] == ("embedding", 2)


def test_the_suggested_cut_leaves_nothing_on_the_cpu(tmp_path):
    path = detector().save(tmp_path / "m.tflite")
    command = ["compile", path, "-t", TARGET, "-o", tmp_path]
    (line,) = [line for line in commands.npuc(*command).out.splitlines() if "--cut-" in line]
    assert commands.npuc(*command, "--require-npu", *shlex.split(line)).status == 0
    assert commands.npuc("verify", path, tmp_path / "m_npuc.tflite", "--samples", 1).status == 0
    again = npuc.compile(path, tmp_path / "m.report.json")
    assert again.tflite == (tmp_path / "m_npuc.tflite").read_bytes()


def test_no_cut_is_suggested_for_a_fallback_in_the_body():
    assert "suggested_cut" not in npuc.compile(detector(middle=True).tflite(), TARGET).report


def test_a_target_may_cut_and_an_argument_replaces_its_list(tmp_path):
    target, data = tmp_path / "cut.yaml", detector().tflite()
    target.write_text(f"extends: {TARGET}\ncut_after: [stem]\ncut_before: image")
    assert names(npuc.compile(data, target).module.main.results) == ["stem"]
    main = npuc.compile(data, target, cut_after="scores").module.main
    assert names([*main.params, *main.results]) == ["image", "scores", "embedding"]


def test_a_new_input_takes_its_shape_from_the_head():
    net, open_axes = Net(), (0, 1, 2)
    x = net.input((1, 1, 1, 2), open_axes=open_axes)
    x = net.conv(x, 2, stride=2, name="half", open_axes=open_axes)
    data = net.tflite(net.conv(x, 2, open_axes=open_axes))
    for shapes in ({"input_0": (1, 8, 6, 2)}, {"half": (1, 4, 3, 2)}):
        compilation = npuc.compile(data, TARGET, cut_before="half", input_shapes=shapes)
        assert compilation.module.main.params[0].shape == (1, 4, 3, 2)
        assert npuc.verify(data, compilation, samples=1).passed


def test_the_tail_need_not_suit_the_input_shapes():
    net = Net()
    x = net.conv(net.input((1, 4, 4, 2), open_axes=(1, 2)), 2, name="map", open_axes=(1, 2))
    data = net.tflite(net.reshape(x, (1, 32)))
    compilation = npuc.compile(
        data, TARGET, cut_after="map", input_shapes={"input_0": (1, 6, 6, 2)}
    )
    assert compilation.module.main.results[0].shape == (1, 6, 6, 2)
    assert npuc.verify(data, compilation, samples=1).passed


def test_subgraphs_keep_their_numbers_if_an_unknown_operator_may_call_one():
    for kind, functions in (("TANH", 1), ("STABLEHLO_WHILE", 3)):
        net = Net()
        x = net.op(kind, [net.input((1, 6))])
        x.name = "kept"
        module = net.module(counted_loop(net, x, 2))
        apply_cut(module, Cut(("kept",)))
        assert len(module.functions) == functions
        assert not any(function.ops for function in module.functions[1:])


def test_state_that_the_kept_part_reads_is_still_written():
    net = Net()
    y = net.tanh(accumulator(net, net.input((1, 6))), name="kept")
    module = net.module(net.dense(y, 2))
    apply_cut(module, Cut(("kept",)))
    kinds = [op.kind for op in module.main.ops]
    assert "ASSIGN_VARIABLE" in kinds and "FULLY_CONNECTED" not in kinds


@pytest.mark.parametrize(
    ("cut", "message"),
    [
        (Cut(("scroes",)), "no such tensor; the nearest are 'scores'"),
        (Cut(("boxes",)), "the nearest are 'head/boxes;bias'"),
        (Cut(("#2",)), "is a constant"),
        (Cut(("stem",), ("scores",)), "no output that is kept depends on it"),
    ],
)
def test_a_cut_that_cannot_be_made_says_why(cut, message):
    with pytest.raises(InputError, match=message):
        apply_cut(detector().module(), cut)


def test_indices_are_not_told_to_quantize():
    net = Net()
    y = net.op("ARG_MAX", [net.dense(net.input((1, 8)), 4), 1], net.tensor((1,), "int32"))
    y = net.op("CAST", [y], net.tensor((1,), "int64"))
    y = net.op("FLOOR_MOD", [y, net.constant(3, "int64")])
    fallbacks = npuc.compile(net.tflite(y), TARGET).report["fallbacks"]
    assert fallbacks and not any("quantiz" in cause["remedy"] for cause in fallbacks)
