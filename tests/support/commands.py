"""Runs the command line as a user would."""

import contextlib
import io
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

from npuc.cli.app import execute
from npuc.tflite import write_model

ROOT = Path(__file__).resolve().parents[2]
NPUC = [sys.executable, "-m", "npuc"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def npuc(*arguments):
    """One command, in this process, which spares the time of starting another."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = execute([str(argument) for argument in arguments])
    return Outcome(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def demo_model():
    """The bytes of the model that `make demo` compiles."""
    return write_model(runpy.run_path(ROOT / "examples" / "demo_cnn.py")["demo_cnn"]())
