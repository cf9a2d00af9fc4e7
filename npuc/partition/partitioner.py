"""Partitions a whole module, as often as late refusals demand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from npuc.backend import Refusal
from npuc.config.target import Target
from npuc.ir import Device, Module
from npuc.partition.copies import check_memory_pins, insert_copies
from npuc.partition.naming import RegionNames
from npuc.partition.outlining import Outlined, outline
from npuc.partition.pins import Pins
from npuc.partition.placement import Placer, Unit
from npuc.partition.proposal import propose
from npuc.partition.records import Placement
from npuc.partition.state import guard_variables
from npuc.registry.calling import BoundBackend, Dump


class Partition(NamedTuple):
    """A new module that calls its `regions`, and where each operator of the old one went."""

    module: Module
    regions: list[Outlined]
    placements: list[Placement]


class Partitioner:
    """Never edits its module, so after `withdraw` it can simply be asked again."""

    def __init__(
        self,
        module: Module,
        target: Target,
        pins: Pins,
        dump_for: Callable[[str], Dump | None] = lambda backend: None,
    ) -> None:
        backends = [
            BoundBackend(use, target, module, dump_for(use.name)) for use in target.backends
        ]
        for backend in backends:
            backend.check_executors()
        self._module = module
        self._cpu = Device(next((b.name for b in backends if not b.is_accelerator), None))
        self._layout = target.layout
        self._pins = pins
        self._placers = {
            function: Placer(function, backends, pins) for function in module.functions
        }

    def withdraw(self, region: Outlined, refusals: Iterable[Refusal]) -> None:
        """From now on, hand the refused operators of `region` on to the next backend."""
        self._placers[region.origin].withdraw(region.backend, region.original_refusals(refusals))

    def partition(self) -> Partition:
        module = replace(self._module, functions=[], regions=[])
        partition = Partition(module, [], [])
        names = RegionNames(module.name)
        for placer in self._placers.values():
            parts, units = propose(placer)
            check_memory_pins(units, self._pins, self._layout.arena)
            caller, regions = outline(placer.function, parts, self._layout, names)
            module.functions.append(caller)
            partition.regions.extend(regions)
            partition.placements.extend(_placements(placer, units, regions))
        for region in partition.regions:
            for run in region.backend.backend.region_passes:
                run(region.function, region.backend.context)
            insert_copies(region.function, region.backend)
            module.regions.append(region.function)
        guard_variables(module.main, self._cpu)
        return partition


def _placements(
    placer: Placer, units: Sequence[Unit], regions: Sequence[Outlined]
) -> Iterator[Placement]:
    region_of = {op: region.function.name for region in regions for op in region.originals.values()}
    for ops, backend, pattern in units:
        name = backend.name if backend else None
        for op in ops:
            yield Placement(op, name, region_of.get(op), pattern, placer.refusals(op, backend))
