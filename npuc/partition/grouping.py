"""Merges the nodes of an acyclic graph into few groups, each of one colour, without a cycle.

Nodes are numbers. A colour is an accelerator; a node whose colour is None stays by itself.

A group takes every node of its colour that can run before any other colour must. With one colour
that gives as many groups as the worst path demands, which is the least possible. With several the
least is NP-hard to find, so the colour with the most changes ahead of it goes first, and groups are
then joined until no two can be.
"""

from __future__ import annotations

from collections.abc import Sequence
from graphlib import TopologicalSorter

from npuc.schedule.stages import dependants

Edges = Sequence[Sequence[int]]
Colours = Sequence[str | None]


def group(predecessors: Edges, colours: Colours) -> list[list[int]]:
    """Groups, in an order in which they can run, that hold each node once."""
    groups = _greedy_groups(predecessors, colours)
    palette = [colour for colour in dict.fromkeys(colours) if colour is not None]
    count = 0
    while len(palette) > 1 and count != len(groups):
        count = len(groups)
        for colour in palette:
            groups = _join(groups, colour, predecessors, colours)
    return groups


def contract(predecessors: Edges, groups: Sequence[Sequence[int]]) -> list[list[int]]:
    """The predecessors in the graph that has one node for each group."""
    owner = {node: index for index, nodes in enumerate(groups) for node in nodes}
    return [
        sorted({owner[before] for node in nodes for before in predecessors[node]} - {index})
        for index, nodes in enumerate(groups)
    ]


def topological(predecessors: Edges) -> list[int]:
    """The nodes, each after its predecessors. Raises `graphlib.CycleError` if that cannot be."""
    return list(TopologicalSorter(dict(enumerate(predecessors))).static_order())


def _greedy_groups(predecessors: Edges, colours: Colours) -> list[list[int]]:
    successors = dependants(predecessors)
    changes = _changes_ahead(topological(predecessors), successors, colours)
    waiting = [len(earlier) for earlier in predecessors]
    ready: dict[str | None, list[int]] = {}
    urgency: dict[str | None, int] = {}

    def release(node: int) -> None:
        ready.setdefault(colours[node], []).append(node)
        urgency[colours[node]] = max(urgency.get(colours[node], 0), changes[node])

    for node, count in enumerate(waiting):
        if not count:
            release(node)
    groups: list[list[int]] = []
    while ready:
        colour = None if None in ready else max(ready, key=urgency.__getitem__)
        for node in ready[colour]:  # The list grows as its own nodes release others.
            for after in successors[node]:
                waiting[after] -= 1
                if not waiting[after]:
                    release(after)
        nodes = ready.pop(colour)
        del urgency[colour]
        groups += [[node] for node in nodes] if colour is None else [nodes]
    return groups


def _changes_ahead(order: Sequence[int], successors: Edges, colours: Colours) -> list[int]:
    """For each node, the most groups that a path from it must enter after leaving it."""
    changes = [0] * len(order)
    for node in reversed(order):
        for after in successors[node]:
            enters = colours[after] is not None and colours[after] != colours[node]
            changes[node] = max(changes[node], changes[after] + enters)
    return changes


def _join(
    groups: list[list[int]], colour: str, predecessors: Edges, colours: Colours
) -> list[list[int]]:
    """Join each group of `colour` to the next, unless a path leads there through a third."""
    earlier = contract(predecessors, groups)
    done: list[list[int]] = []
    joined: list[int] = []
    behind: dict[int, None] = {}  # The other groups that depend on those joined so far.
    inside: set[int] = set()
    for index, nodes in enumerate(groups):
        follows_third = any(before in behind for before in earlier[index])
        if colours[nodes[0]] == colour:
            if follows_third:
                done += [joined, *(groups[other] for other in behind)]
                joined, behind, inside = [], {}, set()
            joined += nodes
            inside.add(index)
        elif follows_third or not inside.isdisjoint(earlier[index]):
            behind[index] = None
        else:
            done.append(nodes)
    return [*done, joined, *(groups[other] for other in behind)]
