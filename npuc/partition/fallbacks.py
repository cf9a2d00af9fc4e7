"""Explains the operators that stay on the CPU, those with one cause together."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from npuc.ir import DType, Module, Op, SourceOp, Value
from npuc.ir.cut_advice import cut_avoiding
from npuc.ir.cuts import Cut
from npuc.ir.import_record import import_record
from npuc.ir.operators import has_effect
from npuc.partition.records import Placement

_CONVERSIONS = ("QUANTIZE", "DEQUANTIZE")
_QUANTIZE = "quantize the model to int8, activations too, as docs/quantizing.md shows"
_INDEX_TYPES = (DType.INT32, DType.INT64)
_INDICES = "leave index arithmetic on the CPU, or cut it off and do it in your own code"


class Cause(NamedTuple):
    """Why `backend` does not take some operators. It is the target's first that has a remedy."""

    backend: str
    rule: str
    reason: str
    found: str
    limit: str
    remedy: str


def fallbacks(placements: Sequence[Placement], source: Module) -> dict[Cause, list[SourceOp]]:
    """The user's operators that an accelerator refused, by cause, each listed once."""
    causes: dict[Op, Cause] = {}
    for op, _, region, _, refusals in placements:
        if region is None and refusals:
            backend, (_, *refusal) = min(refusals, key=lambda each: not each[1].remedy)
            causes[op] = Cause(backend, *refusal)
    _blame_floats(causes, source, [placement.op for placement in placements if placement.region])
    _blame_indices(causes)
    cause_of = {source: cause for op, cause in causes.items() for source in op.sources}
    grouped: dict[Cause, list[SourceOp]] = {}
    for source_op in sorted(cause_of):
        grouped.setdefault(cause_of[source_op], []).append(source_op)
    return grouped


def suggested_cut(causes: Mapping[Cause, Sequence[SourceOp]], source: Module) -> Cut:
    """The cut that removes every fallback, if they all lie in the model's head or tail."""
    fallen = {op for cause, ops in causes.items() if cause.rule != "pinned" for op in ops}
    if not fallen:
        return Cut()
    ops = (op for function in source.functions for op in function.ops)
    return cut_avoiding(source, {op for op in ops if not fallen.isdisjoint(op.sources)})


def _blame_indices(causes: dict[Op, Cause]) -> None:
    """Positions and counts have no scale, so no advice on quantizing applies to them."""
    for op, cause in causes.items():
        values = [value for value in (*op.operands, *op.outputs) if value.data is None]
        indices = [v for v in values if v.dtype in _INDEX_TYPES and not v.type.quantization]
        if indices and cause.rule != "float-model" and "quantiz" in cause.remedy.lower():
            reason = f"the model computes with {indices[0].dtype} indices or counts"
            causes[op] = Cause(
                cause.backend, cause.rule, reason, str(indices[0].dtype), cause.limit, _INDICES
            )


def _blame_floats(causes: dict[Op, Cause], source: Module, placed: Sequence[Op]) -> None:
    """Where no accelerator computes in floating point, that is the cause, whatever else is."""
    takes_floats = any(map(_floats, placed))
    floating = [
        op for op in causes if _floats(op) and causes[op].rule != "pinned" and not has_effect(op)
    ]
    is_float_model = not placed and not any(
        value.type.quantization
        for function in source.functions
        for op in function.ops
        for value in op.outputs
    )
    for island in [floating] if is_float_model and floating else _islands(floating):
        backend, dtype = causes[island[0]].backend, _floats(island[0])[0].dtype
        kinds = sorted({op.kind for op in island}.difference(_CONVERSIONS))
        if kinds and takes_floats:
            continue
        if is_float_model:
            rule, remedy = "float-model", _QUANTIZE
            reason = f"the model computes in {dtype} and needs quantizing for {backend}"
        elif kinds:
            rule, remedy = "float-island", f"use operators that have int8 kernels, or {_QUANTIZE}"
            reason = f"the model leaves integers to compute {', '.join(kinds)} in {dtype}"
        elif all(
            value.producer is None or not value.users for op in island for value in _floats(op)
        ):
            rule, reason = "float-interface", f"the model's inputs or outputs are {dtype}"
            remedy = "convert it with inference_input_type and inference_output_type set to int8"
            if import_record(source).format:
                remedy = "cut it at its quantized tensors, and convert in your own code"
        else:
            continue
        causes.update(
            dict.fromkeys(island, Cause(backend, rule, reason, str(dtype), "integers", remedy))
        )


def _floats(op: Op) -> list[Value]:
    return [value for value in (*op.operands, *op.outputs) if "float" in value.dtype.value]


def _islands(ops: Sequence[Op]) -> Iterator[list[Op]]:
    """The sets of `ops` that floating-point tensors connect."""
    left = set(ops)
    crossed: set[Value] = set()
    for first in ops:
        if first not in left:
            continue
        left.remove(first)
        island = [first]
        for op in island:
            for value in _floats(op):
                if value not in crossed and value.data is None:
                    crossed.add(value)
                    joined = [other for other in (value.producer, *value.users) if other in left]
                    left.difference_update(joined)
                    island += filter(None, joined)
        yield island
