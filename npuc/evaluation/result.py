"""What an evaluation found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_MOST_CLASSES = 4096  # in a confusion matrix, whose size is the square of that


@dataclass(frozen=True)
class Evaluation:
    """One model's results. `samples`, `labels` and `predictions` run in step.

    Labels and predictions are indices into `classes`. `top_k_accuracy` is None for a model that
    gives no ranking. `ties` counts the samples whose best scores were equal. `preparation` says
    how the samples were fed, and `skipped` why each bad one was left out. `second` is the other
    model's evaluation, on the same samples.
    """

    model: str
    classes: tuple[str, ...] = field(repr=False)
    samples: tuple[str, ...] = field(repr=False)
    labels: tuple[int, ...] = field(repr=False)
    predictions: tuple[int, ...] = field(repr=False)
    accuracy: float
    top_k: int
    top_k_accuracy: float | None
    ties: int
    class_order: str
    preparation: tuple[str, ...]
    skipped: Mapping[str, str]
    second: Evaluation | None = None

    @property
    def confusion(self) -> list[list[int]] | None:
        """A row for each label and a column for each prediction; None above 4,096 classes."""
        if len(self.classes) > _MOST_CLASSES:
            return None
        matrix = [[0] * len(self.classes) for _ in self.classes]
        for label, prediction in zip(self.labels, self.predictions, strict=True):
            matrix[label][prediction] += 1
        return matrix

    @property
    def differences(self) -> list[int]:
        """The indices of the samples for which the second model chose another class."""
        others = (self.second or self).predictions
        return [n for n, own in enumerate(self.predictions) if own != others[n]]

    @property
    def agreement(self) -> float | None:
        """The share of the samples for which the second model chose the same class."""
        alike = len(self.samples) - len(self.differences)
        return alike / len(self.samples) if self.second else None

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        shared = {
            "samples": len(self.samples),
            "top_k": self.top_k,
            "classes": list(self.classes),
            "class_order": self.class_order,
            "skipped": [{"sample": name, "reason": why} for name, why in self.skipped.items()],
        }
        if self.second is None:
            return self._own() | shared
        differences = [
            {
                "sample": self.samples[n],
                "label": self.labels[n],
                "prediction": self.predictions[n],
                "second_prediction": self.second.predictions[n],
            }
            for n in self.differences
        ]
        compared = {"agreement": self.agreement, "differences": differences}
        return self._own() | shared | {"second": self.second._own()} | compared

    def _own(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "accuracy": self.accuracy,
            "top_k_accuracy": self.top_k_accuracy,
            "ties": self.ties,
            "preparation": list(self.preparation),
            "confusion": self.confusion,
        }
