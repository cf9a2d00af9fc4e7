"""UNIDIRECTIONAL_SEQUENCE_LSTM, whose state stays in its variable tensors."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from npuc.ir import DType, Op, attrs
from npuc_ethosu.ir.program import Activation, Operation, Scale
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops.activations import builtin_activation, power_of_two_scale
from npuc_ethosu.lower.ops.matmul import matrix_filter
from npuc_ethosu.lower.patterns import weights as parameters
from npuc_ethosu.lower.patterns.rows import multiply_rows
from npuc_ethosu.lower.patterns.windows import WINDOW_SIZE, Filter
from npuc_ethosu.lower.rules import Lowering, Rule, require_one_type
from npuc_ethosu.lower.scaling import scale_of
from npuc_ethosu.lower.strided import Strided

# An LSTM's inputs. The gates are taken in the order input, forget, output, cell, so that the three
# sigmoids are one operation.
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = (1, 2, 4, 3), (5, 6, 8, 7), (12, 13, 15, 14)
_HIDDEN, _CELL = 18, 19
_STEPS_FOR_SIZE = 2
_GATE_POWER = -12  # the scale of a gate's sum is 2 to this

PLAIN_LSTM = Rule(
    "plain-lstm",
    "the LSTM",
    "one with four gates and tanh, and no peepholes, projection or layer normalization",
    "use Keras's default LSTM layer",
)
STATE = Rule(
    "state",
    "the state",
    "in variable tensors of its own with one scale: int8, or int16 with a zero point of 0",
    "quantize the model with TFLite's converter",
)


class _Lstm(NamedTuple):
    op: Op
    recurrent: Filter
    units: int


def require_state(op: Op, index: int, *dtypes: DType) -> None:
    value = op.input(index)
    STATE.require(value.is_variable, "not variable")
    symmetric = value.dtype is DType.INT8 or value.zero_point == 0
    found = f"{value.dtype} with scale {value.scale:.3g} and zero point {value.zero_point}"
    STATE.require(value.dtype in dtypes and value.scale > 0 and symmetric, found)


def _gates(
    op: Op, b: Builder, source: int, matrices: tuple[int, ...], biases: tuple[int, ...]
) -> Filter:
    """All four gates' products as one."""
    gates = [
        matrix_filter(
            b.limits,
            op.input(source),
            op.input(matrix),
            op.inputs[bias] if bias else None,
            2.0**_GATE_POWER,
        )
        for matrix, bias in zip(matrices, biases, strict=True)
    ]
    return gates[0]._replace(weights=parameters.stacked([g.weights for g in gates if g.weights]))


def _lstm(op: Op, b: Builder) -> None:
    present = {index for index, value in enumerate(op.inputs) if value}
    plain = present == {0, *_INPUT_WEIGHTS, *_RECURRENT_WEIGHTS, *_BIASES, _HIDDEN, _CELL}
    PLAIN_LSTM.require(plain, f"one with the inputs {sorted(present)}")
    PLAIN_LSTM.require(op.activation == "TANH", f"one with {op.activation}")
    require_one_type(op.input(0), op.output)
    require_state(op, _HIDDEN, op.output.dtype)
    require_state(op, _CELL, DType.INT16)
    source, target = b.place(op.input(0)), b.write(op.output)
    units = target.shape[2]
    lstm = _Lstm(op, _gates(op, b, _HIDDEN, _RECURRENT_WEIGHTS, (0, 0, 0, 0)), units)

    time = 0 if op.attrs_as(attrs.UnidirectionalSequenceLSTMOptions).time_major else 1
    states = [b.place(op.input(at)) for at in (_HIDDEN, _CELL)]
    hidden, cell = states = [state.reshaped(source.shape[1 - time], units) for state in states]
    shares = _input_shares(b, _gates(op, b, 0, _INPUT_WEIGHTS, _BIASES), source, time, 4 * units)
    for step, share in enumerate(shares):
        output = target.pick(time, step).centered(hidden.zero_point)
        hidden, cell = output, _lstm_step(b, lstm, share, hidden, cell, output)
    b.copy(hidden, states[0])
    b.copy(cell, states[1])


def _input_shares(
    b: Builder, gates: Filter, source: Strided, time: int, depth: int
) -> Iterator[Strided]:
    """What each step's input adds to the gates. Several steps at once read the weights once."""
    steps = source.shape[time]
    together = _STEPS_FOR_SIZE if b.for_size else steps
    for first in range(0, steps, together):
        inputs = source.cut(time, first, min(together, steps - first))
        shares = b.temporary((*inputs.shape[:2], depth), DType.INT16)
        multiply_rows(b, gates, inputs, shares)
        yield from (shares.pick(time, step) for step in range(inputs.shape[time]))


def _product_scale(real: float) -> Scale:
    return scale_of(real, 2**30)


def _lstm_step(
    b: Builder, lstm: _Lstm, share: Strided, hidden: Strided, cell: Strided, output: Strided
) -> Strided:
    """Writes the next hidden state to `output`, and returns the next cell state."""
    op, units = lstm.op, lstm.units
    cell_scale = op.input(_CELL).scale

    def fresh(gates: int = 1) -> Strided:
        return b.temporary((cell.shape[0], gates * units), DType.INT16)

    products = fresh(4)
    multiply_rows(b, lstm.recurrent, hidden, products)
    sums = b.binary(Operation.ADD, share, products, fresh(4))
    gate_scale = power_of_two_scale(_GATE_POWER)
    gates = builtin_activation(b, "sigmoid", sums.cut(1, 0, 3 * units), fresh(3), gate_scale)
    candidate = builtin_activation(b, "tanh", sums.cut(1, 3 * units, units), fresh(), gate_scale)
    admit, keep, show = (gates.cut(1, index * units, units) for index in range(3))

    kept = b.binary(Operation.MUL, keep, cell, fresh(), _product_scale(2.0**-15))
    admitted = b.binary(
        Operation.MUL, admit, candidate, fresh(), _product_scale(2.0**-30 / cell_scale)
    )
    clamp = None
    if (cell_clip := op.attrs_as(attrs.UnidirectionalSequenceLSTMOptions).cell_clip) > 0:
        limit = int(min(cell_clip / cell_scale, 32767))
        clamp = Activation(-limit, limit)
    cell = b.binary(Operation.ADD, kept, admitted, fresh(), clamp=clamp)
    shown = builtin_activation(
        b, "tanh", cell, fresh(), power_of_two_scale(round(math.log2(cell_scale)))
    )
    b.binary(Operation.MUL, shown, show, output, _product_scale(2.0**-30 / op.input(_HIDDEN).scale))
    return cell


LOWERINGS = (
    Lowering(
        ("UNIDIRECTIONAL_SEQUENCE_LSTM",),
        _lstm,
        "Unrolled: one product with all the inputs, then nine operations for each time step.",
        (PLAIN_LSTM, STATE, *parameters.RULES, WINDOW_SIZE),
        (DType.INT8, DType.INT16),
        stateful=True,
    ),
)
