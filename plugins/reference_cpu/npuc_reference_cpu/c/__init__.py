"""Bindings from operators to the C kernels in `kernels/`, one family a module.

A binding fills a kernel's record from the same parameters as the numpy kernel uses.
"""

from __future__ import annotations

import numpy as np

from npuc.c import Code, NoKernelError
from npuc.ir import Op
from npuc_reference_cpu.c import (
    accumulation,
    binary,
    convolution,
    detection,
    hybrid,
    movement,
    normalization,
    products,
    ranking,
    recurrent,
    reduction,
    resampling,
    scattering,
    spectra,
    tosa,
    unary,
)
from npuc_reference_cpu.c.common import check

__all__ = ["write"]

_FAMILIES = (
    accumulation,
    binary,
    convolution,
    detection,
    movement,
    normalization,
    products,
    ranking,
    recurrent,
    reduction,
    resampling,
    scattering,
    spectra,
    tosa,
    unary,
)
_BINDINGS = {kind: binding for family in _FAMILIES for kind, binding in family.BINDINGS.items()}


def write(op: Op, code: Code) -> None:
    if op.kind not in _BINDINGS:
        raise NoKernelError("this operator")
    if any(value.type.elements for value in op.outputs):
        check(op)
        # As in the numpy kernels: a table may cover inputs for which its function is undefined.
        with np.errstate(all="ignore"):
            (hybrid.BINDINGS if hybrid.applies(op) else _BINDINGS)[op.kind](op, code)
