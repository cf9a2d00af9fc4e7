"""Orders the regions and CPU operators of a function so that tensors live briefly."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from npuc.partition.grouping import Edges, successors_of


class Tensor(NamedTuple):
    """Written by the node `writer`, or by the caller if None. One that is `kept` is never freed."""

    size_bytes: int
    writer: int | None
    readers: Sequence[int]
    kept: bool


def order(predecessors: Edges, tensors: Sequence[Tensor]) -> list[int]:
    """The best of three orders. The nodes' numbers give the model's own, which wins a tie."""
    orders = [
        _freeing_first(predecessors, ()),
        _freeing_first(predecessors, tensors),
        _on_demand(predecessors),
    ]
    return min(orders, key=lambda nodes: peak_bytes(nodes, tensors))


def peak_bytes(nodes: Sequence[int], tensors: Sequence[Tensor]) -> tuple[int, int]:
    """The most bytes alive during one node, and the sum of those alive between nodes."""
    step = {node: index for index, node in enumerate(nodes)}
    change = [0] * (len(nodes) + 2)
    held = 0
    for size_bytes, writer, readers, kept in tensors:
        first = 0 if writer is None else step[writer]
        last = len(nodes) if kept else max((step[node] for node in readers), default=first)
        change[first] += size_bytes
        change[last + 1] -= size_bytes
        held += size_bytes * (last - first)
    return max(accumulate(change)), held


def _freeing_first(predecessors: Edges, tensors: Sequence[Tensor]) -> list[int]:
    """The model's order, but a node that frees more than it writes runs as soon as it can."""
    growth = [0] * len(predecessors)
    for size_bytes, writer, readers, kept in tensors:
        if writer is not None:
            growth[writer] += size_bytes
        if len(readers) == 1 and not kept:
            growth[readers[0]] -= size_bytes
    successors = successors_of(predecessors)
    waiting = [len(earlier) for earlier in predecessors]
    ready = sorted((growth[node] >= 0, node) for node, count in enumerate(waiting) if not count)
    nodes = []
    while ready:
        nodes.append(heapq.heappop(ready)[1])
        for after in successors[nodes[-1]]:
            waiting[after] -= 1
            if not waiting[after]:
                heapq.heappush(ready, (growth[after] >= 0, after))
    return nodes


def _on_demand(predecessors: Edges) -> list[int]:
    """Each node just before the first that needs it; of several, the latest branch runs first."""
    needed = {before for earlier in predecessors for before in earlier}
    stack = [(node, False) for node in reversed(range(len(predecessors))) if node not in needed]
    seen: set[int] = set()
    nodes = []
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            nodes.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(before, False) for before in sorted(predecessors[node])]
    return nodes
