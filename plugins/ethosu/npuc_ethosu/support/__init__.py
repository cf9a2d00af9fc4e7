"""Decides which operators the NPU takes, by lowering each on trial."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence

from npuc.backend import Claim, Context, Refusal
from npuc.ir import Function, Op
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.catalogue import FLOAT, lower_operator
from npuc_ethosu.lower.ops import float_islands
from npuc_ethosu.lower.rules import UnsupportedError

__all__ = ["annotate"]


def annotate(function: Function, context: Context) -> Iterator[Claim | Refusal]:
    npu = context.options.npu
    exposed = {*function.params, *function.results}
    position = {op: index for index, op in enumerate(function.ops)}
    island_from = {island[0]: island for island in float_islands.find(function)}
    for island in island_from.values():
        objection = _objection(island, Builder(npu, exposed))
        if objection is None:
            yield Claim(tuple(island), "float-island")
        elif objection.rule != FLOAT.name:
            yield from (objection._replace(op=op) for op in island)
    for op in function.ops:
        b = Builder(npu, exposed)
        yield _objection([op], b) or Claim((op,))
        if b.indices and (rest := _index_arithmetic(op, b, position, island_from)):
            yield Claim((op, *sorted(rest, key=position.__getitem__)), "index-arithmetic")


def _objection(ops: Sequence[Op], b: Builder) -> Refusal | None:
    """Why these operators cannot end a region that so far holds those in `b`."""
    for op in ops:
        try:
            lower_operator(op, b)
            if op is ops[-1]:
                for value in op.outputs:
                    FLOAT.require(value.dtype.numpy.kind != "f", value.dtype)
                    b.check_storable(value)
        except UnsupportedError as error:
            return error.rule.refusal(op, error.found)
    return None


def _index_arithmetic(
    search: Op, b: Builder, position: Mapping[Op, int], island_from: Mapping[Op, Sequence[Op]]
) -> list[Op]:
    """The operators that carry or use the known range of `search`'s result."""
    found: list[Op] = []
    seen: set[Op] = set()
    waiting = sorted((position[user], user) for user in search.output.users)
    while waiting:
        _, op = heapq.heappop(waiting)
        unit = island_from.get(op, [op])
        if op in seen or _objection(unit, b):
            continue
        seen.add(op)
        if op.output in b.indices:
            for user in op.output.users:
                heapq.heappush(waiting, (position[user], user))
        if op.output in b.indices or op.kind == "CAST":
            found += unit
    return found
