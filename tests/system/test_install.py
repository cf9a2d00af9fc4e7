"""The ways in which a newcomer gets npuc. Each works from a clone, so on what is committed."""

import sys

import pytest

from support.commands import ROOT, demo_model
from support.environments import clean_environment, run_clean

pytestmark = pytest.mark.install


@pytest.fixture
def clone(tmp_path):
    run_clean("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def compiles_and_verifies(programs, folder):
    (folder / "model.tflite").write_bytes(demo_model())
    compile = ("compile", "model.tflite", "-t", "ethos-u55-128", "--emit", "tflite,c,html")
    assert "0 on the CPU" in run_clean(programs / "npuc", *compile, cwd=folder)
    run_clean(programs / "npuc", "verify", "model.tflite", "build/model_npuc.tflite", cwd=folder)


def test_from_a_wheel(clone, tmp_path):
    run_clean(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
    clone.rename(tmp_path / "out_of_reach")
    compiles_and_verifies(clean_environment(tmp_path / "env", *tmp_path.glob("*.whl")), tmp_path)


def test_from_git(clone, tmp_path):
    compiles_and_verifies(clean_environment(tmp_path / "env", f"git+{clone.as_uri()}"), tmp_path)


def test_make_demo_on_a_bare_clone(clone):
    assert "0 on the CPU" in run_clean("make", "demo", cwd=clone)
    assert (clone / "build" / "demo_cnn_npuc.tflite").is_file()
    assert run_clean("git", "status", "--porcelain", cwd=clone) == ""
