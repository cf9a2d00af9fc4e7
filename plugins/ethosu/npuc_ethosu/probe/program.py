"""The probe's C source."""

from __future__ import annotations

import json
from pathlib import Path

import jinja2

import npuc
from npuc.target import Target
from npuc_ethosu.arch import architecture
from npuc_ethosu.options import Options
from npuc_ethosu.probe.cases import tests

FILE_NAME = "npuc_probe.c"


def program(target: Target) -> str:
    """It tests every setting of the target's accelerator, whatever the target allows."""
    ours = [use for use in target.backends if isinstance(use.options, Options)]
    if not ours:
        raise npuc.InputError(f"the target {target.name} has no Ethos-U to probe")
    npu = architecture(ours[0].options.accelerator)
    text = Path(__file__).with_name(f"{FILE_NAME}.j2").read_text()
    template = jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True)
    # A list in a target file replaces the inherited one, so the other backends are named too.
    backends = [
        None if use in ours else json.dumps(f"  - {{name: {use.name}}}\n")
        for use in target.backends
    ]
    source: str = template.render(
        accelerator=npu.name, version=npuc.__version__, tests=tests(npu), backends=backends
    )
    return source
