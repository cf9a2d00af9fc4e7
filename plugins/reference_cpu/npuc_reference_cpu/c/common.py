"""What the bindings share: the C forms of types, ranges, windows and strided walks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from npuc.c import Argument, Code, NoKernelError
from npuc.errors import InputError
from npuc.ir import Array, DType, Op, Shape, Value, tosa
from npuc.runtime import evaluate
from npuc_reference_cpu.parameters.scaling import output_range
from npuc_reference_cpu.parameters.windows import Axis

Bindings: TypeAlias = Mapping[str, Callable[[Op, Code], None]]

_KERNELS = Path(__file__).with_name("kernels")
_TYPES = {
    DType.BOOL: "NPUC_UINT8",
    DType.FLOAT32: "NPUC_FLOAT32",
    DType.INT4: "NPUC_INT8",
    DType.INT8: "NPUC_INT8",
    DType.INT16: "NPUC_INT16",
    DType.INT32: "NPUC_INT32",
    DType.INT64: "NPUC_INT64",
    DType.UINT8: "NPUC_UINT8",
    DType.UINT16: "NPUC_UINT16",
    DType.UINT32: "NPUC_UINT32",
}


def use(code: Code, kernel: str) -> None:
    code.include(_KERNELS / f"{kernel}.h")


def require(condition: object, what: str) -> None:
    """`what` completes "there is no C kernel for ..."."""
    if not condition:
        raise NoKernelError(what)


def check(op: Op) -> None:
    """C checks nothing as it runs, so the numpy kernel must first accept the shapes and types."""
    divides = op.kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD", tosa.kind("DIV"))

    def stand_in(value: Value) -> Array:
        if value.data is not None and not value.is_variable:
            return value.data
        return np.full(value.shape, divides and not value.zero_point, value.dtype.numpy)

    try:
        evaluate(op, [stand_in(value) if value else None for value in op.inputs])
    except InputError as error:
        raise NoKernelError(f"it, since {error}") from error


def results(op: Op, inputs: Array) -> Array:
    """What the numpy kernel of an elementwise operator makes of these values."""
    source, result = (
        Value(value.name, replace(value.type, shape=inputs.shape))
        for value in (op.input(0), op.output)
    )
    return evaluate(replace(op, inputs=(source,), outputs=(result,)), [inputs])[0]


def c_type(value: Value) -> str:
    require(value.dtype in _TYPES, f"tensors of type {value.dtype}")
    return _TYPES[value.dtype]


def is_float(value: Value) -> bool:
    return value.dtype is DType.FLOAT32


def constant(value: Value, what: str) -> Array:
    """`what` is a plural, such as "weights"."""
    if value.data is None or value.is_variable:
        raise NoKernelError(f"{what} that are not constant")
    return value.data


def biases(bias: Value | None, channels: int, dtype: DTypeLike) -> Array:
    stored = 0 if bias is None else constant(bias, "biases").ravel()
    return np.broadcast_to(stored, channels).astype(dtype)


def result_range(op: Op) -> tuple[int, int, int]:
    """An `npuc_range` for a quantized result, with its fused activation."""
    return op.output.zero_point, *output_range(op)


def factor(value: Value, zero_point: int, step: int = 1) -> Argument:
    """An `npuc_factor`."""
    return c_type(value), zero_point, step


def window(batches: int, depth: int, rows: Axis, columns: Axis) -> Argument:
    """An `npuc_window`. An axis has the fields of an `npuc_slide`, in their order."""
    return batches, depth, rows, columns


def strides(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def broadcast_strides(shape: Shape, result: Shape) -> list[int]:
    steps = [step if size > 1 else 0 for size, step in zip(shape, strides(shape), strict=True)]
    return [0] * (len(result) - len(shape)) + steps


def merged(axes: Iterable[Sequence[int]]) -> list[tuple[int, int, int]]:
    """As few axes as walk the same way, turned to have the innermost first."""
    kept: list[tuple[int, int, int]] = []
    for length, a, b in reversed(list(axes)):
        if kept and (a, b) == (kept[-1][0] * kept[-1][1], kept[-1][0] * kept[-1][2]):
            kept[-1] = (kept[-1][0] * length, *kept[-1][1:])
        elif length != 1:
            kept.append((length, a, b))
    return kept


def walk(axes: Iterable[Sequence[int]]) -> Argument:
    """An `npuc_walk` over axes of (length, step in A, step in B), outermost first."""
    inner, *outer = merged(axes) or [(1, 0, 0)]
    rows = math.prod(axis[0] for axis in outer)
    return rows, *inner, np.array(outer, np.int32) if outer else None


def broadcast_walk(a: Shape, b: Shape, result: Shape = ()) -> Argument:
    shape = np.broadcast_shapes(a, b, result)
    return walk(zip(shape, broadcast_strides(a, shape), broadcast_strides(b, shape), strict=True))
