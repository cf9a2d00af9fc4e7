"""LSTM and SVDF, which update their state tensors in place."""

from __future__ import annotations

import math

import numpy as np

from npuc.c import Argument, Code
from npuc.ir import Array, DType, Op, Value
from npuc.ir.attrs import UnidirectionalSequenceLSTMOptions
from npuc_reference_cpu.c.common import Bindings, biases, constant, factor, is_float, require, use
from npuc_reference_cpu.parameters import recurrent as parameters
from npuc_reference_cpu.parameters import tables
from npuc_reference_cpu.parameters.recurrent import (
    BIASES,
    CELL,
    GATE_STEP,
    HIDDEN,
    INPUT_WEIGHTS,
    RECURRENT_WEIGHTS,
)
from npuc_reference_cpu.parameters.scaling import Scale, unquantized_range


def _product(values: Value, weights: Value, weight_zero_point: int = 0) -> Argument:
    """An `npuc_product` of the values with one row of the weights."""
    return weights.shape[1], factor(values, values.zero_point), factor(weights, weight_zero_point)


def sequence(op: Op) -> Argument:
    """An `npuc_sequence`."""
    time_major = op.attrs_as(UnidirectionalSequenceLSTMOptions).time_major
    outer, inner, units = *op.input(0).shape[:2], op.output.shape[-1]
    return (inner, outer, 1, inner, units) if time_major else (outer, inner, inner, 1, units)


def _integer_lstm(op: Op) -> dict[str, Argument]:
    scales, hidden = parameters.lstm(op), op.input(HIDDEN)

    def term(values: Value, position: int, scale: Scale) -> Argument:
        weights = op.input(position)
        return _product(values, weights, weights.zero_point), constant(weights, "weights"), scale

    gates = [
        (
            term(op.input(0), INPUT_WEIGHTS[gate], scales.inputs[gate]),
            term(hidden, RECURRENT_WEIGHTS[gate], scales.recurrents[gate]),
            constant(op.input(BIASES[gate]), "biases").astype(np.int64),
        )
        for gate in range(4)
    ]
    table = tables.sigmoid_table().astype(np.uint16)
    bounds = DType.INT16.limits if scales.clip is None else (-scales.clip, scales.clip)
    return {
        "gates": gates,
        "of_gate": (table, *GATE_STEP),
        "of_cell": (table, *scales.cell_step),
        "kept": scales.kept,
        "admitted": scales.admitted,
        "shown": scales.hidden,
        "cell": (0, *bounds),
        "hidden": (hidden.zero_point, *hidden.dtype.limits),
    }


def joined(op: Op, positions: range) -> Array:
    return np.concatenate([constant(op.input(at), "weights") for at in positions])


def float_clip(op: Op) -> float:
    cell_clip = op.attrs_as(UnidirectionalSequenceLSTMOptions).cell_clip
    return cell_clip if cell_clip > 0 else math.inf


def _float_lstm(op: Op) -> dict[str, Argument]:
    return {
        "input": _product(op.input(0), op.input(INPUT_WEIGHTS[0])),
        "recurrent": _product(op.input(HIDDEN), op.input(RECURRENT_WEIGHTS[0])),
        "input_weights": joined(op, INPUT_WEIGHTS),
        "recurrent_weights": joined(op, RECURRENT_WEIGHTS),
        "biases": joined(op, BIASES),
        "clip": float_clip(op),
    }


def lstm(op: Op, code: Code) -> None:
    kernel, fields = ("lstm_float", _float_lstm) if is_float(op.output) else ("lstm", _integer_lstm)
    use(code, kernel)
    record = code.record(f"npuc_{kernel}_params", sequence=sequence(op), **fields(op))
    code.call(f"npuc_{kernel}", record, op.input(0), op.input(HIDDEN), op.input(CELL), op.output)


def svdf(op: Op, code: Code) -> None:
    source, features, time, state = map(op.input, (0, 1, 2, 4))
    units = op.output.shape[-1]
    fields: dict[str, Argument]
    if is_float(source):
        require(op.activation != "TANH", "a fused TANH")
        fields = dict(zip(("low", "high"), unquantized_range(op), strict=True))
    else:
        fields = dict(zip(("to_state", "to_output"), parameters.svdf_scales(op), strict=True))
        for name, value in (("state", state), ("range", op.output)):
            fields[name] = value.zero_point, *value.dtype.limits
    use(code, "svdf")
    record = code.record(
        "npuc_svdf_params",
        batches=source.shape[0],
        units=units,
        rank=features.shape[0] // units,
        feature=_product(source, features),
        time=_product(state, time),
        feature_weights=constant(features, "weights"),
        time_weights=constant(time, "weights"),
        biases=biases(op.optional(3), units, np.float32 if is_float(source) else np.int32),
        **fields,
    )
    function = "npuc_svdf_float" if is_float(source) else "npuc_svdf"
    code.call(function, record, source, state, op.output)


BINDINGS: Bindings = {"SVDF": svdf, "UNIDIRECTIONAL_SEQUENCE_LSTM": lstm}
