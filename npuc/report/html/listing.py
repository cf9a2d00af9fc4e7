"""Each region's commands in groups, linked from one group of an operator's to its next."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from npuc.backend import Command
from npuc.ir import SourceOp
from npuc.partition.records import Region


class Mention(NamedTuple):
    """A group is an operator's `number`th, counting from 1, of those in `anchors`."""

    source: SourceOp
    number: int
    anchors: list[str]


class Group(NamedTuple):
    """Consecutive commands that serve the same source operators."""

    anchor: str
    mentions: list[Mention]
    commands: list[Command]


class Listing:
    """`anchors` and `counts` give each operator's groups and commands, by its numbers."""

    def __init__(self, regions: Iterable[Region]) -> None:
        self.anchors: dict[tuple[int, int], list[str]] = {}
        self.counts: dict[tuple[int, int], int] = {}
        self.regions = [(region, self._groups(region)) for region in regions]

    def _groups(self, region: Region) -> list[Group]:
        groups: list[Group] = []
        for sources, commands in groupby(region.artifact.commands(), lambda each: each.sources):
            group = Group(f"{region.name}-{len(groups)}", [], list(commands))
            for source in sources:
                anchors = self.anchors.setdefault(source[:2], [])
                anchors.append(group.anchor)
                self.counts[source[:2]] = self.counts.get(source[:2], 0) + len(group.commands)
                group.mentions.append(Mention(source, len(anchors), anchors))
            groups.append(group)
        return groups
