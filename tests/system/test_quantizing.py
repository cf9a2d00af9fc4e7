"""Runs the recipes of docs/quantizing.md, then compiles and verifies what they give."""

import os
import re
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest

import npuc
from npuc.importers import as_module
from npuc.ir import Signature
from npuc.tflite import write_model
from support.commands import ROOT
from support.environments import clean_environment, run_clean
from support.onnx_cases import CASES
from support.onnx_models import model, on_the_cpu, typed

PAGE = (ROOT / "docs" / "quantizing.md").read_text()
TFLITE, ONNX, PYTORCH = re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S)
MODULE = """
import torch
from torch import nn
module = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 4)).eval()
"""


def samples(*shape):
    return np.random.default_rng(0).normal(size=(8, *shape)).astype(np.float32)


def follow(recipe, folder, shape, variable, preamble=""):
    """With the Python named in `variable`, or in a new environment with the recipe's packages."""
    requirements = re.match("# pip install (.*)", recipe)[1].split()
    python = os.environ.get(variable) or clean_environment(folder / "env", *requirements) / "python"
    np.save(folder / "samples.npy", samples(*shape))
    code = f"import numpy\nsamples = numpy.load('samples.npy')\n{preamble}\n{recipe}"
    run_clean(python, "-c", code, cwd=folder)


def check(path):
    compilation = npuc.compile(path, "ethos-u55-128")
    assert compilation.regions
    assert on_the_cpu(compilation) == []
    assert npuc.verify(path, compilation, samples=2)


def test_onnx_runtime(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(typed(CASES["flatten-gemm"]()), "float.onnx")
    Path("recipe.py").write_text(ONNX)
    runpy.run_path("recipe.py", {"samples": samples(1, 4, 9, 8)})
    check("quantized.onnx")
    x = samples(1, 4, 9, 8)[0]
    (expected,), (found,) = (npuc.run(name, x) for name in ("float.onnx", "quantized.onnx"))
    assert np.abs(found - expected).max() < 0.05 * np.ptp(expected)


@pytest.mark.quantizing
def test_ai_edge_quantizer(tmp_path):
    (tmp_path / "float.tflite").write_bytes(float_tflite())
    follow(TFLITE, tmp_path, (1, 8, 8, 3), "NPUC_QUANTIZER_PYTHON")
    check(tmp_path / "quantized.tflite")


@pytest.mark.quantizing
def test_executorch(tmp_path):
    follow(PYTORCH, tmp_path, (1, 3, 8, 8), "NPUC_EXECUTORCH_PYTHON", MODULE)
    (path,) = tmp_path.glob("tosa/*.tosa")
    check(path)


def float_tflite():
    """A float CNN with a signature. Its ONNX form is the shortest way to write one."""
    nodes = "c = Conv(x, w, b) r = Relu(c) f = Flatten(r) y = Gemm(f, d, e)"
    made = model(nodes, "float[1,3,8,8] x", w=(4, 3, 3, 3), b=(4,), d=(144, 5), e=(5,))
    module = as_module(made.SerializeToString(), channels_last=True)
    module.metadata, module.signatures = [], [Signature("main", 0, (("x", 0),), (("y", 0),))]
    return write_model(module)
