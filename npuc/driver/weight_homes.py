"""Puts each layer's weights in the memory where they save most cycles for each byte.

What a layer saves is measured, between a compile that moves no weights and one that moves them all.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from npuc.backend import WeightHomes
from npuc.compilation import Compilation
from npuc.config.target import Target, without_limits
from npuc.errors import JobError
from npuc.ir import SourceOp
from npuc.partition import Partition

# A layer's encoded size depends a little on where it lies, so a choice may have to be made again.
_ROUNDS = 4

Outcome = Compilation | JobError
Compile = Callable[[Partition, Target], Outcome]
_Layer = tuple[SourceOp, ...]


def with_weights_placed(
    partition: Partition, target: Target, compile: Compile, unmoved: Outcome
) -> Outcome:
    """The quickest compilation found that fits, which may be the one with its weights `unmoved`."""
    rooms = _rooms(target, needs_room=isinstance(unmoved, JobError))
    if not rooms or not any(r.backend.backend.places_weights for r in partition.regions):
        return unmoved
    before = unmoved
    if isinstance(before, JobError):
        before = compile(partition, without_limits(target, [target.layout.constants]))
    if isinstance(before, JobError):
        return unmoved
    sizes = _weight_bytes(before)
    gains = {}
    for memory in rooms:
        everything = _homed(partition, dict.fromkeys(sizes, memory))
        after = compile(everything, without_limits(target, target.memories))
        assert isinstance(after, Compilation)
        gains[memory] = _cycles(before)
        gains[memory].subtract(_cycles(after))
        sizes |= _weight_bytes(after)
    attempts = list(_attempts(partition, target, compile, rooms, sizes, gains))
    spare = {name: min(room, _free_bytes(before, name)) for name, room in rooms.items()}
    if spare != rooms and not any(isinstance(each, Compilation) for each in attempts):
        attempts += _attempts(partition, target, compile, spare, sizes, gains)
    fitting = [each for each in (unmoved, *attempts) if isinstance(each, Compilation)]
    return min(fitting, key=lambda each: each.cycles, default=[unmoved, *attempts][-1])


def _rooms(target: Target, needs_room: bool) -> dict[str, float]:
    """The bytes that weights may take in each memory, the quickest first.

    One that is slower than the constants' own is of use only to a model that does not fit there.
    """
    rooms, rate = {}, target.memories[target.layout.constants].bytes_per_cycle
    for home in sorted(
        target.weight_memories, key=lambda home: -target.memories[home.memory].bytes_per_cycle
    ):
        if target.memories[home.memory].bytes_per_cycle < rate and not needs_room:
            continue
        limits = home.size_bytes, target.memories[home.memory].size_bytes
        rooms[home.memory] = min((n for n in limits if n is not None), default=math.inf)
    return {name: room for name, room in rooms.items() if room}


def _free_bytes(compilation: Compilation, memory: str) -> float:
    limit = compilation.target.memories[memory].size_bytes
    return math.inf if limit is None else limit - compilation.sizes[memory]


def _attempts(
    partition: Partition,
    target: Target,
    compile: Compile,
    rooms: Mapping[str, float],
    sizes: Counter[_Layer],
    gains: Mapping[str, Counter[_Layer]],
) -> Iterator[Outcome]:
    """The first compilation whose weights keep to their rooms, if one does."""
    left = dict(rooms)
    for _ in range(_ROUNDS):
        if not (homes := _choose(left, sizes, gains)):
            return
        roomy = without_limits(target, [name for name in rooms if name not in target.layout])
        found = compile(_homed(partition, homes), roomy)
        if isinstance(found, JobError):
            yield found
            return
        excess = {name: n - rooms[name] for name, n in found.weight_bytes.items() if name in rooms}
        if max(excess.values()) <= 0:
            yield replace(found, target=target)
            return
        for name, over in excess.items():
            if over > 0:
                chosen = sum(sizes[layer] for layer, home in homes.items() if home == name)
                left[name] = chosen - over


def _choose(
    rooms: Mapping[str, float], sizes: Counter[_Layer], gains: Mapping[str, Counter[_Layer]]
) -> dict[_Layer, str]:
    """A greedy knapsack for each memory in turn.

    A layer that gains nothing itself, as its load was hidden, leaves that time to other loads.
    """
    homes: dict[_Layer, str] = {}
    for memory, room in rooms.items():
        worth = {
            layer: gains[memory][layer] / n for layer, n in sizes.items() if layer not in homes
        }
        for layer in sorted(worth, key=worth.__getitem__, reverse=True):
            if sizes[layer] <= room:
                homes[layer] = memory
                room -= sizes[layer]
    return homes


def _homed(partition: Partition, homes: Mapping[_Layer, str]) -> Partition:
    pairs: WeightHomes = tuple((op, memory) for layer, memory in homes.items() for op in layer)
    regions = [
        region._replace(weight_homes=pairs) if region.backend.backend.places_weights else region
        for region in partition.regions
    ]
    return partition._replace(regions=regions)


def _cycles(compilation: Compilation) -> Counter[_Layer]:
    cycles: Counter[_Layer] = Counter()
    for region in compilation.regions:
        for cost in region.artifact.costs:
            cycles[cost.sources] += cost.cycles
    return cycles


def _weight_bytes(compilation: Compilation) -> Counter[_Layer]:
    """Each part of a streamed region counts the weights that it reads, so take the most."""
    sizes: Counter[_Layer] = Counter()
    for region in compilation.regions:
        sizes |= Counter({cost.sources: cost.flash_bytes for cost in region.artifact.costs})
    return sizes
