"""Inputs and outputs of ONNX models: types, layout, open dimensions, cuts, and `verify`."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

import npuc
from npuc.importers import as_module
from npuc.tflite import read_model
from support.commands import demo_model
from support.commands import npuc as command
from support.onnx_cases import CASES
from support.onnx_models import model, noise, on_the_cpu, quantized, runtime

TARGET = "ethos-u55-128"
SCALES = {"s": 0.02, "u": np.uint8(120), "t": 0.05, "i": np.int8(-3), "k": 0.01}
WEIGHTS = np.random.default_rng(0).integers(-127, 128, (5, 3, 3, 3), np.int8)
LAYER = """
    real = DequantizeLinear(x, s, u) taps = DequantizeLinear(w, k) sums = Conv(real, taps)
    y = QuantizeLinear(sums, t, u) back = DequantizeLinear(y, t, u)
    mean = GlobalAveragePool(back) flat = Flatten(mean) z = QuantizeLinear(flat, t, i)
"""


def layer(shape="1,3,8,6", outputs="z y"):
    return model(LAYER, f"uint8[{shape}] x", outputs, w=WEIGHTS, **SCALES)


def edges(compilation):
    main = read_model(compilation.tflite, "model").main
    return [(v.name, v.dtype.value, v.shape) for v in main.params + main.results]


def kinds(made, **options):
    return [op.kind for op in as_module(made.SerializeToString(), **options).main.ops]


def test_edges_keep_their_order_names_types_layout_and_scales():
    made = layer()
    compilation = npuc.compile(made.SerializeToString(), TARGET)
    assert edges(compilation) == [
        ("x", "uint8", (1, 3, 8, 6)),
        ("z", "int8", (1, 5)),
        ("y", "uint8", (1, 5, 6, 4)),
    ]
    (x,) = compilation.module.main.params
    assert (x.scale, x.zero_point, on_the_cpu(compilation)) == (np.float32(0.02), 120, [])
    feeds = noise(made)
    for ours, theirs in zip(
        npuc.run(compilation, feeds), runtime(made, feeds).values(), strict=True
    ):
        assert np.abs(ours.astype(int) - theirs).max() <= 1


def test_channels_last_transposes_the_images_alone():
    data, x = layer().SerializeToString(), noise(layer())["x"]
    compilation = npuc.compile(data, TARGET, channels_last=True)
    assert [shape for *_, shape in edges(compilation)] == [(1, 8, 6, 3), (1, 5), (1, 6, 4, 5)]
    z, y = npuc.run(compilation, x.transpose(0, 2, 3, 1))
    np.testing.assert_equal([z, y.transpose(0, 3, 1, 2)], npuc.run(data, x))
    result = npuc.verify(data, compilation)
    assert result.passed
    assert [each.largest <= 1 and each.in_steps for each in result.distance.outputs] == [True] * 2


@pytest.mark.parametrize(
    "name",
    [
        "conv-causal",
        "conv-residual",
        "flatten-gemm",
        "gemm-unflatten",
        "softmax-channels",
        "ArgMax",
    ],
)
def test_no_transpose_is_left_with_channels_last(name):
    made = quantized(CASES[name]())
    assert "TRANSPOSE" in kinds(made)
    assert "TRANSPOSE" not in kinds(made, channels_last=True)


def test_an_input_that_is_channels_last_already_stays_so():
    nodes = "t = Transpose<perm=[0,3,1,2]>(x) y = Conv(t, w)"
    made = quantized(model(nodes, "float[1,8,6,3] x", w=(4, 3, 3, 3)))
    compilation = npuc.compile(made.SerializeToString(), TARGET, channels_last=True)
    assert [shape for *_, shape in edges(compilation)] == [(1, 8, 6, 3), (1, 6, 4, 4)]


def test_a_loaded_module_cannot_change_its_layout():
    with pytest.raises(npuc.InputError, match="give its file"):
        npuc.compile(as_module(layer().SerializeToString()), TARGET, channels_last=True)


def test_outputs_may_repeat_an_input_or_each_other():
    made = model("y = Identity(x) r = Relu(x) z = Identity(r)", "float[2] x", "y z r")
    found = npuc.run(made.SerializeToString(), np.array([-1, 2], np.float32))
    assert [each.tolist() for each in found] == [[-1, 2], [0, 2], [0, 2]]
    assert [v.name for v in as_module(made.SerializeToString()).main.results] == ["y", "z", "r"]


def test_half_precision_stays_at_the_edges():
    made = model("y = Mul(x, k)", "float16[3] x", k=np.float16(1.5))
    made.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    (y,) = npuc.run(made.SerializeToString(), np.array([1, 2, -4], np.float16))
    np.testing.assert_array_equal(y, np.array([1.5, 3, -6], np.float16), strict=True)


def test_an_open_batch_is_one_and_other_dimensions_need_a_shape():
    assert as_module(layer("N,3,8,6").SerializeToString()).main.params[0].shape == (1, 3, 8, 6)
    data = layer("N,3,H,W").SerializeToString()
    with pytest.raises(npuc.InputError, match=r"--input-shape x=1,3,N,N$"):
        npuc.compile(data, TARGET)
    with pytest.raises(npuc.InputError, match=r"cannot have the shape \[1, 4, 8, 6\]"):
        npuc.compile(data, TARGET, input_shapes={"x": (1, 4, 8, 6)})
    with pytest.raises(npuc.InputError, match="no input called 'z'"):
        npuc.compile(data, TARGET, input_shapes={"x": (1, 3, 8, 6), "z": (1,)})


@pytest.mark.parametrize("shape", ["N,3,H,W", "N,3,7,5"])
def test_run_binds_open_dimensions_to_its_input(shape):
    data = layer(shape).SerializeToString()
    x = noise(layer("2,3,7,5"))["x"]
    np.testing.assert_equal(npuc.run(data, x), npuc.run(layer("2,3,7,5").SerializeToString(), x))


def test_inspect_takes_the_shape_that_it_asks_for(tmp_path):
    onnx.save(layer("N,3,H,W"), tmp_path / "m.onnx")
    assert "give --input-shape x=1,3,N,N" in command("inspect", tmp_path / "m.onnx").err
    status, out, _ = command("inspect", tmp_path / "m.onnx", "--input-shape", "x=1,3,8,6")
    assert status == 0
    assert "[1,3,8,6]" in out


def test_dimensions_with_one_name_are_bound_together():
    made = model("y = Add(x, z)", "float[1,T] x, float[1,T] z")
    assert as_module(made.SerializeToString(), {"input_0": (1, 7)}).main.params[1].shape == (1, 7)


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ({"cut_after": "y"}, [("x", "uint8", (2, 9, 7, 3)), ("y", "uint8", (2, 7, 5, 5))]),
        ({"cut_before": "y"}, [("y", "uint8", (2, 7, 5, 5)), ("z", "int8", (2, 5))]),
    ],
)
def test_a_cut_goes_by_the_sources_names_and_verifies(cut, expected):
    data, shapes = layer("N,3,H,W", "z").SerializeToString(), {"x": (2, 3, 9, 7)}
    compilation = npuc.compile(data, TARGET, input_shapes=shapes, channels_last=True, **cut)
    assert edges(compilation) == expected
    result = npuc.verify(data, compilation, samples=2)
    assert result.passed
    assert result.distance.outputs[0].largest <= 1


def test_the_commands_take_onnx_and_the_suggested_cut_leaves_nothing_on_the_cpu(tmp_path):
    source, compiled = tmp_path / "Net.ONNX", tmp_path / "Net_npuc.tflite"
    source.write_bytes(quantized(CASES["conv-silu"]()).SerializeToString())
    build = "compile", source, "-t", TARGET, "-o", tmp_path, "--channels-last"
    first = command(*build)
    assert "convert in your own code" in first.out
    cut = json.loads((tmp_path / "Net.report.json").read_text())["suggested_cut"]
    flags = [f"--cut-{side}={name}" for side in ("before", "after") for name in cut[side]]
    assert command(*build, *flags, "--require-npu", "--emit", "tflite,c,html").status == 0
    status, out, _ = command("verify", source, compiled)
    assert (status, out.startswith("Identical to the imported model")) == (0, True)
    assert "in quantization steps" in out
    again = tmp_path / "again"
    assert command("compile", source, "-t", tmp_path / "Net.report.json", "-o", again).status == 0
    assert (again / compiled.name).read_bytes() == compiled.read_bytes()
    for name, *options in (
        ["run"],
        ["inspect"],
        ["sweep", "-t", TARGET, "--channels-last", "-o", again],
    ):
        assert command(name, source, *options).status == 0


def test_verify_finds_other_weights_and_passes_without_onnx_runtime(monkeypatch):
    data = layer().SerializeToString()
    compilation = npuc.compile(data, TARGET)
    other = model(LAYER, "uint8[1,3,8,6] x", "z y", w=-WEIGHTS, **SCALES)
    assert npuc.verify(other.SerializeToString(), compilation).differs
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    result = npuc.verify(data, compilation)
    assert result.passed
    assert "onnxruntime is not installed" in str(result)


def test_a_float_model_is_pointed_to_the_page_on_quantizing():
    report = npuc.compile(CASES["conv"]().SerializeToString(), TARGET).report
    assert [each["rule"] for each in report["fallbacks"]] == ["float-model"]
    assert "docs/quantizing.md" in report["fallbacks"][0]["remedy"]


def test_compiling_needs_only_the_schema_and_the_package_still_loads_afterwards(tmp_path):
    onnx.save(layer(), tmp_path / "m.onnx")
    code = f"""
import npuc, sys
compilation = npuc.compile("m.onnx", "{TARGET}")
assert "ml_dtypes" not in sys.modules
assert npuc.verify("m.onnx", compilation, samples=1).distance.outputs
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_tflite_file_loads_nothing_of_onnx(tmp_path):
    (tmp_path / "m.tflite").write_bytes(demo_model())
    code = "import npuc, sys; npuc.verify('m.tflite', 'm.tflite', samples=1); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not [name for name in loaded if name.startswith(("onnx", "npuc.importers.onnx."))]
