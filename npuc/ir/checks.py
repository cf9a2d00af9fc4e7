"""Checks one operator or value against the operator table. All raise MalformedError."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from npuc import limits
from npuc.ir.graph import Op, Value
from npuc.ir.operators import Operand, operator, roles
from npuc.ir.printer import format_type
from npuc.ir.shapes import MalformedError, Shapes, require
from npuc.ir.types import DType, Shape, TensorType

_FLOATS = frozenset({DType.BFLOAT16, DType.FLOAT16, DType.FLOAT32, DType.FLOAT64})
_NARROW = frozenset({DType.INT4, DType.INT8, DType.UINT8, DType.INT16})
_INDICES = frozenset({DType.INT32, DType.INT64})
_NOT_NUMBERS = frozenset({DType.BOOL, DType.STRING, DType.RESOURCE, DType.VARIANT})


class LimitError(MalformedError):
    """A size is past one of npuc's limits, which the message names."""


class OperandTypeError(MalformedError):
    """An operator has element types for which npuc has no definition of it."""


def _has_one_scale(type: TensorType) -> bool:
    return type.quantization is not None and not type.quantization.per_channel


def _is_real(type: TensorType) -> bool:
    return _has_one_scale(type) if type.dtype in _NARROW else type.dtype not in _NOT_NUMBERS


def _is_weights(type: TensorType) -> bool:
    return type.dtype in _FLOATS or (type.dtype in _NARROW and type.quantization is not None)


_REAL = (_is_real, "numbers, with one scale if they have 16 bits or fewer")

# The operand types of the operator table.
_TYPES: dict[str, tuple[Callable[[TensorType], bool], str]] = {
    "Q": _REAL,
    "real": _REAL,
    "scaled": (lambda type: type.quantization is not None, "quantized integers"),
    "weights": (_is_weights, "floats or quantized integers"),
    "taps": (lambda type: type.dtype is DType.INT8, "int8"),
    "bias": (lambda type: type.dtype in _FLOATS | _INDICES, "floats, int32 or int64"),
    "float": (lambda type: type.dtype in _FLOATS, "floats"),
    "index": (lambda type: type.dtype in _INDICES, "int32 or int64"),
    "integer": (lambda type: type.dtype in _INDICES | _NARROW, "integers"),
    "bool": (lambda type: type.dtype is DType.BOOL, "bool"),
    "resource": (lambda type: type.dtype is DType.RESOURCE, "a resource"),
}

# Kinds whose kernels fill the output in order, whatever its shape; converters are loose with those.
_LOOSE = frozenset({"FULLY_CONNECTED", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"})


def check_operands(op: Op) -> None:
    """Check how many inputs and outputs `op` has, and their element types."""
    row = operator(op.kind)
    operands = _present("input", row.inputs, op.inputs)
    operands += _present("output", row.outputs, op.outputs)
    for role, value in operands:
        if role.type in _TYPES and not _TYPES[role.type][0](value.type):
            raise OperandTypeError(
                f"needs {_TYPES[role.type][1]} in {value.name!r}, not {format_type(value.type)}"
            )
    alike = dict.fromkeys(value.dtype for role, value in operands if role.type in ("T", "Q"))
    if len(alike) > 1:
        raise OperandTypeError(f"mixes {' and '.join(map(str, alike))}")
    # Only a filter may be quantized where the rest is float.
    sums = {v.dtype in _FLOATS for role, v in operands if role.type in ("Q", "bias")}
    if len(sums) > 1:
        raise OperandTypeError("has a bias that does not suit the type of its input")


def has_plain_integers(op: Op) -> bool:
    """Whether `op` computes on narrow integers with no scale at all, where npuc needs one.

    The interpreters run some kinds so, each in its own way.
    """
    row = operator(op.kind)
    pairs = (*zip(row.inputs, op.inputs, strict=False), *zip(row.outputs, op.outputs, strict=False))
    reals = [value.type for role, value in pairs if value and role.type in ("Q", "real", "weights")]
    return bool(reals) and all(t.dtype in _NARROW and t.quantization is None for t in reals)


def _present(
    side: str, specs: tuple[Operand, ...], values: Sequence[Value | None]
) -> list[tuple[Operand, Value]]:
    found = roles(specs, len(values))
    if len(found) < len(values):
        raise MalformedError(f"has {len(values)} {side}s, but takes at most {len(specs)}")
    pairs = list(zip(found, values, strict=True))
    absent = [role for role, value in pairs if value is None]
    for role in absent + [role for role in specs[len(values) :] if not role.repeats]:
        require(role.optional, f"lacks its {side} {role.name!r}")
    return [(role, value) for role, value in pairs if value is not None]


def infer_shapes(op: Op) -> Shapes:
    """The shapes that the inputs give the outputs; None if they do not tell."""
    shapes = operator(op.kind).shapes(op)
    for shape, value in zip(shapes or (), op.outputs, strict=False):
        if shape != value.shape:
            check_size(shape, value.dtype)
    return shapes


def check_size(shape: Shape, dtype: DType) -> None:
    if min(shape, default=0) < 0:
        raise MalformedError(f"has the shape {list(shape)}")
    if len(shape) > limits.RANK:
        raise LimitError(f"has {len(shape)} dimensions, over the limit of {limits.RANK}")
    # An empty axis must not excuse the others: loops run over them all the same.
    if math.prod(filter(None, shape)) * dtype.size_bytes > limits.TENSOR_BYTES:
        raise LimitError(
            f"is {dtype}{list(shape)}, over the limit of {limits.TENSOR_BYTES:,} bytes"
        )


def fit_output(op: Op, value: Value, shape: Shape) -> Shape:
    """The shape that an output takes, given the one inferred: only open axes may differ."""
    declared, open_axes = value.shape, value.type.open_axes
    if len(declared) == len(shape):
        if all(n == shape[axis] or axis in open_axes for axis, n in enumerate(declared)):
            return shape
    elif value.type.elements == math.prod(shape):
        keeps_rows = op.kind != "FULLY_CONNECTED" or declared[-1:] == shape[-1:]
        if (op.kind in _LOOSE and keeps_rows) or {declared, shape} == {(), (1,)}:
            return declared
    raise MalformedError(f"gives {list(shape)}, but its output is declared as {list(declared)}")


def computed_shape(op: Op, value: Value, shape: Shape) -> Shape:
    """As `fit_output`, but a declared shape that contradicts the inferred one gives way to it."""
    try:
        return fit_output(op, value, shape)
    except MalformedError:
        return shape


def check_quantization(type: TensorType) -> None:
    quantization = type.quantization
    if quantization is None:
        return
    scales, zero_points, axis = quantization.scales, quantization.zero_points, quantization.axis
    count = len(scales)
    require(count == len(zero_points), f"has {count} scales and {len(zero_points)} zero points")
    if quantization.per_channel:
        fits = 0 <= axis < len(type.shape) and type.shape[axis] == count
        require(fits, f"has {count} scales along axis {axis} of {list(type.shape)}")
    # A sum is not finite if any term is not. Converters give a channel of zeros the scale 0.
    if not (math.isfinite(sum(scales)) and min(scales) >= 0):
        raise MalformedError(f"has the scale {next(s for s in scales if not 0 <= s < math.inf)}")
    low, high = type.dtype.limits
    for zero_point in (min(zero_points), max(zero_points)):
        if not low <= zero_point <= high:
            raise LimitError(
                f"is {type.dtype} with the zero point {zero_point}, "
                f"outside the limits of {low} and {high}"
            )
