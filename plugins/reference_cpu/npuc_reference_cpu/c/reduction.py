"""Reductions along axes."""

from __future__ import annotations

import math

from npuc.c import Argument, Code
from npuc.ir import Op
from npuc_reference_cpu.c.common import (
    Bindings,
    c_type,
    constant,
    is_float,
    result_range,
    strides,
    use,
    walk,
)
from npuc_reference_cpu.checks import QUANTIZED
from npuc_reference_cpu.parameters.scaling import factor_scale, mean_scale

_FOLDS = {
    "ARG_MAX": "NPUC_GREATEST",
    "ARG_MIN": "NPUC_LEAST",
    "MEAN": "NPUC_SUM",
    "REDUCE_ALL": "NPUC_LEAST",
    "REDUCE_ANY": "NPUC_GREATEST",
    "REDUCE_MAX": "NPUC_GREATEST",
    "REDUCE_MIN": "NPUC_LEAST",
    "REDUCE_PROD": "NPUC_PRODUCT",
    "SUM": "NPUC_SUM",
}


def reduce(op: Op, code: Code) -> None:
    source = op.input(0)
    listed = {axis % max(len(source.shape), 1) for axis in constant(op.input(1), "axes").flat}
    kept: list[tuple[int, int, int]] = []
    reduced: list[tuple[int, int, int]] = []
    for axis, step in enumerate(strides(source.shape)):
        (reduced if axis in listed else kept).append((source.shape[axis], step, 0))
    terms = max(math.prod(axis[0] for axis in reduced), 1)
    count = terms if op.kind == "MEAN" else 1
    fields: dict[str, Argument] = {"divisor": count}
    if op.kind in ("MEAN", "REDUCE_PROD", "SUM") and source.dtype in QUANTIZED:
        is_product = op.kind == "REDUCE_PROD"
        fields = {
            "is_quantized": True,
            "zero_point": source.zero_point,
            "scale": factor_scale(op, terms) if is_product else mean_scale(op, count),
            "range": result_range(op),
        }
    use(code, "reduce")
    record = code.record(
        "npuc_reduce_params",
        kept=walk(kept),
        reduced=walk(reduced),
        fold=_FOLDS[op.kind],
        input_type=c_type(source),
        output_type=c_type(op.output),
        gives_position=op.kind.startswith("ARG_"),
        **fields,
    )
    code.call("npuc_reduce_float" if is_float(source) else "npuc_reduce", record, source, op.output)


BINDINGS: Bindings = dict.fromkeys(_FOLDS, reduce)
