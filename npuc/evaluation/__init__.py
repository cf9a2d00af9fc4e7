"""Measures a classifier's accuracy over labelled samples."""

from npuc.evaluation.evaluating import evaluate
from npuc.evaluation.result import Evaluation

__all__ = ["Evaluation", "evaluate"]
