"""Seeded inputs for a model: signals of several kinds, and valid indices and shapes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from npuc.ir import Array, DType, Function, Op, Shape, Value, tosa
from npuc.ir.attrs import GatherOptions
from npuc.runtime.storage import require_runnable

_Random: TypeAlias = "np.random.Generator"  # quoted, as only running a model should import it
# These hand their first input on unchanged, so what it may hold depends on their own users.
_CARRIERS = {"CAST", "EXPAND_DIMS", "RESHAPE", "SQUEEZE"}
_OUTPUT_SHAPES = {
    ("BROADCAST_TO", 1),
    ("FILL", 0),
    ("RESHAPE", 1),
    ("SLICE", 2),
    ("TRANSPOSE_CONV", 0),
}


def _smooth(random: _Random, shape: Shape) -> Array:
    """Slow waves along every axis. A network tells these apart, where noise averages out."""
    phase = np.zeros(shape)
    for axis, size in enumerate(shape):
        wave = np.sin(np.linspace(0, random.uniform(2, 12), size) + random.uniform(0, 2 * np.pi))
        phase += wave.reshape(-1, *(1,) * (len(shape) - 1 - axis))
    return np.asarray(0.5 + 0.5 * np.sin(phase + random.uniform(0, 2 * np.pi)))


# Each gives positions in the input's range, from 0 to 1, given the position of real zero.
_PATTERNS: dict[str, Callable[[_Random, Shape, float], Array]] = {
    "noise": lambda random, shape, _: random.random(shape),
    "smooth": lambda random, shape, _: _smooth(random, shape),
    "low amplitude": lambda random, shape, zero: random.normal(zero, 0.02, shape),
    "extremes": lambda random, shape, _: random.integers(2, size=shape).astype(np.float64),
}
PATTERNS = tuple(_PATTERNS)


def sample_inputs(function: Function, pattern: str = "noise", seed: int = 0) -> list[Array]:
    """An array for each parameter. `pattern` is noise, smooth, low amplitude or extremes."""
    require_runnable(function.params)
    random = np.random.default_rng(seed)
    return [
        np.asarray(_sample(value, pattern, random)).astype(value.dtype.numpy)
        for value in function.params
    ]


def _sample(value: Value, pattern: str, random: _Random) -> Array:
    if value.dtype is DType.BOOL:
        return random.integers(2, size=value.shape)
    if value.dtype in (DType.INT32, DType.INT64) and not value.scale:
        return _integers(value, random)
    low, high, zero = _range(value)
    where = np.clip(_PATTERNS[pattern](random, value.shape, (zero - low) / (high - low)), 0, 1)
    real = low + where * (high - low)
    return np.asarray(np.rint(real) if value.dtype.numpy.kind in "iu" else real)


def _range(value: Value) -> tuple[float, float, float]:
    """The least and the greatest value worth giving, and the one that means zero."""
    if value.dtype.numpy.kind in "iu":
        low, high = value.dtype.limits
        return max(low, -(2**31)), min(high, 2**31 - 1), value.zero_point
    for op in value.users:
        result = op.output if op.kind == "QUANTIZE" else value
        if result.scale and result.dtype.numpy.kind in "iu":
            ends = [(end - result.zero_point) * result.scale for end in result.dtype.limits]
            most = float(np.finfo(value.dtype.numpy).max) if value.dtype.numpy.kind == "f" else 1
            return max(ends[0], -most), min(ends[1], most), 0
    return -1, 1, 0


def _integers(value: Value, random: _Random) -> Array:
    """Values that the first operator to care accepts. Others may count a loop, so are small."""
    carried = [value]
    for each in carried:
        for op in each.users:
            position = op.inputs.index(each)
            bounds = _bounds(op, position)
            if bounds is not None:
                low, high = (np.resize(bound, value.shape) for bound in bounds)
                return np.asarray(random.integers(low, np.maximum(low, high), endpoint=True))
            if op.kind in _CARRIERS and position == 0:
                carried.append(op.output)
    return random.integers(1, 8, value.shape)


def _bounds(op: Op, position: int) -> tuple[Array, Array] | None:
    """The least and greatest valid values of an operand, along its last axis."""
    if not op.outputs:
        return None
    operand = op.kind, position
    source, result = np.array(op.input(0).shape, int), np.array(op.output.shape, int)
    if operand in _OUTPUT_SHAPES:
        return result, result
    if op.kind.startswith("RESIZE_") and position == 1:
        return result[1:3], result[1:3]
    if operand == ("GATHER", 1):
        greatest = np.roll(source, -op.attrs_as(GatherOptions).axis)[:1] - 1
    elif position == 1 and tosa.name_of(op) in ("GATHER", "SCATTER"):
        greatest = source[1:2] - 1
    elif operand == ("GATHER_ND", 1):
        greatest = source[: sum(op.input(1).shape[-1:])] - 1
    elif operand == ("EMBEDDING_LOOKUP", 0):
        greatest = np.array(op.input(1).shape[:1], int) - 1
    elif operand == ("SLICE", 1) and len(source) == len(result):
        greatest = source - result
    else:
        return None
    return np.zeros_like(greatest), greatest
