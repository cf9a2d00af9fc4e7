"""Works out a function's regions and their order, as plain data. Nothing is rewritten here."""

from collections.abc import Sequence
from graphlib import CycleError
from typing import NamedTuple

from npuc.ir import Function, Op
from npuc.ir.analyses import bound_values, dependencies
from npuc.partition.grouping import Edges, contract, group, topological
from npuc.partition.placement import Placer, Unit
from npuc.registry.calling import BoundBackend
from npuc.schedule.order import Task, lean_task_order


class Part(NamedTuple):
    """A region, if `backend` is an accelerator; otherwise operators that stay in place."""

    ops: tuple[Op, ...]
    backend: BoundBackend | None


class Proposal(NamedTuple):
    """`parts` hold each operator of a function once, in the order in which they are to run."""

    parts: list[Part]
    units: list[Unit]


def propose(placer: Placer) -> Proposal:
    """Place and group the operators, and again for as long as backends refuse what they get."""
    ops = placer.function.ops
    position = {op: index for index, op in enumerate(ops)}
    needs = dependencies(placer.function)
    edges = [[position[before] for before in needs[op]] for op in ops]
    while True:
        units = placer.place()
        try:
            parts = _merge(units, edges, position)
        except CycleError as cycle:
            placer.drop(next(units[node] for node in cycle.args[1] if len(units[node].ops) > 1))
            continue
        reviews = [_review(part, placer) for part in parts]
        if all(reviews):
            parts = [part for review in reviews for part in review]
            return Proposal(_order(parts, placer.function, edges, position), units)


def _merge(units: Sequence[Unit], edges: Edges, position: dict[Op, int]) -> list[Part]:
    colours = [u.backend.name if u.backend and u.backend.is_accelerator else None for u in units]
    predecessors = contract(edges, [[position[op] for op in unit.ops] for unit in units])
    return [
        Part(
            tuple(
                sorted((op for node in nodes for op in units[node].ops), key=position.__getitem__)
            ),
            units[nodes[0]].backend,
        )
        for nodes in group(predecessors, colours)
    ]


def _review(part: Part, placer: Placer) -> list[Part]:
    """The regions that the backend makes of a proposed one; none if it refuses some of it."""
    if part.backend is None or not part.backend.is_accelerator:
        return [part]
    claims, refusals = part.backend.partition(part.ops)
    if refusals:
        placer.withdraw(part.backend, refusals)
        return []
    piece_of = {op: index for index, claim in enumerate(claims) for op in claim.ops}
    pieces: dict[int | None, list[Op]] = {}
    for op in part.ops:
        pieces.setdefault(piece_of.get(op), []).append(op)
    return [Part(tuple(ops), part.backend) for ops in pieces.values()]


def _order(
    parts: list[Part], function: Function, edges: Edges, position: dict[Op, int]
) -> list[Part]:
    parts = sorted(parts, key=lambda part: position[part.ops[0]])
    predecessors = contract(edges, [[position[op] for op in part.ops] for part in parts])
    try:
        topological(predecessors)
    except CycleError as cycle:
        involved = (parts[node].backend for node in cycle.args[1])
        backend = next(backend for backend in involved if backend and backend.is_accelerator)
        raise backend.broke("npuc_partition", "split a region into a cycle") from None
    return [parts[node] for node in _lean_order(parts, predecessors, function)]


def _lean_order(parts: Sequence[Part], predecessors: Edges, function: Function) -> list[int]:
    """Only the tensors that pass between parts count: those inside a region are its own affair."""
    values = bound_values(function)
    number = {value: index for index, value in enumerate(values)}
    kept = {number[value] for value in function.results if value in number}
    tasks = []
    for part, before in zip(parts, predecessors, strict=True):
        inside = set(part.ops)
        read = [v for op in part.ops for v in op.operands if v.producer not in inside]
        written = [value for op in part.ops for value in op.outputs]
        leaving = [v for v in written if number[v] in kept or not inside.issuperset(v.users)]
        reads = {number[value] for value in read if value in number}
        tasks.append(Task(reads, [number[value] for value in leaving], before))
    return lean_task_order(tasks, [value.type.size_bytes for value in values], kept)
