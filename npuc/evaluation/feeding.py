"""Turns a sample into a model's inputs, and notes each conversion for the user to check."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from npuc.errors import InputError
from npuc.evaluation.classifier import Classifier
from npuc.evaluation.images import (
    IMAGE_SUFFIXES,
    Interpolation,
    Resize,
    SetupError,
    frame_of,
    open_image,
    pixels,
)
from npuc.ir import Array, Shape, Value
from npuc.runtime.arrays import arrange, conform, read_arrays


class Preparation(NamedTuple):
    """With a `mean` and a `std`, samples hold pixels, and the model gets (pixel - mean) / std."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    resize: Resize | None
    interpolation: Interpolation
    bgr: bool


class Feeder:
    """Feeds one sample to one model. Stored integers are those of `native`, maybe another model.

    `notes` gathers the conversions made. `is_clipped` says that values lay far out of range.
    """

    def __init__(self, model: Classifier, native: Classifier, preparation: Preparation) -> None:
        self._model, self._native, self._how = model, native, preparation
        self.notes: dict[str, None] = {}
        self.is_clipped = False

    def calls(self, sample: Path | dict[str, Array]) -> list[list[Array]]:
        """The inputs of each call. Only a model with state may get more than one."""
        params = self._model.params
        arrays, steps = self._read(sample)
        if len(arrays) != len(params):
            raise InputError(f"the model takes {len(params)} inputs: hold them all in an .npz")
        stacks = [self._stack(array, n, list(steps)) for n, array in enumerate(arrays)]
        if len({len(stack) for stack in stacks}) > 1:
            raise InputError("its inputs are sequences of different lengths")
        return [conform(params, call, quantize=True) for call in zip(*stacks, strict=True)]

    def _read(self, sample: Path | dict[str, Array]) -> tuple[list[Array], list[str]]:
        if isinstance(sample, dict):
            return self._arranged(sample), ["arrays"]
        suffix = sample.suffix.lower()
        if suffix in IMAGE_SUFFIXES:
            image, value, how = open_image(sample), self._model.params[0], self._how
            if not how.mean:
                raise SetupError(f"state how images are normalized{_suggestion(value)}")
            array, done = pixels(image, value.shape, how.resize, how.interpolation, how.bgr)
            return [array], [done]
        if suffix in (".bin", ".raw"):
            array = self._raw(sample)
            return [array], [f"raw {array.dtype}"]
        if suffix not in (".npy", ".npz"):
            raise InputError("it is not a .npy, .npz, .bin or image file")
        content = read_arrays(sample, called="it")
        return self._arranged(content) if isinstance(content, dict) else [content], ["arrays"]

    def _arranged(self, named: dict[str, Array]) -> list[Array]:
        """Names may be either model's, and a single input needs none."""
        if len(named) == len(self._model.params) == 1:
            return [np.asarray(array) for array in named.values()]
        try:
            return arrange(self._model.module, self._model.function, named)
        except InputError:
            return arrange(self._native.module, self._native.function, named)

    def _raw(self, path: Path) -> Array:
        value = self._native.params[0]
        own = np.dtype(np.uint8) if self._how.mean else value.dtype.numpy
        types = {value.type.elements * t.itemsize: t for t in (np.dtype("<f4"), own)}
        try:
            size_bytes = path.stat().st_size
            if size_bytes in types:
                return np.fromfile(path, types[size_bytes]).reshape(value.shape)
        except OSError as error:
            raise InputError(f"cannot read it: {error.strerror}") from error
        expected = " or ".join(f"{size:,} as {dtype}" for size, dtype in sorted(types.items()))
        raise InputError(f"it has {size_bytes:,} bytes, but {list(value.shape)} takes {expected}")

    def _stack(self, array: Array, position: int, steps: list[str]) -> Array:
        """The input for each call, along a new first axis."""
        value, native = self._model.params[position], self._native.params[position]
        if array.dtype.kind not in "biuf":
            raise InputError(f"it holds {array.dtype}, not numbers")
        array = self._shaped(array, value.shape, steps)
        if self._how.mean and position == 0:
            array = self._normalized(array, value.shape, steps)
        elif array.dtype.kind in "iu" and native.scale:
            if array.dtype == np.uint8 and native.dtype.numpy != np.uint8:
                raise SetupError(f"if these uint8 are pixels, normalize them{_suggestion(native)}")
            is_alike = native.dtype is value.dtype and not value.scale
            if not is_alike and _encoding(native) != _encoding(value):
                stored = [conform([native], [row.reshape(native.shape)])[0] for row in array]
                real = (np.array(stored, np.float32) - native.zero_point) * np.float32(native.scale)
                array = real.reshape(array.shape)
                steps.append(f"dequantized as {self._native.name}'s input")
        elif array.dtype.kind in "iu" and value.dtype.numpy.kind == "f":
            raise SetupError(f"the model takes floats; normalize these{_suggestion(value)}")
        if array.dtype.kind == "f":
            self._check_range(array, value, steps)
        self.notes[", ".join(steps if len(steps) > 1 else [f"{steps[0]}, as they are"])] = None
        return array

    def _shaped(self, array: Array, shape: Shape, steps: list[str]) -> Array:
        """Axes of length one do not count, and a flat input takes any shape of its size."""
        have, want = _squeezed(array.shape), _squeezed(shape)
        if have == want or (array.size == math.prod(shape) and min(len(have), len(want)) < 2):
            return array.reshape(1, *shape)
        frame = frame_of(shape)
        if frame and len(have) == len(want) == 3:
            turned = array.reshape(have).transpose((2, 0, 1) if frame.is_planar else (1, 2, 0))
            if turned.shape == want:
                steps.append(f"channels moved {'first' if frame.is_planar else 'last'}")
                return turned.reshape(1, *shape)
        if self._model.has_state and array.size and have[1:] == want:
            steps.append("one call for each step of a sequence")
            return array.reshape(-1, *shape)
        raise InputError(
            f"it is {array.dtype}{list(array.shape)}, but the model takes {list(shape)}"
        )

    def _normalized(self, array: Array, shape: Shape, steps: list[str]) -> Array:
        frame = frame_of(shape)
        terms = []
        for flag, given in (("--mean", self._how.mean), ("--std", self._how.std)):
            if len(given) not in (1, frame.channels if frame else 1):
                raise SetupError(f"{flag} has {len(given)} values, for an input of {list(shape)}")
            terms.append(np.array(given, np.float32))
        mean, std = (t.reshape(-1, 1, 1) if frame and frame.is_planar else t for t in terms)
        steps.append(f"(x - {_numbers(self._how.mean)}) / {_numbers(self._how.std)}")
        return np.asarray((array.astype(np.float32) - mean) / std)

    def _check_range(self, array: Array, value: Value, steps: list[str]) -> None:
        low, high = float(array.min()), float(array.max())
        if math.isnan(low):
            raise InputError("it holds NaN")
        if not value.scale and value.dtype.numpy.kind != "f":
            raise SetupError(
                f"{self._model.name} takes {value.dtype} and gives no scale for real values: "
                "state it with --quantization SCALE,ZERO_POINT"
            )
        if value.scale:
            steps.append(
                f"quantized with scale {value.scale:.6g} and zero point {value.zero_point}"
            )
            least, most = _range(value)
            margin = (most - least) / 2
            self.is_clipped |= low < least - margin or high > most + margin


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _encoding(value: Value) -> tuple[object, ...]:
    return value.dtype, value.scale, value.zero_point


def _range(value: Value) -> tuple[float, float]:
    low, high = ((limit - value.zero_point) * value.scale for limit in value.dtype.limits)
    return low, high


def _numbers(values: Sequence[float]) -> str:
    texts = [f"{value:g}" for value in values]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def _suggestion(value: Value) -> str:
    how = " with --mean and --std, as in training: the model gets (pixel - mean) / std"
    if not value.scale:
        return how
    low, high = _range(value)
    std = 255 / (high - low)
    return (
        f"{how}. Its input spans {low:.4g} to {high:.4g}, "
        f"as --mean {abs(low) * std:.4g} --std {std:.4g} would"
    )
