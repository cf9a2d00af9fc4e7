"""Each ONNX operator against ONNX Runtime: in float, and in each form of quantization."""

import re

import numpy as np
import pytest
from onnx import TensorProto, helper

import npuc
from npuc.importers import as_module
from npuc.importers.onnx.ops import RULES
from support.commands import ROOT
from support.onnx_cases import CASES, OLD, ON_THE_NPU
from support.onnx_models import FORMS, model, noise, on_the_cpu, quantized, runtime, steps_apart

# What the other forms change is the layers, and what ONNX Runtime has a QOperator for.
LAYERS = [
    "conv",
    "conv-grouped",
    "conv-depthwise",
    "conv-residual",
    "deconv-padded",
    "flatten-gemm",
]
QOPERATORS = ["matmul-computed", "Mul", "average", "global-average", "LeakyRelu", "Sigmoid"]
QOPERATORS += ["softmax-channels", "concat", "Where"]
QUICK = [(name, "ends") for name in CASES] + [(name, form) for name in LAYERS for form in FORMS]
QUICK += [(name, "qoperator") for name in QOPERATORS]
ALL = [
    pytest.param(name, form, marks=[] if (name, form) in QUICK else [pytest.mark.long])
    for name in CASES
    for form in ("ends", *FORMS)
]
EXACT_IN_16_BITS = re.compile("(de)?conv(?!-hard|-silu)|flatten|gemm|matmul-bias|max-|Add|Sub|pad")


@pytest.mark.parametrize("name", CASES | OLD)
def test_a_float_model_gives_onnx_runtimes_results(name):
    made = (CASES | OLD)[name]()
    feeds = noise(made)
    found = npuc.run(made.SerializeToString(), feeds)
    for ours, theirs in zip(found, runtime(made, feeds).values(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5, rtol=1e-5, strict=True)


@pytest.mark.parametrize(("name", "form"), ALL)
def test_each_operator_is_within_a_step_and_on_the_npu(name, form):
    made = quantized(CASES[name](), form)
    allowed = 128 if form == "int16" and not EXACT_IN_16_BITS.match(name) else 1
    gaps = steps_apart(made, noise(made))
    assert gaps or form.startswith("qoperator")  # which leaves float what it has no operator for
    assert max(gaps.values(), default=0) <= allowed
    # A tensor with no scale between two layers stays float, as do some 16-bit functions.
    is_placed = form.startswith("qdq") or (form == "ends" and "flatten" not in name)
    if name in ON_THE_NPU and (is_placed or name in LAYERS[:4]):
        data = made.SerializeToString()
        compilation = npuc.compile(data, "ethos-u55-128")
        assert on_the_cpu(compilation) == []
        assert npuc.verify(as_module(data), compilation, samples=1)


def test_a_result_that_16_bits_cannot_hold_closely_enough_stays_float():
    made = model(
        "a = Mul(x, g) b = Add(a, z) y = Sub(b, a)", "float[1,64] x, float[1,64] z", g=900.0
    )
    made = quantized(made, "ends")
    kinds = {
        (op.kind, op.output.dtype.value) for op in as_module(made.SerializeToString()).main.ops
    }
    assert {("ADD", "float32"), ("SUB", "float32")} <= kinds
    assert max(steps_apart(made, noise(made)).values()) <= 1


@pytest.mark.parametrize("width", [5, 32, 384])
def test_normalization_holds_for_quiet_rows_and_loud_ones(width):
    made = model("y = LayerNormalization(x, g)", f"float[64,{width}] x", g=np.ones(width))
    made = quantized(made, "ends")
    rows = noise(made, 5)["x"] * np.geomspace(0.03, 3, 64, dtype=np.float32)[:, None]
    rows[0], rows[1] = 0.7, rows[1] + 1.5
    assert steps_apart(made, {"x": rows})["y_q"] <= 1


def test_a_bias_too_large_for_its_weights_does_not_overflow():
    gains, zeros = np.array([1e-12, 0, 1, -1]), np.zeros(4)
    nodes = "y = BatchNormalization(x, g, o, m, v)"
    made = quantized(model(nodes, g=gains, o=zeros + 2, m=zeros, v=zeros + 1), "ends")
    assert steps_apart(made, noise(made))["y_q"] <= 1


@pytest.mark.parametrize(("batch", "expected"), [(1, [2, 4]), (2, [[-2, -4], [-2, -4]])])
def test_a_branch_on_a_shape_is_inlined(batch, expected):
    nodes = """
        t = Add(x, x) s = Shape(t) n = Gather(s, i) c = Equal(n, one)
        y = If <then_branch = a () => (float q) { q = Squeeze(t, zero) },
                else_branch = b () => (float p) { p = Neg(t) }> (c)
    """
    made = model(nodes, f"float[{batch},2] x", i=0, one=1, zero=[0])
    (y,) = npuc.run(made.SerializeToString(), np.array([[1, 2]] * batch, np.float32))
    assert y.tolist() == expected


def test_weights_of_4_bits_are_read():
    made = model("t = DequantizeLinear(w, s) y = MatMul(x, t)", "float[1,3] x", s=0.5)
    made.graph.initializer.append(helper.make_tensor("w", TensorProto.INT4, [3, 1], [-8, 7, 2]))
    (y,) = npuc.run(made.SerializeToString(), np.array([[1, 10, 100]], np.float32))
    assert y.tolist() == [[131]]


def test_the_manual_lists_exactly_the_operators_that_have_rules():
    table = (ROOT / "docs" / "onnx.md").read_text().split("| Family |")[1].split("\n\n")[0]
    cells = [row.split("|")[2] for row in table.splitlines()[2:]]
    assert sorted(name.strip() for cell in cells for name in cell.split(",")) == sorted(RULES)
