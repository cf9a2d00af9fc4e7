import json

import pytest

from support.commands import ROOT, demo_model
from support.environments import clean_environment, run_clean

pytestmark = pytest.mark.install


def test_an_outside_plugin_installs_and_shares_a_model_with_the_bundled_ones(tmp_path):
    clone = tmp_path / "clone"
    run_clean("git", "clone", "--quiet", ROOT, clone)
    example = clone / "examples" / "matrix_engine"
    programs = clean_environment(tmp_path / "env", clone, example, "pytest")

    def npuc(*arguments):
        return run_clean(programs / "npuc", *arguments, cwd=tmp_path)

    (listed,) = (line for line in npuc("plugins").splitlines() if line.startswith("matrix"))
    assert "1.0.0" in listed
    (tmp_path / "model.tflite").write_bytes(demo_model())
    pinned = "extends: matrix-demo\nplacement: [{op: SOFTMAX, backend: reference_cpu}]\n"
    (tmp_path / "board.yaml").write_text(pinned)
    npuc("compile", "model.tflite", "-t", "board.yaml", "-o", "build")
    report = json.loads((tmp_path / "build" / "model.report.json").read_text())
    assert {op["backend"] for op in report["operators"]} >= {"ethosu", "matrix", "reference_cpu"}
    npuc("verify", "model.tflite", "build/model_npuc.tflite")
    run_clean(programs / "pytest", "--quiet", "-c", "pyproject.toml", cwd=example)
