"""Turns each proposed region into a function of its own, and an operator that calls it."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from npuc.backend import Refusal, Streamed, WeightHomes
from npuc.config.target import Layout
from npuc.ir import Device, Function, Op, Value
from npuc.ir.analyses import free_values
from npuc.ir.attrs import RegionOptions
from npuc.ir.operators import REGION
from npuc.ir.rewriter import clone_function
from npuc.partition.naming import RegionNames
from npuc.partition.proposal import Part
from npuc.registry.calling import BoundBackend


class Outlined(NamedTuple):
    """A region's function, the operator that calls it, and the operators that it was made from.

    Those belong to `origin`, a function of the module before partitioning.
    """

    function: Function
    call: Op
    backend: BoundBackend
    originals: dict[Op, Op]
    origin: Function
    streamed: Streamed | None = None
    weight_homes: WeightHomes = ()

    def original_refusals(self, refusals: Iterable[Refusal]) -> list[Refusal]:
        """The refusals in terms of `origin`'s operators. One that names none refuses them all."""
        everything = list(self.originals.values())
        moved = [r._replace(op=op) for r in refusals for op in self._behind(r.op) or everything]
        if not moved:
            raise self.backend.broke("a late refusal", "names no operator")
        return moved

    def _behind(self, op: Op) -> list[Op]:
        """An operator that a region pass made is known by its sources."""
        if op in self.originals:
            return [self.originals[op]]
        sources = set(op.sources)
        return [old for old in self.originals.values() if not sources.isdisjoint(old.sources)]


class RegionsRefusedError(Exception):
    """Backends have refused operators of these regions late. The driver partitions again."""

    def __init__(self, refused: Sequence[tuple[Outlined, Sequence[Refusal]]]) -> None:
        super().__init__(*(region.function.name for region, _ in refused))
        self.refused = refused


def outline(
    function: Function, parts: Sequence[Part], layout: Layout, names: RegionNames
) -> tuple[Function, list[Outlined]]:
    """A copy of `function` that calls its regions, and those. The original is kept."""
    results = set(function.results)
    ops: list[Op] = []
    backends: list[BoundBackend | None] = []
    regions: dict[int, dict[Op, Op]] = {}
    for part in parts:
        members: Sequence[Op] = part.ops
        if part.backend and part.backend.is_accelerator:
            name = names.next(part.backend.name, function.name)
            call = _call(name, part.ops, part.backend, results, layout)
            regions[len(ops)] = dict(
                zip(call.attrs_as(RegionOptions).function.ops, part.ops, strict=True)
            )
            members = [call]
        ops += members
        backends += [part.backend] * len(members)
    caller, twins = clone_function(Function(function.name, function.params, function.results, ops))
    for op, backend in zip(caller.ops, backends, strict=True):
        op.device = Device(backend.name if backend else None, op.device.memory)
    for value in twins.values():
        _settle(value, layout)
    outlined = [
        Outlined(op.attrs_as(RegionOptions).function, op, backend, regions[position], function)
        for position, (op, backend) in enumerate(zip(caller.ops, backends, strict=True))
        if backend and position in regions
    ]
    for region in outlined:
        for param, argument in zip(region.function.params, region.call.operands, strict=True):
            param.device = argument.device
    return caller, outlined


def _settle(value: Value, layout: Layout) -> None:
    """Between operators, an interpreter knows only two memories: the arena and the file."""
    memory = layout.constants if value.is_constant else layout.arena
    value.device = Device(value.producer.device.backend if value.producer else None, memory)


def _call(
    name: str, ops: Sequence[Op], backend: BoundBackend, results: Collection[Value], layout: Layout
) -> Op:
    """A value used twice enters once, and one read twice afterwards leaves once."""
    inside = set(ops)
    read = free_values(Function(name, ops=list(ops)))
    inputs = [value for value in read if not (backend.binds and value.is_constant)]
    # A backend that places its own tensors might cache one, so one pinned to the arena must leave.
    exposed = layout.arena if layout.cache and not backend.backend.copies else ""
    outputs = [
        value
        for op in ops
        for value in op.outputs
        if value in results or value.device.memory == exposed or not inside.issuperset(value.users)
    ]
    region, _ = clone_function(Function(name, inputs, outputs, list(ops), backend.name))
    for param in region.params:
        if param.is_constant:
            param.data = None
    sources = tuple(dict.fromkeys(source for op in ops for source in op.sources))
    return Op(REGION, tuple(inputs), tuple(outputs), RegionOptions(region), sources=sources)
