"""Every operator that the backend can lower, and the rules that hold for all of them."""

from __future__ import annotations

import math
from types import MappingProxyType

from npuc.ir import DType, Op, Value
from npuc_ethosu.lower import (
    activations,
    concatenation,
    convolution,
    elementwise,
    islands,
    matmul,
    movement,
    padding,
    pooling,
    recurrent,
    reduction,
    resize,
    softmax,
)
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.rules import (
    CONSTANT,
    CONVERT_AGAIN,
    INTEGERS,
    KERNEL_COUNT,
    MATCHING_TYPES,
    SHAPES,
    Lowering,
    Rule,
    UnsupportedError,
)
from npuc_ethosu.lower.scaling import SCALE_RANGE

_FAMILIES = (
    *(convolution, matmul, pooling, elementwise, activations, softmax, reduction),
    *(recurrent, resize, padding, concatenation, movement),
)
LOWERINGS = tuple(lowering for family in _FAMILIES for lowering in family.LOWERINGS)
_BY_KIND = MappingProxyType({kind: each for each in LOWERINGS for kind in each.kinds})
_FLOATS = (DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64)

OPERATOR = Rule(
    "operator",
    "the operator",
    "one that the NPU can compute exactly",
    "build it from supported operators, or move it to the start or the end of the model",
)
FLOAT = Rule(
    "float",
    "the type",
    "an integer type, since the NPU has no floating point",
    "quantize the model fully to int8, inputs and outputs included",
)
TYPE = Rule(
    "type",
    "the type",
    "one of those listed for the operator",
    "quantize the model to int8",
)
STATIC_SHAPE = Rule(
    "dynamic-shape",
    "a shape",
    "known at compile time",
    "give the open dimensions with --input-shape, or convert the model with fixed shapes",
)
NOT_EMPTY = Rule("empty-tensor", "a shape", "free of zeros", "remove the empty tensor")
QUANTIZATION = Rule(
    "quantization",
    "the quantization of an activation",
    "one positive scale, and a zero point within its type",
    "quantize activations per tensor",
)
STATELESS = Rule(
    "variable", "an operand", "a plain tensor, but for the state of an LSTM or SVDF", CONVERT_AGAIN
)
GENERAL_RULES = (
    *(OPERATOR, FLOAT, TYPE, MATCHING_TYPES, STATIC_SHAPE, NOT_EMPTY, SHAPES, CONSTANT),
    *(QUANTIZATION, SCALE_RANGE, STATELESS, KERNEL_COUNT),
)


def lower_operator(op: Op, b: Builder) -> None:
    """Adds the operator's kernels, or raises `UnsupportedError`."""
    b.begin(op.outputs[0].name if op.outputs else op.kind, op.sources)
    values = (*op.operands, *op.outputs)
    lowering = _BY_KIND.get(op.kind)
    floats = [value.dtype for value in values if value.dtype in _FLOATS]
    if lowering is None and not floats:
        raise UnsupportedError(OPERATOR, op.kind)
    for value in values:
        STATIC_SHAPE.require(not value.type.open_axes, "dynamic")
        NOT_EMPTY.require(all(value.shape), list(value.shape))
        STATELESS.require(not value.is_variable or (lowering and lowering.stateful), "a variable")
    if floats or lowering is None:
        FLOAT.require(islands.try_lower(op, b), floats[0])
        return
    _check_types(op, lowering)
    lowering.run(op, b)


def _check_types(op: Op, lowering: Lowering) -> None:
    main = op.input(lowering.operand)
    TYPE.require(main.dtype in lowering.types, main.dtype)
    for value in main, *op.outputs, *(op.input(index) for index in lowering.other_operands):
        if value.dtype in INTEGERS:
            _check_quantization(value, needs_scale=lowering.quantized)


def _check_quantization(value: Value, *, needs_scale: bool) -> None:
    quantization = value.type.quantization
    if quantization is None:
        QUANTIZATION.require(not needs_scale, "missing")
        return
    low, high = value.dtype.limits
    QUANTIZATION.require(not quantization.per_channel, "per channel")
    QUANTIZATION.require(low <= value.zero_point <= high, f"zero point {value.zero_point}")
    QUANTIZATION.require(not needs_scale or 0 < value.scale < math.inf, f"scale {value.scale}")
