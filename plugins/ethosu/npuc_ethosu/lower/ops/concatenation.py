"""CONCATENATION and PACK, as copies that simplification hands on to the producers."""

from __future__ import annotations

import numpy as np

from npuc.ir import Array, DType, Op, Value, attrs
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.patterns.tables import domain, table_activation
from npuc_ethosu.lower.rules import INTEGERS, SHAPES, Lowering, axis_of, require_one_type
from npuc_ethosu.lower.strided import Strided


def _concatenate(op: Op, b: Builder) -> None:
    require_one_type(*op.operands, op.output)
    target = b.write(op.output)
    packs = op.kind == "PACK"
    options = op.attrs_as(attrs.PackOptions) if packs else op.attrs_as(attrs.ConcatenationOptions)
    axis, start = axis_of(options.axis, len(target.shape)), 0
    copies: dict[int, Strided] = {}  # by where they start
    for value in op.operands:
        count = value.type.elements * target.shape[axis] // target.elements
        part = target.cut(axis, start, count)
        source = b.reshape(b.place(value), *part.shape).raw
        last = next(reversed(copies), None)
        if not packs and _is_rescaled(value, op.output):
            lookup = table_activation(_rescaled(value, op.output), DType.UINT8)
            b.unary(source, part.raw, clamp=lookup)
        elif (
            last is not None
            and last + copies[last].shape[axis] == start
            and (joined := _joined(copies[last], source, axis))
        ):
            copies[last] = joined
        else:
            copies[start] = source
        start += count
    SHAPES.require(start == target.shape[axis], list(target.shape))
    for first, source in copies.items():
        b.copy(source, target.cut(axis, first, source.shape[axis]))


def _joined(first: Strided, second: Strided, axis: int) -> Strided | None:
    """Parts of a split that lie side by side. Only a copy of a whole tensor can be handed on."""
    count = second.shape[axis]
    shape = (*first.shape[:axis], first.shape[axis] + count, *first.shape[axis + 1 :])
    both = first._replace(shape=shape)
    return both if both.cut(axis, first.shape[axis], count) == second else None


def _is_rescaled(value: Value, result: Value) -> bool:
    """Only TFLite's uint8 kernel looks at the scales."""
    differs = (value.scale, value.zero_point) != (result.scale, result.zero_point)
    return value.dtype is DType.UINT8 and differs and result.scale > 0


def _rescaled(value: Value, result: Value) -> Array:
    gain = np.float32(value.scale) * (np.float32(1) / np.float32(result.scale))
    reals = (domain(DType.UINT8) * gain + np.float32(-value.zero_point) * gain).astype(np.float64)
    entries: Array = np.trunc(reals + np.copysign(0.5, reals)) + result.zero_point
    return entries.clip(0, 255)


LOWERINGS = (
    Lowering(
        ("CONCATENATION", "PACK"),
        _concatenate,
        "Free where the inputs' producers can write into the result; otherwise a copy of each.",
        types=INTEGERS,
        quantized=False,
    ),
)
