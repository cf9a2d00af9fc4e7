"""LSTM and SVDF, which update their state tensors in place."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import SVDFOptions, UnidirectionalSequenceLSTMOptions
from npuc_reference_cpu import fixed
from npuc_reference_cpu.checks import is_float, require, require_scales, require_shape, require_type
from npuc_reference_cpu.kernels.activations import (
    float_logistic,
    float_tanh,
    int16_logistic,
    int16_tanh,
)
from npuc_reference_cpu.kernels.common import (
    Kernels,
    centred,
    ordered_sum,
    unquantized_result,
)
from npuc_reference_cpu.kernels.products import float_matmul, hybrid_matmul, integer_matmul
from npuc_reference_cpu.parameters import recurrent as parameters
from npuc_reference_cpu.parameters.hybrid import hybrid, is_hybrid
from npuc_reference_cpu.parameters.recurrent import (
    BIASES,
    CELL,
    GATE_STEP,
    HIDDEN,
    INPUT_WEIGHTS,
    RECURRENT_WEIGHTS,
)
from npuc_reference_cpu.parameters.scaling import Scale

# From one time step's input, the hidden state and the cell state, to the next two states.
_Step = Callable[[Array, Array, Array], tuple[Array, Array]]


def lstm(op: Op, *operands: Array) -> Array:
    time_major = op.attrs_as(UnidirectionalSequenceLSTMOptions).time_major
    step = (_float_step if parameters.is_float_lstm(op) else _integer_step)(op, operands)
    sequence = operands[0] if time_major else operands[0].swapaxes(0, 1)
    hidden, cell = (operands[at].reshape(sequence.shape[1], -1) for at in (HIDDEN, CELL))
    require_shape(op, (len(sequence), *hidden.shape))
    result = np.empty((len(sequence), *hidden.shape), hidden.dtype)
    for time, x in enumerate(sequence):
        hidden[...], cell[...] = step(x, hidden, cell)
        result[time] = hidden
    return result if time_major else result.swapaxes(0, 1)


def _float_step(op: Op, operands: Sequence[Array]) -> _Step:
    cell_clip = op.attrs_as(UnidirectionalSequenceLSTMOptions).cell_clip

    def gates(positions: range) -> Callable[[Array], Array]:
        weights = np.concatenate([operands[at] for at in positions]).T
        if not is_hybrid(op.input(0), op.input(1)):
            return lambda x: float_matmul(x, weights)
        scaling = parameters.hybrid_gates(op, positions)
        return lambda x: hybrid_matmul(x, weights, scaling)

    from_input, from_state = gates(INPUT_WEIGHTS), gates(RECURRENT_WEIGHTS)
    bias = np.concatenate([operands[at] for at in BIASES])

    def step(x: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        sums = from_input(x) + bias + from_state(hidden)
        admit, keep, candidate, show = np.split(sums, 4, axis=1)
        cell = float_logistic(keep) * cell + float_logistic(admit) * float_tanh(candidate)
        if cell_clip > 0:
            cell = np.clip(cell, -cell_clip, cell_clip)
        return float_tanh(cell) * float_logistic(show), cell

    return step


def _int16(x: Array) -> Array:
    return np.clip(x, -32768, 32767)


def _integer_step(op: Op, operands: Sequence[Array]) -> _Step:
    scales = parameters.lstm(op)
    source, state = op.input(0), op.input(HIDDEN)
    multiply = fixed.multiply_wide if source.dtype is DType.INT16 else fixed.multiply

    def gates(positions: range, gains: Sequence[Scale], bias: Array | int) -> Callable[..., Array]:
        weights = np.stack([centred(op.input(at), operands[at]).T for at in positions])
        multipliers, shifts = np.array(gains).T[:, :, None, None]
        # Each product saturates before the two are added. LiteRT saturates only their sum.
        return lambda x: _int16(multiply(integer_matmul(x, weights) + bias, multipliers, shifts))

    biases = np.stack([operands[at] for at in BIASES])[:, None]
    from_input = gates(INPUT_WEIGHTS, scales.inputs, biases)
    from_state = gates(RECURRENT_WEIGHTS, scales.recurrents, 0)

    def step(x: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        sums = _int16(from_input(centred(source, x)) + from_state(centred(state, hidden)))
        admit, keep, show = int16_logistic(sums[[0, 1, 3]], GATE_STEP)
        admitted = fixed.multiply(admit * int16_tanh(sums[2], GATE_STEP), *scales.admitted)
        cell = _int16(_int16(fixed.multiply(keep * cell, *scales.kept)) + _int16(admitted))
        if scales.clip is not None:
            cell = np.clip(cell, -scales.clip, scales.clip)
        shown = fixed.multiply(int16_tanh(cell, scales.cell_step) * show, *scales.hidden)
        return np.clip(shown + state.zero_point, *state.dtype.limits), cell

    return step


def svdf(op: Op, x: Array, features: Array, time: Array, bias: Array | None, state: Array) -> Array:
    require(op, op.input(4).is_variable, "state that is not variable")
    memory = state.reshape(len(x), *time.shape)
    memory[..., :-1] = memory[..., 1:]
    units = op.output.shape[-1]
    start = np.zeros(units, np.int8) if bias is None else bias
    if is_hybrid(op.input(0), op.input(1)):
        require_type(op, {DType.FLOAT32}, *op.operands[3:])
        memory[..., -1] = hybrid_matmul(x, features.T, hybrid(op, len(features)))
        time = parameters.float_time_weights(op, time)
    elif is_float(op, op.input(0), op.input(1), op.output, quantized={DType.INT8}):
        require_type(op, {DType.FLOAT32}, *op.operands)
        memory[..., -1] = float_matmul(x, features.T)
    else:
        return _integer_svdf(op, x, features, time, start, memory)
    filtered = ordered_sum(memory * time).reshape(len(x), units, op.attrs_as(SVDFOptions).rank)
    total = ordered_sum(np.insert(filtered, 0, start, axis=2))
    if op.activation == "TANH":
        return float_tanh(total)
    return unquantized_result(op, total)


def _integer_svdf(
    op: Op, x: Array, features: Array, time: Array, bias: Array, memory: Array
) -> Array:
    """As in TFLite Micro, the fused activation is not applied."""
    state = op.input(4)
    require_type(op, {DType.INT8, DType.INT16}, op.input(2), state)
    require_scales(op, op.input(2), state)
    to_state, to_output = parameters.svdf_scales(op)
    latest = fixed.multiply(integer_matmul(centred(op.input(0), x), features.T), *to_state)
    memory[..., -1] = np.clip(latest, *state.dtype.limits) + state.zero_point
    sums = (centred(state, memory) * time).reshape(len(x), len(bias), -1).sum(axis=2) + bias
    stored = fixed.multiply(sums, *to_output) + op.output.zero_point
    return np.asarray(np.clip(stored, -128, 127), np.int8)


KERNELS: Kernels = {"SVDF": svdf, "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm}
