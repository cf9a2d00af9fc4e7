"""The operands and multipliers of LSTM and SVDF."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from npuc.ir import Array, DType, Op
from npuc.ir.attrs import UnidirectionalSequenceLSTMOptions
from npuc_reference_cpu.checks import is_float, require, require_scales, require_type
from npuc_reference_cpu.parameters.activations import SigmoidStep, power_of_two_step
from npuc_reference_cpu.parameters.hybrid import Hybrid, signed, weight_scales
from npuc_reference_cpu.parameters.scaling import Scale, fixed, product_scale

# Positions among an LSTM's inputs. Each gate's are in the order input, forget, cell, output.
INPUT_WEIGHTS, RECURRENT_WEIGHTS, BIASES = range(1, 5), range(5, 9), range(12, 16)
HIDDEN, CELL = 18, 19

_GATE_POWER = -12
GATE_STEP = power_of_two_step(_GATE_POWER)


def is_float_lstm(op: Op) -> bool:
    """Refuses what TFLite Micro has no kernel for."""
    weights = [*INPUT_WEIGHTS, *RECURRENT_WEIGHTS]
    present = [position for position, value in enumerate(op.inputs) if value is not None]
    plain = present == [0, *weights, *BIASES, HIDDEN, CELL]
    require(op, plain, "peepholes, a projection, layer normalization or a missing gate")
    require(op, op.activation == "TANH", "an activation other than TANH")
    hidden, cell = op.input(HIDDEN), op.input(CELL)
    require(op, hidden.is_variable and cell.is_variable, "state that is not variable")
    matrices = [op.input(position) for position in weights]
    if is_float(op, op.input(0), hidden, op.output, quantized={DType.INT8, DType.INT16}):
        require_type(op, {DType.FLOAT32}, cell, *map(op.input, BIASES))
        require_type(op, {DType.FLOAT32, DType.INT8, DType.UINT8}, *matrices)
        return True
    require_type(op, {DType.INT8}, *matrices)
    require_type(op, {DType.INT16}, cell)
    require_type(op, {DType.INT32, DType.INT64}, *map(op.input, BIASES))
    require_scales(op, cell, *matrices)
    return False


def hybrid_gates(op: Op, positions: range) -> Hybrid:
    """For the weights of all four gates, joined."""
    scales = [weight_scales(op, op.input(at), op.input(at).shape[0]) for at in positions]
    asymmetric = op.attrs_as(UnidirectionalSequenceLSTMOptions).asymmetric_quantize_inputs
    return Hybrid(np.concatenate(scales), asymmetric, scales_in_turn=False)


def float_time_weights(op: Op, stored: Array) -> Array:
    """A hybrid SVDF weighs its memory in floats."""
    return np.asarray(signed(stored) * weight_scales(op, op.input(2), 1))


class Lstm(NamedTuple):
    """Gates' sums become Q3.12 and their activations Q0.15. `clip` is None for no clipping."""

    inputs: tuple[Scale, ...]
    recurrents: tuple[Scale, ...]
    kept: Scale
    admitted: Scale
    hidden: Scale
    cell_step: SigmoidStep
    clip: int | None


def lstm(op: Op) -> Lstm:
    cell_clip = op.attrs_as(UnidirectionalSequenceLSTMOptions).cell_clip
    source, hidden, cell = op.input(0), op.input(HIDDEN), op.input(CELL)
    gate = 2.0**_GATE_POWER
    return Lstm(
        inputs=tuple(product_scale(source, op.input(at), gate) for at in INPUT_WEIGHTS),
        recurrents=tuple(product_scale(hidden, op.input(at), gate) for at in RECURRENT_WEIGHTS),
        kept=fixed(2.0**-15),
        admitted=fixed(2.0**-30 / cell.scale),
        hidden=fixed(2.0**-30 / hidden.scale),
        cell_step=power_of_two_step(round(math.log2(cell.scale))),
        clip=int(min(cell_clip / cell.scale, 32767)) if cell_clip > 0 else None,
    )


def svdf_scales(op: Op) -> tuple[Scale, Scale]:
    """From the features' sums to the state, and from the sums over time to the output."""
    source, features, time, state = (op.input(position).scale for position in (0, 1, 2, 4))
    return fixed(source * features / state), fixed(state * time / op.output.scale)
