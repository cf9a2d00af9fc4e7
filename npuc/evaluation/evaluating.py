"""Runs one or two classifiers over a data set."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from npuc.errors import InputError
from npuc.evaluation import workers
from npuc.evaluation.classes import ClassNames, match, read_names
from npuc.evaluation.classifier import Answer, Classifier, Reading
from npuc.evaluation.datasets import open_dataset
from npuc.evaluation.feeding import Feeder, Preparation
from npuc.evaluation.images import Interpolation, Resize, SetupError
from npuc.evaluation.result import Evaluation
from npuc.importers import Model
from npuc.ir import Module, Quantization, Shape
from npuc.passes.binding import inputs_by_name
from npuc.wording import count


def evaluate(
    model: Model,
    data: str | os.PathLike[str],
    *,
    second: Model | None = None,
    classes: ClassNames | None = None,
    top_k: int = 5,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    resize: Resize | None = None,
    interpolation: Interpolation = "bilinear",
    bgr: bool = False,
    quantization: Sequence[float] | None = None,
    signature: str | None = None,
    input_shapes: Mapping[str, Shape] | None = None,
    output_index: int | None = None,
    threshold: float = 0.5,
    keep_state: bool = False,
    skip_bad: bool = False,
    jobs: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Evaluation:
    """The accuracy of a source or compiled classifier, and its agreement with a `second` one.

    `data` is a folder with a subfolder for each class, or an .npz of `input_0`... and `labels`.
    The other arguments are the options of `npuc evaluate`. `progress` is told the fraction done.
    A bad sample raises `InputError`, which names it, unless `skip_bad`.
    """
    if top_k < 1 or (jobs is not None and jobs < 1):
        raise InputError("--top-k and --jobs must be at least 1")
    models = [model] if second is None else [model, second]
    scorer = _Scorer(
        [each if isinstance(each, Module | str | os.PathLike) else bytes(each) for each in models],
        Path(data),
        None if classes is None else read_names(classes),
        Reading(
            signature,
            input_shapes or {},
            output_index,
            threshold,
            keep_state,
            _scaling(quantization),
        ),
        _preparation(mean, std, resize, interpolation, bgr),
    )
    is_stream = keep_state and any(each.has_state for each in scorer.models)
    is_local = workers.START_METHOD == "spawn" and any(isinstance(m, Module) for m in models)
    jobs = 1 if is_stream or is_local else jobs or workers.cores()
    names = scorer.dataset.names
    scored: dict[int, list[_Scored]] = {}
    skipped: dict[str, str] = {}
    for index, outcome in enumerate(workers.spread(scorer, len(names), jobs)):
        if not isinstance(outcome, InputError):
            scored[index] = outcome
        elif skip_bad and not isinstance(outcome, SetupError):
            skipped[names[index]] = str(outcome)
        else:
            raise InputError(f"{names[index]}: {outcome}")
        if progress:
            progress((index + 1) / len(names))
    if not scored:
        raise InputError(f"every sample is bad; {names[0]}: {skipped[names[0]]}")
    first, *others = (_result(scorer, n, scored, skipped, top_k) for n in range(len(models)))
    return replace(first, second=others[0]) if others else first


class _Scored(NamedTuple):
    answer: Answer
    notes: tuple[str, ...]
    is_clipped: bool


class _Scorer:
    """Scores a sample by its index. A worker that is not forked makes its own, from the same."""

    def __init__(
        self,
        models: list[Model],
        data: Path,
        names: list[str] | None,
        reading: Reading,
        preparation: Preparation,
    ) -> None:
        self._arguments = models, data, names, reading, preparation
        self._preparation = preparation
        self.models = [Classifier(model, reading) for model in models]
        first, last = self.models[0], self.models[-1]
        if len(first.params) != len(last.params):
            raise InputError(f"{first.name} and {last.name} take different numbers of inputs")
        if first.classes and last.classes and first.classes != last.classes:
            raise InputError(
                f"{first.name} has {first.classes} classes, but {last.name} has {last.classes}"
            )
        for name in reading.input_shapes:
            if not any(name in inputs_by_name(model.module) for model in self.models):
                raise InputError(f"--input-shape: {first.name} has no input {name!r}")
        self._native = next((m for m in self.models if m.params[0].scale), first)
        self.dataset = open_dataset(data)
        self.classes = match(self.dataset.classes, names, first.classes or last.classes)
        self.labels = [self.classes.of_label[label] for label in self.dataset.labels]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Scorer, self._arguments

    def __call__(self, index: int) -> list[_Scored] | InputError:
        sample, scored = self.dataset.sample(index), []
        try:
            for model in self.models:
                feeder = Feeder(model, self._native, self._preparation)
                answer = model.answer(feeder.calls(sample), self.labels[index])
                if not 0 <= answer.prediction < 10**6:
                    raise InputError(f"it makes {model.name} give {answer.prediction}, not a class")
                scored.append(_Scored(answer, tuple(feeder.notes), feeder.is_clipped))
        except InputError as error:
            return error
        return scored


def _scaling(given: Sequence[float] | None) -> Quantization | None:
    if given is None:
        return None
    if len(given) != 2 or not 0 < given[0] < math.inf or not float(given[1]).is_integer():
        raise InputError("--quantization takes a scale above 0 and a whole zero point: 0.02,-128")
    return Quantization((given[0],), (int(given[1]),))


def _preparation(
    mean: float | Sequence[float] | None,
    std: float | Sequence[float] | None,
    resize: Resize | None,
    interpolation: Interpolation,
    bgr: bool,
) -> Preparation:
    for flag, given, kind in (
        ("resize", resize, Resize),
        ("interpolation", interpolation, Interpolation),
    ):
        if given is not None and given not in get_args(kind):
            raise InputError(f"--{flag} is one of {', '.join(get_args(kind))}, not {given!r}")
    if mean is None and std is None:
        return Preparation((), (), resize, interpolation, bgr)
    means = tuple(np.ravel(0.0 if mean is None else mean).tolist())
    stds = tuple(np.ravel(1.0 if std is None else std).tolist())
    if not (means and stds and all(stds) and all(map(math.isfinite, means + stds))):
        raise InputError("--mean and --std must be finite numbers, and --std cannot be 0")
    return Preparation(means, stds, resize, interpolation, bgr)


def _result(
    scorer: _Scorer,
    position: int,
    scored: Mapping[int, list[_Scored]],
    skipped: Mapping[str, str],
    top_k: int,
) -> Evaluation:
    model, own = scorer.models[position], [each[position] for each in scored.values()]
    if clipped := sum(each.is_clipped for each in own):
        warnings.warn(
            f"the values of {count(clipped, 'sample')} lie far outside what {model.name}'s "
            "quantized input holds, and were clipped: check their normalization",
            stacklevel=2,
        )
    # A model that gives a class's number may name one that the data lacks.
    names = scorer.classes.names
    highest = max(each.answer.prediction for row in scored.values() for each in row)
    ranks = [each.answer.rank for each in own]
    top_k = min(top_k, model.classes or top_k)
    return Evaluation(
        model=model.name,
        classes=(*names, *map(str, range(len(names), highest + 1))),
        samples=tuple(scorer.dataset.names[index] for index in scored),
        labels=tuple(scorer.labels[index] for index in scored),
        predictions=tuple(each.answer.prediction for each in own),
        accuracy=ranks.count(0) / len(own),
        top_k=top_k,
        top_k_accuracy=sum(rank < top_k for rank in ranks) / len(own) if model.classes else None,
        ties=sum(each.answer.is_tie for each in own),
        class_order=scorer.classes.rule,
        preparation=(*dict.fromkeys(note for each in own for note in each.notes), *model.notes()),
        skipped=skipped,
    )
