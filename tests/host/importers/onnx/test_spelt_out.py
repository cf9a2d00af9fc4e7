"""Normalizations that an exporter wrote as arithmetic run on the NPU, and keep the promise."""

import numpy as np
import pytest

import npuc
from support.onnx_models import model, noise, on_the_cpu, quantized, steps_apart

_ROOT = "p = Pow(c, two) v = ReduceMean<axes=[-1]>(p) t = Add(v, e) r = Sqrt(t)"
NODES = {
    "layer": f"m = ReduceMean<axes=[-1]>(a) c = Sub(a, m) {_ROOT} n = Div(c, r) y = Mul(n, g)",
    "length": "l = ReduceL2<axes=[-1]>(a) c = Clip(l, tiny) s = Shape(a) b = Expand(c, s) "
    "n = Div(a, b) y = Mul(n, g)",
    "rms": f"c = Identity(a) {_ROOT} i = Div(one, r) n = Mul(c, i) y = Mul(n, g)",
}


def spelt_out(name, width, form):
    constants = {"two": 2.0, "one": 1.0, "e": 1e-5, "tiny": 1e-12, "g": (width,)}
    # ONNX Runtime's tool gives a scale only to what some operator of its choice touches.
    nodes = f"a = {'Identity(x)' if form == 'ends' else 'Add(x, x)'} {NODES[name]}"
    return quantized(model(nodes, f"float[32,{width}] x", opset=13, **constants), form)


@pytest.mark.parametrize("name", NODES)
@pytest.mark.parametrize(("width", "form"), [(8, "ends"), (8, "default"), (384, "default")])
def test_it_is_on_the_npu_and_within_a_step(name, width, form):
    made = spelt_out(name, width, form)
    rows = noise(made, 5)["x"] * np.geomspace(0.5, 3, 32, dtype=np.float32)[:, None]
    # This row's variance rounds to 0. None of it equals its mean, since 0 / 0 is undefined.
    rows[0] = np.resize([0.03, -0.03], width)
    rows[1:3, 1:], rows[1:3, 0] = 0.5 * np.sign(rows[1:3, 1:]), 3
    for feeds in noise(made), {"x": rows}:
        assert max(steps_apart(made, feeds).values()) <= 1
    compilation = npuc.compile(made.SerializeToString(), "ethos-u55-128")
    assert on_the_cpu(compilation) == []
    assert npuc.verify(made.SerializeToString(), compilation, samples=1)
