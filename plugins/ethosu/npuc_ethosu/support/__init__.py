"""Decides which operators the NPU takes, by lowering each on trial."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from npuc.backend import Claim, Context, Refusal
from npuc.ir import DType, Function, Op
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.catalogue import FLOAT, lower_operator
from npuc_ethosu.lower.ops import float_islands
from npuc_ethosu.lower.ops.select import THRESHOLD
from npuc_ethosu.lower.rules import UnsupportedError

__all__ = ["annotate"]

_RANGE_SOURCES = ("ARG_MAX", "ARG_MIN", "CAST")


def annotate(function: Function, context: Context) -> Iterator[Claim | Refusal]:
    exposed = {*function.params, *function.results}
    builder = partial(Builder, context.options.npu, exposed, cache=context.cache)
    island_from = {island[0]: island for island in float_islands.find(function)}
    for island in island_from.values():
        objection = _objection(island, builder())
        has_floats = any(value.dtype is DType.FLOAT32 for op in island for value in op.outputs)
        if objection is None:
            yield Claim(tuple(island), "float-island" if has_floats else "threshold")
        elif has_floats and objection.rule != FLOAT.name:
            yield from (objection._replace(op=op) for op in island)
    for op in function.ops:
        yield _objection([op], builder()) or Claim((op,))
    for group in _index_arithmetic(function, builder(), island_from):
        yield Claim(group, "index-arithmetic")


def _objection(ops: Sequence[Op], b: Builder) -> Refusal | None:
    """Why these operators cannot end a region that so far holds those in `b`."""
    for op in ops:
        try:
            lower_operator(op, b)
            if op is ops[-1]:
                for value in op.outputs:
                    FLOAT.require(value.dtype.numpy.kind != "f", value.dtype)
                    is_mask = value.dtype is DType.BOOL and b.is_only_tabulated(value)
                    THRESHOLD.require(not is_mask, "needed as a tensor")
                    b.check_storable(value)
        except UnsupportedError as error:
            return error.rule.refusal(op, error.found)
    return None


def _index_arithmetic(
    function: Function, b: Builder, island_from: Mapping[Op, Sequence[Op]]
) -> Iterator[tuple[Op, ...]]:
    """Sets of operators that are joined by integers of a known range, each in their order."""
    groups: dict[Op, list[Op]] = {}
    for op in function.ops:
        known = [value for value in op.operands if value in b.indices]
        unit = island_from.get(op, [op]) if known else [op]
        if not (known or op.kind in _RANGE_SOURCES) or _objection(unit, b):
            continue
        if op.kind != "CAST" and not any(value in b.indices for value in op.outputs):
            continue
        group = list(unit)
        for value in known:
            other = groups.get(value.producer or op, group)
            if other is not group:
                other, group = sorted((other, group), key=len)
                group += other
                groups.update(dict.fromkeys(other, group))
        groups.update(dict.fromkeys(unit, group))
    position = {op: index for index, op in enumerate(function.ops)}
    for group in {id(group): group for group in groups.values()}.values():
        if len(group) > 1:
            yield tuple(sorted(group, key=position.__getitem__))
