"""The input scaling of the activations that TFLite Micro computes in fixed point."""

from __future__ import annotations

import math
from typing import NamedTuple

from npuc.ir import Op
from npuc.ir.attrs import LeakyReluOptions
from npuc_reference_cpu.parameters.scaling import Scale, fixed


class SigmoidStep(NamedTuple):
    """x * multiplier / 2 ** shift, rounded, is an int16 input in steps of 1 / (3 * 4096)."""

    multiplier: int
    shift: int


def sigmoid_step(op: Op) -> SigmoidStep:
    """For int16 LOGISTIC and TANH."""
    scale = op.input(0).scale
    power = round(math.log2(scale))
    native = (-12, -11) if op.kind == "TANH" else (-12,)
    if power in native and abs(math.log2(scale) - power) < 1e-3:
        return power_of_two_step(power)
    multiplier, shift = scale * 3 * 4096, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return SigmoidStep(int(min(multiplier, 2**31 - 1)), shift)


def power_of_two_step(power: int) -> SigmoidStep:
    """For an input whose scale is 2 ** power."""
    return SigmoidStep(3 << max(power + 12, 0), max(-12 - power, 0))


def leaky_scale(op: Op) -> Scale:
    """For the negative side of LEAKY_RELU, without the sign of alpha."""
    return fixed(op.input(0).scale * abs(op.attrs_as(LeakyReluOptions).alpha) / op.output.scale)


def rsqrt_scale(op: Op) -> Scale:
    return fixed(1 / (math.sqrt(op.input(0).scale) * op.output.scale))


def hard_swish_scales(op: Op) -> tuple[Scale, Scale]:
    """16-bit multipliers from the input times 128: to the output, and to [-3, 3] as Q0.15."""
    fine = op.input(0).scale / 128
    output, gate = (fixed(fine / scale) for scale in (op.output.scale, 3 / 32768))
    return _narrow(output), _narrow(gate)


def _narrow(scale: Scale) -> Scale:
    return Scale(min((scale.multiplier + (1 << 15)) >> 16, 32767), scale.shift)


def q4_scale(op: Op) -> tuple[Scale, int]:
    """For int8 LOGISTIC and TANH: the scale to Q4.27, and the input from which they saturate."""
    scale = fixed(op.input(0).scale * (1 << 27))
    return scale, 15 << 27 >> max(scale.shift, 0)
