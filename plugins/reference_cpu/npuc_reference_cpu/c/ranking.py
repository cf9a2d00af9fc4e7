"""The greatest elements of each row, and non-maximum suppression."""

from __future__ import annotations

import math

from npuc.c import Code
from npuc.ir import Op
from npuc_reference_cpu.c.common import Bindings, c_type, constant, use

_INDEX_BYTES, _CONTENDER_BYTES = 4, 12


def top_k(op: Op, code: Code) -> None:
    source, k = op.input(0), int(constant(op.input(1), "counts").item())
    use(code, "top_k")
    record = code.record(
        "npuc_top_k_params",
        rows=math.prod(source.shape[:-1]),
        length=source.shape[-1],
        k=k,
        type=c_type(source),
        index_type=c_type(op.outputs[1]),
        element_bytes=source.dtype.size_bytes,
    )
    code.call("npuc_top_k", record, source, *op.outputs, code.scratch(k * _INDEX_BYTES))


def suppress(op: Op, code: Code) -> None:
    boxes, scores, most, overlap, threshold = op.operands[:5]
    sigma, count = op.optional(5), scores.type.elements
    sizes = count, int(constant(most, "counts").item())
    results = op.outputs[0], op.outputs[1] if sigma else None, op.outputs[-1]
    scratch = code.scratch(max(count, 1) * _CONTENDER_BYTES)
    use(code, "suppression")
    operands = boxes, scores, overlap, threshold, sigma
    code.call("npuc_suppress", *sizes, *operands, *results, scratch, failure="DATA")


BINDINGS: Bindings = {
    "NON_MAX_SUPPRESSION_V4": suppress,
    "NON_MAX_SUPPRESSION_V5": suppress,
    "TOPK_V2": top_k,
}
