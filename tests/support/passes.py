"""Runs passes as the host does, and shows a graph briefly."""

import re
import textwrap

from npuc.ir import clone, format_module, verify
from npuc.passes import BUILTIN


def after(module, *names, options=None):
    """A verified copy that the passes have changed."""
    module = clone(module)
    passes = {each.name: each for each in BUILTIN}
    for name in names:
        assert passes[name].run(module, options), f"{name} changed nothing"
        verify(module)
    return module


def assert_left_alone(module, name):
    before = format_module(module)
    (chosen,) = [each for each in BUILTIN if each.name == name]
    assert not chosen.run(module, None)
    assert format_module(module) == before


def assert_ir(module, expected):
    """Compare the printed IR, less its names and quantization."""
    text = re.sub(r" q\([^)]*\)", "", format_module(module, names=False))
    assert text.strip() == textwrap.dedent(expected).strip()


def kinds(module):
    return [op.kind for op in module.main.ops]
