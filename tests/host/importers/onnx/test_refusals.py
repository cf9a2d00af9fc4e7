"""ONNX files that cannot be used get one line that names the cause."""

import os
import sys

import numpy as np
import onnx
import pytest

import npuc
from npuc import limits
from npuc.importers import as_module
from support.commands import npuc as command
from support.onnx_cases import CASES
from support.onnx_models import model, noise, quantized

TARGET = "ethos-u55-128"
FILTER = {"w": (4, 4, 3, 3)}


def refusal(made):
    with pytest.raises(npuc.InputError) as caught:
        as_module(made.SerializeToString() if isinstance(made, onnx.ModelProto) else made)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_all_operators_are_named_with_the_cut_that_avoids_them(tmp_path):
    nodes = """
        c = Conv(x, w) h = Hardmax(c) p = MaxPool<kernel_shape=[2,2], dilations=[2,2]>(h)
        n = NonZero(p) f = Cast<to=1>(n) y = mine.Decode(f)
    """
    path = tmp_path / "m.onnx"
    onnx.save(model(nodes, **FILTER), path)
    build = "compile", path, "-t", TARGET, "-o", tmp_path / "build"
    status, _, err = command(*build)
    assert (status, err.count("\n"), (tmp_path / "build").exists()) == (2, 1, False)
    assert (
        "Hardmax (node 1 'h'); MaxPool with dilations (node 2 'p'); NonZero (node 3 'n'); "
        "Decode of the domain 'mine' (node 5 'y'); to leave them out, add --cut-after c"
    ) in err
    assert command(*build, "--cut-after", "c").status == 0
    assert command("verify", path, tmp_path / "build" / "m_npuc.tflite").status == 0


def test_nodes_that_read_the_shape_of_an_unknown_result_are_not_blamed():
    nodes = """
        d = mine.Decode(x) s = Shape(d) n = Gather(s, i) c = Equal(n, i)
        y = If <then_branch = a () => (float q) { q = Abs(x) },
                else_branch = b () => (float p) { p = Neg(x) }> (c)
        z = Reshape(x, s)
    """
    assert "(node 0 'd'); " in refusal(model(nodes, outputs="y z", i=0))


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot fork")
def test_a_crash_in_the_librarys_shape_inference_is_survived(monkeypatch):
    monkeypatch.setattr(onnx.shape_inference, "infer_shapes", lambda *_, **__: os._exit(1))
    assert "Hardmax (node 1 'y')" in refusal(model("c = Conv(x, w) y = Hardmax(c)", **FILTER))


def test_a_head_that_cannot_be_imported_can_be_cut_off():
    data = model("h = Hardmax(x) y = Conv(h, w)", **FILTER).SerializeToString()
    assert refusal(data).endswith("add --cut-before h")
    assert npuc.compile(data, TARGET, cut_before="h").module.main.params[0].shape == (1, 4, 9, 8)


def test_a_cut_at_a_tensor_of_unknown_shape_is_refused():
    made = model("h = mine.Scale(x) y = Conv(h, w)", **FILTER)
    assert "no cut avoids them" in refusal(made)
    with pytest.raises(npuc.InputError, match="no shape for what its node 'y' reads"):
        npuc.compile(made.SerializeToString(), TARGET, cut_before="h")
    made.graph.value_info.append(onnx.helper.make_tensor_value_info("h", 1, (1, 4, 5, 5)))
    compilation = npuc.compile(made.SerializeToString(), TARGET, cut_before="h")
    assert compilation.module.main.results[0].shape == (1, 4, 3, 3)


def test_no_cut_is_offered_for_the_middle_and_unused_nodes_do_not_count():
    nodes = "unused = NonZero(x) c = Conv(x, w) h = Hardmax(c) y = Conv(h, w)"
    assert refusal(model(nodes, **FILTER)).endswith(
        ": Hardmax (node 2 'h'); no cut avoids them, so change the model there"
    )


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (model("y, s, z = DynamicQuantizeLinear(x)"), "quantize_static is needed"),
        (model("y = ConvTranspose(x, x)", "float[1,1,4,4,4] x"), "in 3 dimensions"),
        (model('y = Einsum<equation="ii->i">(x)', "float[3,3] x"), "Einsum of a diagonal"),
        (model('y = Einsum<equation="ij->k">(x)', "float[3,3] x"), "has the equation 'ij->k'"),
        (model("y = GatherND(x, i)", i=[[0, 4]]), "has an index outside [1, 4, 9, 8]"),
        (model("y = ScatterND(x, i, x)", "float[2] x, int64[2,1] i"), "with computed indices"),
        (model("y = QuantizeLinear(x, s)", s=[1.0, 2, 3, 4]), "a scale for each channel"),
        (model("y = Add(x, x)", "uint8[4] x"), "not dequantized"),
        (model("y = Reshape(x, s)", "float[4] x, int64[2] s"), "with computed shape"),
        (model("a, y = MaxPool<kernel_shape=[2,2]>(x)"), "with its further outputs"),
        (model("y = Relu(x)", opset=99), "opset 99, and npuc reads 7 to"),
        (model("y = Relu(x)", opset=6), "opset 6, and npuc reads 7 to"),
        (model("y = Relu(x)", "string[2] x"), "'x' is of string"),
        (model("y = Relu(x)", "float[70000,70000] x"), "over the limit"),
        (model("y = Relu(x)", "float[1,1,1,1,1,1,1,1,1] x"), "9 dimensions, over the limit"),
        (model("c = ConstantOfShape(s) y = Add(x, c)", s=[10**6, 10**6]), "over the limit"),
        (model("y = RNN(x, w, w)", "float[50000,1,1] x", w=(1, 1, 1)), "unrolls to over the limit"),
        (model("y = If(c)", "bool c"), "If with computed condition"),
        (model("y = Tile(x, r)", r=[2**40, 1, 1, 1]), "over the limit"),
        (model("y = Conv<strides=[40000,1]>(x, w)", **FILTER), "over the limit of 32,767"),
        (model("y = Conv(x, w)", w=(4, 3, 3, 3)), "damaged: node 0 (Conv 'y') has 1 groups of 3"),
        (model("y = QuantizeLinear(x, s)", s=0.0), "has the scale 0.0"),
        (model("y = QuantizeLinear(x, s)", s=np.inf), "which a mask of -inf gives"),
        (model("y = Add(x, z)"), "nothing computes its tensor 'z'"),
        (model("a = Add(x, y) y = Relu(a)"), "in a cycle"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_cause_is_named(made, cause):
    assert cause in refusal(made)


def test_an_unknown_ir_version_is_named():
    made = model("y = Relu(x)")
    made.ir_version = 30
    assert "IR version 30, and npuc reads 3 to" in refusal(made)


def test_too_many_nodes_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "OPERATORS", 2)
    assert "3 nodes, over the limit of 2" in refusal(model("a = Abs(x) b = Abs(a) y = Abs(b)"))


def test_a_truncated_file_says_so():
    data = quantized(CASES["conv"](), "ends").SerializeToString()
    for size in range(8, len(data) - 60, 37):
        assert "truncated" in refusal(data[:size])


def test_a_pointer_in_the_models_place_is_named(tmp_path):
    (tmp_path / "m.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal(tmp_path / "m.onnx")


def test_without_the_extra_the_command_that_installs_it_is_given(monkeypatch):
    data = model("y = Relu(x)").SerializeToString()
    monkeypatch.setitem(sys.modules, "onnx", None)
    line = refusal(data)
    assert all(part in line for part in ("npuc[onnx]", "pip install", sys.executable, "'onnx>="))


@pytest.fixture
def external(tmp_path):
    """Saves a model in `inner`, with its weights there too, and then points it at `location`."""
    path = tmp_path / "inner" / "m.onnx"
    path.parent.mkdir()
    options = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(CASES["conv"](), path, **options)

    def pointing_at(location):
        made = onnx.load(path, load_external_data=False)
        made.graph.initializer[0].external_data[0].value = str(location)
        path.write_bytes(made.SerializeToString())
        return path

    return pointing_at


def test_external_data_is_read_from_beside_the_model(external):
    made = CASES["conv"]()
    expected = npuc.run(made.SerializeToString(), noise(made))
    np.testing.assert_equal(npuc.run(external("m.data"), noise(made)), expected)
    assert "give the model's path" in refusal(external("m.data").read_bytes())


def test_external_data_that_is_missing_short_or_outside_is_refused(external, tmp_path):
    weights = (tmp_path / "inner" / "m.data").read_bytes()
    (tmp_path / "outside.data").write_bytes(weights)
    (tmp_path / "inner" / "short.data").write_bytes(weights[:10])
    os.symlink(tmp_path / "outside.data", tmp_path / "inner" / "link.data")
    assert "'gone.data', which is missing" in refusal(external("gone.data"))
    assert "too short" in refusal(external("short.data"))
    for location in "../outside.data", tmp_path / "outside.data", "link.data":
        assert "outside its folder" in refusal(external(location))
