"""Fourier transforms, and the parts of their complex results."""

from __future__ import annotations

import math

import numpy as np

from npuc.c import Code
from npuc.ir import Op
from npuc_reference_cpu.c.common import Bindings, constant, use

_COMPLEX_BYTES = 16


def rfft_2d(op: Op, code: Code) -> None:
    *outer, rows, columns = op.input(0).shape
    height, width = constant(op.input(1), "lengths").ravel().tolist()
    turn = max(height, width, 4)
    # The angles reach half a turn, and their sines are a quarter further on.
    cosines = np.array([math.cos(math.tau * i / turn) for i in range(3 * turn // 4)])
    use(code, "spectra")
    record = code.record(
        "npuc_rfft_params",
        batches=math.prod(outer),
        rows=rows,
        columns=columns,
        height=height,
        width=width,
        turn=turn,
        cosines=cosines.view(np.int64),
    )
    scratch = code.scratch(height * width * _COMPLEX_BYTES)
    code.call("npuc_rfft", record, op.input(0), op.output, scratch)


def part(op: Op, code: Code) -> None:
    use(code, "spectra")
    count = op.output.type.elements
    code.call("npuc_complex_part", f"NPUC_{op.kind}", op.input(0), op.output, count)


BINDINGS: Bindings = {**dict.fromkeys(("COMPLEX_ABS", "IMAG", "REAL"), part), "RFFT2D": rfft_2d}
