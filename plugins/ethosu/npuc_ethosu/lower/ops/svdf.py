"""SVDF, whose state stays in its variable tensor.

Only this operator reads that state, so it is kept as [batch, age, rank, unit], in which the filter
over time is a depthwise convolution. TFLite keeps it as [batch, unit, rank, age].
"""

from __future__ import annotations

from npuc.ir import Array, DType, Op
from npuc_ethosu.ir.program import Operation, Scale
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops.lstm import STATE, require_state
from npuc_ethosu.lower.patterns import weights as parameters
from npuc_ethosu.lower.patterns.rows import multiply_rows
from npuc_ethosu.lower.patterns.tables import domain, table_activation
from npuc_ethosu.lower.patterns.windows import WINDOW_SIZE, Filter, reduce_rows
from npuc_ethosu.lower.rules import SHAPES, Lowering, Rule, constant, require_one_type
from npuc_ethosu.lower.scaling import magnitude, scale_of
from npuc_ethosu.lower.strided import Strided

_MAX_WIDE_TERMS = 128

WIDE_MEMORY = Rule(
    "svdf-memory",
    "the memory times the rank",
    f"at most {_MAX_WIDE_TERMS} with int16 state",
    "use int8 state, or a shorter memory",
)


def _svdf(op: Op, b: Builder) -> None:
    """As in TFLite Micro, the fused activation is not applied."""
    time, bias, state = op.input(2), op.optional(3), op.input(4)
    require_one_type(op.input(0), op.output)
    require_one_type(time, state)
    require_state(op, 4, DType.INT8, DType.INT16)
    STATE.require(len(state.users) == 1 and state not in b.exposed, "read elsewhere")
    (batches, units), (filters, memory) = op.output.shape, time.shape
    SHAPES.require(filters % units == 0, list(time.shape))

    stored = b.place(state).reshaped(batches, memory, filters)
    stored.tensor.source = None
    history = b.temporary(stored.shape, state.dtype, state.zero_point)
    if memory > 1:
        b.copy(stored.cut(1, 1, memory - 1), history.cut(1, 0, memory - 1))
    multiply_rows(b, _features(op, b), b.place(op.input(0)), history.pick(1, memory - 1).raw)
    b.copy(history, stored)

    values = constant(time).reshape(units, -1, memory).swapaxes(1, 2).reshape(units, 1, -1, 1)
    history = history.reshaped(batches, values.shape[2], units)
    biases = parameters.biases(b.limits, bias, units, DType.INT32)
    largest = values.shape[2] * magnitude(state) * magnitude(time) + int(abs(biases).max())
    scale = scale_of(state.scale * time.scale / op.output.scale, largest)
    target = b.write(op.output)
    if state.dtype is DType.INT8:
        _weigh(b, history, target, values, scale, biases)
    else:
        b.rescale(_wide_sums(b, history, values, biases), target, scale)


def _features(op: Op, b: Builder) -> Filter:
    value, features, state = op.input(0), op.input(1), op.input(4)
    values = parameters.centered_weights(features, value, symmetric=True)
    filters, depth = values.shape
    values = values.reshape(op.output.shape[1], -1, depth).swapaxes(0, 1).reshape(-1, 1, 1, depth)
    reals = parameters.product_scales(value, features, 1).repeat(filters) / state.scale
    weights, _ = parameters.build_weights(b.limits, values, None, reals, wide=False)
    # TFLite Micro clamps first and adds the zero point afterwards, wrapping round.
    clamp = full_range(state.dtype)
    if state.zero_point:
        clamp = table_activation(domain(state.dtype).astype(int) + state.zero_point, state.dtype)
    return Filter(Operation.CONV, clamp, weights)


def _weigh(
    b: Builder, history: Strided, target: Strided, values: Array, scale: Scale, biases: Array | int
) -> Strided:
    weights = parameters.uniform_weights(values, scale, biases)
    reduce_rows(b, Filter(Operation.DEPTHWISE, weights=weights), history, target)
    return target


def _wide_sums(b: Builder, history: Strided, values: Array, biases: Array) -> Strided:
    """16-bit weights take a pass for each byte. The sums wrap round at 32 bits, as TFLite's do."""
    batches, count, units = history.shape
    WIDE_MEMORY.require(count <= _MAX_WIDE_TERMS, count)
    low, high, sums = (b.temporary((batches, units), DType.INT32) for _ in range(3))
    _weigh(b, history, low, values & 255, UNIT, biases & 255)
    _weigh(b, history, high, values >> 8, UNIT, biases >> 8)
    calculate = b.calculator(sums.shape)
    high = calculate(Operation.ADD, high, calculate(Operation.SUB, low, 128, 8))
    for part, first, length in (low, 0, 1), (high, 1, 3):
        b.copy(
            part.parts(DType.INT8).cut(2, 0, length), sums.parts(DType.INT8).cut(2, first, length)
        )
    return sums


LOWERINGS = (
    Lowering(
        ("SVDF",),
        _svdf,
        "Two convolutions and two copies; with int16 state, a few operations more.",
        (STATE, WIDE_MEMORY, *parameters.RULES, WINDOW_SIZE),
        (DType.INT8,),
        stateful=True,
    ),
)
