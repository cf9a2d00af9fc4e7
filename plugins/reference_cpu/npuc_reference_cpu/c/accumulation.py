"""Sums of whole tensors, and running sums."""

from __future__ import annotations

from math import prod

from npuc.c import Argument, Code
from npuc.ir import Op
from npuc.ir.attrs import CumsumOptions
from npuc_reference_cpu.c.common import Bindings, c_type, constant, result_range, use
from npuc_reference_cpu.checks import QUANTIZED
from npuc_reference_cpu.parameters.scaling import sum_alignment


def _terms(op: Op, code: Code) -> str:
    source = op.input(0)
    fields: dict[str, Argument] = {}
    if source.dtype in QUANTIZED:
        alignment = sum_alignment(op)
        fields = {
            "is_quantized": True,
            "zero_point": source.zero_point,
            "headroom": alignment.headroom - 1,  # Each term's own scale is one half.
            "scale": alignment.result,
            "range": result_range(op),
        }
    use(code, "accumulate")
    return code.record("npuc_terms", type=c_type(source), **fields)


def add_n(op: Op, code: Code) -> None:
    count = op.output.type.elements
    code.call("NPUC_ADD_N", _terms(op, code), op.output, count, len(op.operands), *op.operands)


def cumsum(op: Op, code: Code) -> None:
    options = op.attrs_as(CumsumOptions)
    shape = op.output.shape
    axis = int(constant(op.input(1), "axes").item()) % len(shape)
    run = code.record(
        "npuc_running_sum",
        outer=prod(shape[:axis]),
        length=shape[axis],
        inner=prod(shape[axis + 1 :]),
        exclusive=options.exclusive,
        reverse=options.reverse,
    )
    code.call("npuc_cumsum", _terms(op, code), run, op.input(0), op.output)


BINDINGS: Bindings = {"ADD_N": add_n, "CUMSUM": cumsum}
