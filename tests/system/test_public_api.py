"""The modules that the docs call public are enough to write a plugin."""

import ast
import re
from importlib import import_module

import numpy as np
import pytest

import npuc
from support.builder import Net
from support.commands import ROOT

TABLE = (ROOT / "docs/python-api.md").read_text().partition("## What is public")[2]
PUBLIC = [
    module
    for cell in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE)
    for module in re.findall(r"`(\S+)`", cell)
]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_module_has_all_that_it_lists(name):
    module = import_module(name)
    assert module.__all__ and set(module.__all__) <= set(dir(module))


def test_the_example_plugin_imports_only_public_names():
    imported = {
        (node.module, alias.name)
        for path in (ROOT / "examples/matrix_engine").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "npuc"
        for alias in node.names
    }
    public = {(module, name) for module in PUBLIC for name in import_module(module).__all__}
    assert imported and imported - public == set()


def batched():
    net = Net()
    return net.tflite(net.tanh(net.input((1, 4), open_axes=[0]), open_axes=[0]))


def test_a_model_may_be_bytes_or_a_compilation():
    compilation = npuc.compile(batched(), "ethos-u55-128")
    assert npuc.verify(batched(), compilation).passed
    assert np.array_equal(npuc.run(compilation), npuc.run(bytearray(batched())))
    assert "model.html" in compilation.files("html")


@pytest.mark.parametrize("sram", [np.int64(2048), 2048.0, "2KiB"])
def test_sizes_and_shapes_may_come_from_numpy_or_text(sram):
    shapes = {"input_0": np.array([3, 4])}
    compilation = npuc.compile(batched(), "ethos-u55-128", sram=sram, input_shapes=shapes)
    assert compilation.module.main.params[0].shape == (3, 4)
    assert b'"size": 2048,' in compilation.files()["model.report.json"]


@pytest.mark.parametrize("sram", [-1, 1000.5, "plenty"])
def test_a_limit_that_is_no_size_is_refused(sram):
    with pytest.raises(npuc.InputError, match=str(sram)):
        npuc.compile(batched(), "ethos-u55-128", sram=sram)


def test_the_host_names_a_vendor_only_in_the_examples_of_its_help():
    files = [path for path in (ROOT / "npuc").rglob("*.*") if path.suffix != ".pyc"]
    naming = {path.name for path in files if re.search("ethos|vela", path.read_text(), re.I)}
    assert naming == {"app.py", "examples.py"}
