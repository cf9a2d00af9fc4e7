import re
from dataclasses import replace
from pathlib import Path

import pytest

import npuc
from npuc.cli import summary
from npuc.inspection import inspect
from npuc.target import Pin, load_target
from npuc.tflite import read_model
from support.backends import assert_exact, backends_of, kinds, matrix_engine
from support.builder import Net

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def plugin():
    with matrix_engine():
        yield


def test_one_model_is_split_over_three_backends():
    net = Net()
    features = net.reshape(net.conv(net.input((1, 6, 6, 3)), 4), (1, 144))
    hidden = net.op("RELU", [net.dense(features, 16, per_channel=True)])
    pin = Pin("SOFTMAX", None, "reference_cpu", None, "here")
    target = replace(load_target("matrix-demo"), placement=(pin,))
    compilation = npuc.compile(net.module(net.softmax(net.dense(hidden, 4))), target)
    assert backends_of(compilation) == ["ethosu", None, *["matrix"] * 3, "reference_cpu"]
    assert kinds(compilation.regions[1].function) == ["COPY", *["FULLY_CONNECTED"] * 2, "COPY"]
    assert npuc.verify(compilation.source, read_model(compilation.tflite, "compiled")).passed


def test_a_relu_that_rescales_is_not_fused():
    net = Net()
    y = net.dense(net.input((1, 8)), 8)
    compilation = npuc.compile(
        net.module(net.op("RELU", [y], net.like(y, scale=0.1))), "matrix-demo"
    )
    assert backends_of(compilation) == ["matrix", "ethosu"]
    assert_exact(compilation)


def test_a_layer_too_large_for_local_memory_goes_to_the_next_backend():
    net = Net()
    module = net.module(net.dense(net.dense(net.input((1, 20000)), 4), 4))
    compilation = npuc.compile(module, "matrix-demo")
    assert backends_of(compilation) == ["ethosu", "matrix"]
    assert compilation.report["operators"][0]["refusals"][0]["rule"] == "local-memory"
    rows = "\n".join(summary.figures(compilation.report))
    assert "ethosu    1 FULLY_CONNECTED [matrix: local-memory]" in rows
    assert_exact(compilation, calls=1)


def test_inspect_counts_its_operator_as_a_region(tmp_path):
    net = Net()
    module = net.module(net.softmax(net.dense(net.input((1, 8)), 8)))
    (tmp_path / "model.tflite").write_bytes(npuc.compile(module, "matrix-demo").tflite)
    facts = inspect(tmp_path / "model.tflite")
    assert [region["backend"] for region in facts["regions"]] == ["matrix", "ethosu"]
    assert (facts["cpu_operators"], facts["cycles"], facts["target"]) == (0, None, "ethos-u55-128")


def test_a_fallback_gives_the_refusal_that_has_a_remedy():
    net = Net()
    module = net.module(net.l2_normalize(net.input((1, 8))))
    (cause,) = npuc.compile(module, "matrix-demo").report["fallbacks"]
    assert cause["backend"] == "ethosu" and cause["remedy"]


def test_the_generated_c_calls_the_vendors_driver():
    net = Net()
    files = npuc.compile(net.module(net.dense(net.input((1, 8)), 8)), "matrix-demo").files(["c"])
    assert b"matrix_run(" in files["c/model.c"]
    assert any(name.endswith("matrix_driver.h") for name in files)


def test_the_tutorial_quotes_the_example_as_it_is():
    tutorial = (ROOT / "docs/plugins.md").read_text()
    quotes = re.findall(r"<!-- (\S+) -->\n```\w+\n(.*?)```", tutorial, re.DOTALL)
    assert len(quotes) == tutorial.count("```python") + 2
    for path, code in quotes:
        assert code in (ROOT / "examples/matrix_engine" / path).read_text(), path
