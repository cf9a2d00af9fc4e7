"""Lists the labelled samples of a folder or an .npz file."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from npuc.errors import InputError
from npuc.evaluation.images import IMAGE_SUFFIXES
from npuc.ir import Array
from npuc.runtime.arrays import read_arrays
from npuc.wording import some

SUFFIXES = (".npy", ".npz", ".bin", ".raw", *IMAGE_SUFFIXES)

# What file managers and archivers leave behind, beside names that start with a dot.
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "icon\r")


class Dataset(NamedTuple):
    """Each sample's name and label. It is either one of `files`, or a row of the `stacked` arrays.

    `classes` are the distinct labels, with those of empty folders.
    """

    names: list[str]
    labels: list[str]
    classes: list[str]
    files: list[Path]
    stacked: dict[str, Array]

    def sample(self, index: int) -> Path | dict[str, Array]:
        if self.files:
            return self.files[index]
        return {key: np.asarray(array[index]) for key, array in self.stacked.items()}


def open_dataset(path: Path) -> Dataset:
    try:
        dataset = _folder(path) if path.is_dir() else _archive(path)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    if not dataset.names:
        raise InputError(f"{path} has no samples")
    return dataset


def _folder(root: Path) -> Dataset:
    entries = _entries(root)
    folders = [entry for entry in entries if entry.is_dir()]
    for entry in entries:
        if entry.suffix.lower() in SUFFIXES and not entry.is_dir():
            raise InputError(f"{entry} has no label: give a folder with a subfolder for each class")
    found = [(file, folder.name) for folder in folders for file in _files(folder, ())]
    files = [file for file, _ in found]
    labels = [label for _, label in found]
    return Dataset(list(map(str, files)), labels, [f.name for f in folders], files, {})


def _entries(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / n for n in names if not n.startswith(".") and n.lower() not in _LITTER]


def _files(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:
        raise InputError(f"{folder} is a link to a folder that holds it")
    for entry in _entries(folder):
        yield from _files(entry, (*above, real)) if entry.is_dir() else [entry]


def _archive(path: Path) -> Dataset:
    arrays = read_arrays(path)
    keys = [] if isinstance(arrays, np.ndarray) else list(arrays)
    label_keys = [key for key in keys if key.lower() == "labels"]
    if isinstance(arrays, np.ndarray) or len(label_keys) != 1 or len(keys) < 2:
        has = some(keys, 6) or "one unnamed array"
        raise InputError(f"{path} must hold input_0, input_1... and labels, but has {has}")
    labels = _labels(np.atleast_1d(arrays.pop(label_keys[0])), path)
    for key, array in arrays.items():
        if np.shape(array)[:1] != (len(labels),):
            raise InputError(
                f"{path} has {len(labels):,} labels, but its {key} is {list(np.shape(array))}: "
                "stack the samples along the first axis"
            )
    names = [f"{path}[{index}]" for index in range(len(labels))]
    return Dataset(names, labels, sorted(set(labels)), [], arrays)


def _labels(array: Array, path: Path) -> list[str]:
    """From class numbers, names or one-hot rows."""
    if not array.size:
        return []
    rows = array.reshape(len(array), -1)
    if array.dtype.kind in "US" and rows.shape[1] == 1:
        return [os.fsdecode(label) for label in rows[:, 0].tolist()]
    if array.dtype.kind not in "biuf":
        raise InputError(f"the labels of {path} are neither numbers, names nor one-hot rows")
    if rows.shape[1] > 1:
        is_bad = (rows == rows.max(axis=1, keepdims=True)).sum(axis=1) != 1
        numbers, fault = rows.argmax(axis=1), "is a row with no single largest value"
    else:
        numbers, fault = rows[:, 0].astype(np.float64), "is not a whole number"
        is_bad = ~np.isfinite(numbers) | (numbers != np.round(numbers))
    if is_bad.any():
        raise InputError(f"{path}[{is_bad.argmax()}]: its label {fault}")
    return [str(int(number)) for number in numbers.tolist()]
