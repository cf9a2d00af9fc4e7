"""Decides which of a model's scores each label means. Where that is in doubt, it asks."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from npuc.errors import InputError
from npuc.wording import count, some

# The names in the order of the model's scores, or a text file with one on each line.
ClassNames: TypeAlias = Sequence[str] | str | os.PathLike[str]

_REMEDY = "name the classes in the model's order with --classes"


class Classes(NamedTuple):
    """The name of each class, the class of each label, and how those were matched."""

    names: list[str]
    of_label: dict[str, int]
    rule: str


def read_names(given: ClassNames) -> list[str]:
    if not isinstance(given, str | os.PathLike):
        return list(map(str, given))
    try:
        lines = Path(given).read_text("utf-8-sig").splitlines()
    except OSError as error:
        raise InputError(f"cannot read {given}: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError(f"{given} is not UTF-8 text with a class on each line") from error
    return [line.strip() for line in lines if line.strip()]


def match(labels: Sequence[str], names: list[str] | None, scores: int | None) -> Classes:
    """`labels` are distinct. `scores` is the number of classes, if the model shows it."""
    if names is not None:
        if scores is not None and len(names) != scores:
            raise InputError(
                f"--classes has {count(len(names), 'name')}, but the model has {scores}"
            )
        is_by_number = _are_numbers(labels) and not set(labels) <= set(names)
        found = _numbered(labels, len(names)) if is_by_number else _named(labels, names)
        return Classes(names, found, "in the order given")
    if _are_numbers(labels):
        number = scores or max(map(int, labels)) + 1
        return Classes(list(map(str, range(number))), _numbered(labels, number), "by their numbers")
    ordered = sorted(labels)
    if scores is not None and len(ordered) != scores:
        raise InputError(
            f"the model has {scores} classes, but the data has {len(ordered)} "
            f"({some(ordered, 6)}): {_REMEDY}"
        )
    for plain, natural in zip(ordered, sorted(labels, key=_as_people_sort), strict=True):
        if plain != natural:
            raise InputError(
                f"tools differ on whether {plain!r} or {natural!r} comes first: {_REMEDY}"
            )
    return Classes(ordered, {name: n for n, name in enumerate(ordered)}, "in alphabetical order")


def _are_numbers(labels: Sequence[str]) -> bool:
    return all(re.fullmatch(r"-?[0-9]{1,6}", label) for label in labels)


def _numbered(labels: Sequence[str], number: int) -> dict[str, int]:
    for label in labels:
        if not 0 <= int(label) < number:
            raise InputError(
                f"the data has a class {label}, but the model's are 0 to {number - 1}; "
                f"if the data counts otherwise, {_REMEDY}"
            )
    return {label: int(label) for label in labels}


def _named(labels: Sequence[str], names: list[str]) -> dict[str, int]:
    """Letter case counts only where it tells two names apart."""
    alike: dict[str, list[int]] = {}
    for number, name in enumerate(names):
        alike.setdefault(name.casefold(), []).append(number)
    found = {}
    for label in labels:
        near = alike.get(label.casefold(), [])
        numbers = [number for number in near if names[number] == label] or near
        if len(numbers) != 1:
            fault = "is more than once" if numbers else "is not"
            raise InputError(f"the data's class {label!r} {fault} in --classes: {some(names, 12)}")
        found[label] = numbers[0]
    return found


def _as_people_sort(name: str) -> list[tuple[str, int]]:
    parts = re.findall(r"([0-9]+)|(.)", name.casefold(), re.DOTALL)
    return [(other or "0", int(digits or 0)) for digits, other in parts]
