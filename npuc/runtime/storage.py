"""Where a running model's tensors are kept."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from npuc import limits
from npuc.errors import InputError
from npuc.ir import Array, DType, Module, Shape, TensorType, Value


class Storage:
    """Constants in the model, planned tensors in one arena, and the rest in arrays of their own.

    The arena starts full of noise, so that a wrong plan gives wrong results, as it does on a board.
    """

    def __init__(self, module: Module, seed: int) -> None:
        self._noise = np.random.default_rng(seed)
        # TFLite Micro keeps the handle of a resource elsewhere, whatever the plan says.
        self._offsets = {
            value: offset
            for value, offset in module.offsets.items()
            if value.dtype is not DType.RESOURCE and (value.data is None or value.is_variable)
        }
        ends = (offset + value.type.size_bytes for value, offset in self._offsets.items())
        self._arena = self._noise.integers(256, size=max(ends, default=0), dtype=np.uint8)
        self._arrays: dict[Value, Array] = {}
        for function in module.functions:
            for op in function.ops:
                require_runnable(op.outputs)
                for value in op.operands:
                    if value.is_variable:
                        self[value][...] = initial_state(value)

    def __getitem__(self, value: Value) -> Array:
        if value.data is not None and not value.is_variable:
            return value.data
        if value not in self._arrays:
            self._arrays[value] = self._bytes_of(value).view(value.dtype.numpy).reshape(value.shape)
        return self._arrays[value]

    def resize(self, value: Value, shape: Shape) -> None:
        """Give a tensor the shape that it turns out to have as the model runs."""
        if self[value].shape == shape:
            return
        if value in self._offsets or value.data is not None or value.is_variable:
            if math.prod(shape) == value.type.elements:
                return
            raise InputError(
                f"on this input the tensor {value.name!r} has the shape {list(shape)}, "
                f"but the model has a place for {list(value.shape)}"
            )
        require_runnable([Value(value.name, TensorType(shape, value.dtype))])
        self._arrays[value] = np.zeros(shape, value.dtype.numpy)

    def release(self, value: Value) -> None:
        if not value.is_variable:
            self._arrays.pop(value, None)

    def _bytes_of(self, value: Value) -> Array:
        size = value.type.size_bytes
        if value in self._offsets:
            return self._arena[self._offsets[value] :][:size]
        if value.producer is None:
            return self._noise.integers(256, size=size, dtype=np.uint8)
        return np.zeros(size, np.uint8)


def initial_state(value: Value) -> int:
    """What TFLite Micro fills a variable with at start-up."""
    return value.zero_point if value.dtype is DType.INT8 else 0


def require_runnable(values: Iterable[Value]) -> None:
    """Kernels work in 64 bits, and so need many times the memory of their tensors."""
    for value in values:
        if value.type.elements > limits.RUN_ELEMENTS:
            raise InputError(
                f"tensor {value.name!r} has {value.type.elements:,} elements, "
                f"and the host runs at most {limits.RUN_ELEMENTS:,}"
            )
