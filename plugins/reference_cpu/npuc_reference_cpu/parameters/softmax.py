"""The input scaling of quantized SOFTMAX and LOG_SOFTMAX."""

from __future__ import annotations

from typing import NamedTuple

from npuc.ir import Op
from npuc.ir.attrs import SoftmaxOptions
from npuc_reference_cpu.checks import require
from npuc_reference_cpu.parameters.scaling import Scale, fixed


class Exponent(NamedTuple):
    """`scale` takes an 8-bit input's distance from the maximum to Q5.26; below `least` it is 0."""

    scale: Scale
    least: int


def exponent(op: Op) -> Exponent:
    beta = op.attrs_as(SoftmaxOptions).beta if op.kind == "SOFTMAX" else 1.0
    real = beta * op.input(0).scale * (1 << 26)
    require(op, real > 1, f"an input scale of {op.input(0).scale:g} and a beta of {beta:g}")
    scale = fixed(min(real, 2**31 - 1))
    return Exponent(scale, -(31 << 26 >> scale.shift))


def inverse_exponent(scale: Scale) -> Scale:
    """From Q5.26 back to a distance from the maximum."""
    return fixed((1 << 31 - scale.shift) / scale.multiplier)


def int16_exponent(op: Op) -> Scale:
    """Takes a distance from the maximum to the table of exp, which spans 10 in 65535 steps."""
    return fixed(op.input(0).scale * op.attrs_as(SoftmaxOptions).beta / (10 / 65535))
