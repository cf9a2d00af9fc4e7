"""Operators that put elements where indices say."""

from __future__ import annotations

from math import prod

import numpy as np

from npuc.c import Code
from npuc.ir import DType, Op, Value
from npuc.ir.attrs import OneHotOptions, ReverseSequenceOptions
from npuc_reference_cpu.c.common import Bindings, c_type, require, strides, use
from npuc_reference_cpu.c.movement import fill
from npuc_reference_cpu.parameters.segments import empty_value, fold_name


def _scatter(op: Op, code: Code, indices: Value, updates: Value, rank: int, fold: str) -> None:
    require(rank, "indices of no length")
    result = op.output
    length = prod(result.shape[rank:])
    use(code, "scatter")
    record = code.record(
        "npuc_scatter_params",
        picks=indices.type.elements // rank,
        rank=rank,
        sizes=np.array(result.shape[:rank], np.int32),
        slice=length,
        update_step=length if updates.shape else 0,
        drops_negative=op.kind.startswith("UNSORTED_"),
        fold=f"NPUC_SCATTER_{fold}",
        type=c_type(result),
        index_type=c_type(indices),
    )
    code.call("npuc_scatter", record, indices, updates, result, failure="DATA")


def scatter_nd(op: Op, code: Code) -> None:
    indices, updates, _ = op.operands
    fill(code, op.output, 0)
    fold = "MAX" if updates.dtype is DType.BOOL else "SUM"
    _scatter(op, code, indices, updates, indices.shape[-1], fold)


def sparse_to_dense(op: Op, code: Code) -> None:
    indices, _, values, filler = op.operands
    fill(code, op.output, filler)
    _scatter(op, code, indices, values, len(op.output.shape), "SET")


def segments(op: Op, code: Code) -> None:
    fill(code, op.output, empty_value(op))
    _scatter(op, code, op.input(1), op.input(0), 1, fold_name(op))


def one_hot(op: Op, code: Code) -> None:
    indices, _, on, off = op.operands
    shape = op.output.shape
    axis = op.attrs_as(OneHotOptions).axis % len(shape)
    fill(code, op.output, off)
    use(code, "scatter")
    sizes = indices.type.elements, shape[axis], prod(shape[axis + 1 :])
    code.call("npuc_one_hot", indices, c_type(indices), *sizes, on, on.dtype.size_bytes, op.output)


def reverse_sequence(op: Op, code: Code) -> None:
    source, lengths = op.operands
    time, batch = op.attrs_as(ReverseSequenceOptions)
    steps = strides(source.shape)
    run = min(steps[time], steps[batch])
    use(code, "scatter")
    record = code.record(
        "npuc_reverse_sequence_params",
        runs=source.type.elements // run,
        run_bytes=run * source.dtype.size_bytes,
        batches=source.shape[batch],
        batch_step=steps[batch] // run,
        times=source.shape[time],
        time_step=steps[time] // run,
        length_type=c_type(lengths),
    )
    code.call("npuc_reverse_sequence", record, source, lengths, op.output, failure="DATA")


BINDINGS: Bindings = {
    **{f"UNSORTED_SEGMENT_{fold}": segments for fold in ("MAX", "MIN", "PROD", "SUM")},
    "ONE_HOT": one_hot,
    "REVERSE_SEQUENCE": reverse_sequence,
    "SCATTER_ND": scatter_nd,
    "SEGMENT_SUM": segments,
    "SPARSE_TO_DENSE": sparse_to_dense,
}
