"""Every operator that the backend can lower, and the rules that hold for all of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

from npuc.ir import DType, Op, Value
from npuc.ir.tosa import PREFIX as TOSA_PREFIX
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import (
    activations,
    argmax,
    casts,
    concatenation,
    convolution,
    divide,
    elementwise,
    float_islands,
    index_arithmetic,
    indexing,
    leaky_relu,
    logic,
    lstm,
    matmul,
    movement,
    padding,
    pooling,
    reduction,
    resize,
    select,
    softmax,
    state,
    svdf,
    words,
)
from npuc_ethosu.lower.patterns.gather import SCATTERED
from npuc_ethosu.lower.patterns.zero_points import INT16_INPUT
from npuc_ethosu.lower.rules import (
    CONFIRMED,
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
    *(convolution, matmul, pooling, elementwise, activations, leaky_relu, softmax, reduction),
    *(argmax, index_arithmetic, lstm, svdf, resize, padding, concatenation, movement),
    *(divide, select, logic, casts, words, indexing, state),
)
_LOWERINGS = tuple(lowering for family in _FAMILIES for lowering in family.LOWERINGS)
_FLOATS = (DType.FLOAT16, DType.BFLOAT16, DType.FLOAT32, DType.FLOAT64)
_RESOURCE_KINDS = ("ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE")

OPERATOR = Rule(
    "operator",
    "the operator",
    "one that the NPU can compute exactly",
    "build it from supported operators, or move it to the start or the end of the model",
)
CUSTOM = Rule(
    "custom-operator",
    "the operator",
    "a builtin one, since only the firmware has the code of a custom operator",
    "none is needed at the start or the end of a model; elsewhere, build it from builtin operators",
)
CONTROL_FLOW = Rule(
    "control-flow",
    "the order of the operators",
    "fixed, since the NPU cannot branch; the bodies are compiled all the same",
    "unroll the loop, or choose the branch, when converting the model",
)
RESOURCE = Rule(
    "resource-variable",
    "the state",
    "in the arena for the NPU to reach it; these operators only copy it there and back",
    "none is needed; to remove them, make the state an input and an output of the model",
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
    "quantize this operator to one of those types",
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
    *(OPERATOR, CUSTOM, CONTROL_FLOW, RESOURCE, FLOAT, divide.EXACT_QUOTIENT, TYPE),
    *(MATCHING_TYPES, STATIC_SHAPE, NOT_EMPTY, SHAPES, CONSTANT, QUANTIZATION, SCALE_RANGE),
    *(STATELESS, KERNEL_COUNT, SCATTERED, CONFIRMED, INT16_INPUT),
)


def lower_operator(op: Op, b: Builder) -> None:
    """Adds the operator's kernels, or raises `UnsupportedError`."""
    b.begin(op.outputs[0].name if op.outputs else op.kind, op.sources)
    values = (*op.operands, *op.outputs)
    lowerings = _available(op, b)
    floats = [value.dtype for value in values if value.dtype in _FLOATS]
    if not lowerings:
        CUSTOM.require(not op.kind.startswith("CUSTOM:"), op.kind.removeprefix("CUSTOM:"))
        CONTROL_FLOW.require(op.kind not in ("IF", "WHILE"), f"decided by {op.kind}")
        RESOURCE.require(op.kind not in _RESOURCE_KINDS, "in the interpreter's resource variables")
        OPERATOR.require(floats, op.kind)
    stateful = any(each.stateful for each in lowerings)
    for value in values:
        STATIC_SHAPE.require(not value.type.open_axes, "dynamic")
        NOT_EMPTY.require(all(value.shape), list(value.shape))
        STATELESS.require(stateful or not value.is_variable, "a variable")
    if floats:
        FLOAT.require(float_islands.try_lower(op, b, _lower_integers), floats[0])
    else:
        _lower_integers(op, b)


def all_lowerings() -> tuple[Lowering, ...]:
    """With those for TOSA, which are imported only when they are needed."""
    from npuc_ethosu.lower.ops import tosa

    return (*_LOWERINGS, *tosa.LOWERINGS)


@cache
def _of_kind(kind: str) -> tuple[Lowering, ...]:
    among = all_lowerings() if kind.startswith(TOSA_PREFIX) else _LOWERINGS
    return tuple(each for each in among if kind in each.kinds)


def _available(op: Op, b: Builder) -> list[Lowering]:
    usable = (each for each in _of_kind(op.kind) if each.holds_with(b.limits))
    return sorted(usable, key=lambda each: not each.needs)


def _lower_integers(op: Op, b: Builder) -> None:
    lowering = _for_type(op, _available(op, b))
    for value in *op.outputs, *map(op.input, (lowering.operand, *lowering.other_operands)):
        if value.dtype in INTEGERS:
            _check_quantization(value, needs_scale=lowering.quantized)
    lowering.run(op, b)


def _for_type(op: Op, lowerings: Sequence[Lowering]) -> Lowering:
    dtype = op.input(lowerings[0].operand).dtype
    for lowering in lowerings:
        if dtype in lowering.types:
            return lowering
    *others, last = dict.fromkeys(str(each) for lowering in lowerings for each in lowering.types)
    choices = f"{', '.join(others)} or {last}" if others else last
    raise UnsupportedError(TYPE._replace(limit=f"{choices} for {op.kind}"), dtype)


def _check_quantization(value: Value, *, needs_scale: bool) -> None:
    quantization = value.type.quantization
    if quantization is None:
        QUANTIZATION.require(not needs_scale, "missing")
        return
    low, high = value.dtype.limits
    QUANTIZATION.require(not quantization.per_channel, "per channel")
    QUANTIZATION.require(low <= value.zero_point <= high, f"zero point {value.zero_point}")
    QUANTIZATION.require(not needs_scale or 0 < value.scale < math.inf, f"scale {value.scale}")
