"""Element types, quantization and tensor types. All are frozen."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

# Types that numpy lacks are held as raw words; a resource is a 32-bit handle, as in TFLite Micro.
_STORED_AS = {
    "string": "uint8",
    "variant": "uint8",
    "resource": "int32",
    "int4": "int8",
    "bfloat16": "uint16",
}


class DType(Enum):
    """An element type. Members are named as in the TFLite schema."""

    BOOL = "bool"
    INT4 = "int4"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    BFLOAT16 = "bfloat16"
    FLOAT16 = "float16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"
    STRING = "string"
    RESOURCE = "resource"
    VARIANT = "variant"

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype(_STORED_AS.get(self.value, self.value))

    @cached_property
    def size_bytes(self) -> int:
        return self.numpy.itemsize

    @cached_property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer type."""
        info = np.iinfo(self.numpy)
        return int(info.min), int(info.max)

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), for the whole tensor or for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    @property
    def scale(self) -> float:
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        return self.zero_points[0]


@dataclass(frozen=True)
class TensorType:
    """`shape` is always concrete: an axis in `open_axes` holds the converter's placeholder."""

    shape: Shape
    dtype: DType
    quantization: Quantization | None = None
    open_axes: tuple[int, ...] = ()

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.elements * self.dtype.size_bytes

    def admits(self, shape: Sequence[int]) -> bool:
        """Whether binding the open axes can give this shape."""
        return len(shape) == len(self.shape) and all(
            size > 0 if axis in self.open_axes else size == self.shape[axis]
            for axis, size in enumerate(shape)
        )


@dataclass(frozen=True, slots=True)
class Device:
    """Where a value is computed and kept. None leaves that half unconstrained."""

    backend: str | None = None
    memory: str | None = None
