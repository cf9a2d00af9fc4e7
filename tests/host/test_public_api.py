"""The modules that the docs call public are enough to write a plugin."""

import ast
import re
from importlib import import_module

import pytest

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
