"""Matches the user's arrays to a model's inputs."""

from __future__ import annotations

import lzma
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import TypeAlias

import numpy as np

from npuc.errors import InputError
from npuc.ir import Array, Module, Value

# One array, arrays in the model's order, arrays by name, or .npy and .npz files of them.
_File: TypeAlias = str | PathLike[str]
Inputs: TypeAlias = Array | Sequence[Array] | Mapping[str, Array] | _File | Sequence[_File]

# zipfile raises RuntimeError for a member that is encrypted, or packed in a way that it lacks.
_DAMAGE = (
    *(EOFError, MemoryError, RuntimeError, SyntaxError, TokenError, TypeError, ValueError),
    *(lzma.LZMAError, zipfile.BadZipFile, zlib.error),
)


def entry_point(module: Module, signature: str | None) -> int:
    """The position of the function behind a signature, or of the first."""
    if signature is None:
        return 0
    functions = {each.key: each.function for each in module.signatures}
    if signature not in functions:
        known = ", ".join(map(repr, functions)) or "none"
        raise InputError(f"the model has no signature {signature!r}; it has {known}")
    return functions[signature]


def arranged_calls(module: Module, function: int, inputs: Inputs) -> list[tuple[str, list[Array]]]:
    """The arrays of each call, and the names of its files if there are several calls.

    An .npz is one call. The .npy files fill the function's parameters in order, call after call.
    """
    files = (
        [each for each in inputs if isinstance(each, str | PathLike)]
        if isinstance(inputs, list | tuple)
        else []
    )
    if len(files) < 2:
        return [("", arrange(module, function, files[0] if files else inputs))]
    params = module.functions[function].params
    calls: list[tuple[str, list[Array]]] = []
    pending: list[tuple[Path, Array]] = []
    for path in map(Path, files):
        content = read_arrays(path)
        if isinstance(content, np.ndarray):
            pending.append((path, content))
        elif pending:
            break
        else:
            with naming(str(path)):
                calls.append((str(path), arrange(module, function, content)))
        if pending and len(pending) >= len(params):
            calls.append((" ".join(str(p) for p, _ in pending), [array for _, array in pending]))
            pending = []
    if pending:
        missing = _described(len(pending), params[len(pending)])
        raise InputError(f"after {pending[-1][0]}, no array is given for {missing}")
    return calls


@contextmanager
def naming(files: str) -> Iterator[None]:
    """Say which of several files an error is about."""
    try:
        yield
    except InputError as error:
        if not files:
            raise
        raise InputError(f"{files}: {error}") from error


def arrange(module: Module, function: int, inputs: Inputs) -> list[Array]:
    """The `inputs` of one call, in the order of that function's parameters."""
    if isinstance(inputs, str | PathLike):
        inputs = read_arrays(Path(inputs))
    if isinstance(inputs, np.ndarray):
        inputs = [inputs]
    if isinstance(inputs, Mapping):
        inputs = _by_position(module, function, inputs)
    return [np.asarray(array) for array in inputs]


def read_arrays(path: Path, called: str | None = None) -> Array | dict[str, Array]:
    """The content of a .npy or .npz file, which messages know by its path unless it is `called`."""
    called = called or str(path)
    try:
        with path.open("rb") as file:
            loaded = np.load(file)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"cannot read {called}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InputError(
            f"{called} is not a whole .npy or .npz file of numbers: write it with numpy.savez"
        ) from error


def _by_position(module: Module, function: int, named: Mapping[str, Array]) -> list[Array]:
    params = module.functions[function].params
    positions = _positions(module, function, named.keys())
    chosen: dict[int, str] = {}
    for key in named:
        if key not in positions:
            raise InputError(f"the model has no input {key!r}; it takes {_listed(params)}")
        if len(positions[key]) > 1:
            raise InputError(f"several inputs are called {key!r}: use input_0, input_1, ...")
        (position,) = positions[key]
        if chosen.setdefault(position, key) != key:
            raise InputError(f"{chosen[position]!r} and {key!r} are both input_{position}")
    for position, value in enumerate(params):
        if position not in chosen:
            raise InputError(f"no array is given for {_described(position, value)}")
    return [named[chosen[position]] for position in range(len(params))]


def _positions(module: Module, function: int, keys: Set[str]) -> dict[str, set[int]]:
    """The parameters that each key could mean. `input_<n>` means the nth, if `keys` allow it.

    Keras calls two inputs `input_1` and `input_2`, which together can only be names.
    """
    params = module.functions[function].params
    names = [(value.name, position) for position, value in enumerate(params)]
    for signature in module.signatures:
        if signature.function == function:
            names += signature.inputs
    positions: dict[str, set[int]] = {}
    for name, position in names:
        positions.setdefault(name, set()).add(position)
    # arr_<n> is what numpy.savez calls arrays that it is given without names.
    numbered = {f"{word}_{n}": {n} for n in range(len(params)) for word in ("input", "arr")}
    only_names = keys <= positions.keys() and not keys <= numbered.keys()
    return positions if only_names else positions | numbered


def conform(
    params: Sequence[Value], inputs: Sequence[Array], *, quantize: bool = False
) -> list[Array]:
    """`inputs` in the shapes and types of `params`, if that loses nothing."""
    if len(inputs) != len(params):
        count = f"{len(inputs)} array{'' if len(inputs) == 1 else 's'}"
        raise InputError(f"{count} given, but the model takes {_listed(params)}")
    return [
        _conform(position, value, np.asarray(array), quantize)
        for position, (value, array) in enumerate(zip(params, inputs, strict=True))
    ]


def _conform(position: int, value: Value, array: Array, quantize: bool) -> Array:
    dtype = value.dtype.numpy
    complaint = f"expected {_described(position, value)}, but got {array.dtype}{list(array.shape)}"
    if array.shape != value.shape and (1, *array.shape) != value.shape:
        raise InputError(complaint)
    array = array.reshape(value.shape)
    if array.dtype.kind == "f" and dtype.kind in "iu" and value.scale:
        if not quantize:
            raise InputError(f"{complaint}; --quantize converts real values")
        if np.isnan(array).any():
            raise InputError(f"{complaint} with NaN in it, which cannot be quantized")
        return _quantized(value, array)
    if array.dtype.kind == dtype.kind == "f" or array.dtype == dtype:
        return array.astype(dtype, copy=False)
    if array.dtype.kind not in "iu" or dtype.kind not in "iu" or array.itemsize < dtype.itemsize:
        raise InputError(complaint)
    # Bytes of the other signedness are nearly always an image that was meant to be shifted.
    if array.itemsize == 1:
        shift = "subtract" if dtype.kind == "i" else "add"
        raise InputError(f"{complaint}; if these are an image's pixels, {shift} 128 first")
    if not np.array_equal(array.astype(dtype), array):
        raise InputError(f"{complaint} with values from {array.min()} to {array.max()}")
    return array.astype(dtype)


def _quantized(value: Value, real: Array) -> Array:
    """As the QUANTIZE operator does it: in float32, rounding halves away from zero."""
    with np.errstate(over="ignore"):
        steps = (real.astype(np.float32) / np.float32(value.scale)).astype(np.float64)
    stored = np.trunc(steps + np.copysign(0.5, steps)) + value.zero_point
    return np.asarray(np.clip(stored, *value.dtype.limits)).astype(value.dtype.numpy)


def _described(position: int, value: Value) -> str:
    return f"input_{position} ({value.name!r}) as {value.dtype}{list(value.shape)}"


def _listed(params: Sequence[Value]) -> str:
    return ", ".join(_described(*pair) for pair in enumerate(params)) or "no input"
