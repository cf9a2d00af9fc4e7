"""Runs source and compiled models on the host, through the executors that plugins register."""

from npuc.registry.execution import evaluate
from npuc.runtime.running import run
from npuc.runtime.samples import sample_inputs
from npuc.runtime.session import Session

__all__ = ["Session", "evaluate", "run", "sample_inputs"]
