"""Lays a function out in columns from left to right, wrapped into rows as text is.

Networks are long and thin, so a wrapped one fits a screen where a single column would not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from npuc.ir import Function, Op, Value

NODE_WIDTH, NODE_HEIGHT = 76, 38
_GAP, _COLUMNS, _ROW_GAP, _WIRE_HEIGHT = 18, 12, 16, 2
_PITCH = NODE_WIDTH + _GAP
WIDTH = _COLUMNS * _PITCH + _GAP

# Beyond this many nodes and wire segments, a picture says nothing and is slow to open.
_MOST_CELLS = 20_000


class Port(NamedTuple):
    """One of the function's inputs or outputs."""

    side: str
    position: int
    value: Value


class Box(NamedTuple):
    """`wires` is an SVG path from the node to its readers, and `reads` numbers its feeders."""

    node: Op | Port
    x: float
    y: float
    wires: str
    reads: list[int]


class Drawing(NamedTuple):
    boxes: list[Box]
    height: float


_Node = Op | Port
_Column = dict[_Node, float]  # The y of each node, and of the wire of each earlier one that passes.


def draw(function: Function) -> Drawing | None:
    """None if the function is too large to draw."""
    feeders = _feeders(function)
    ranks = _ranks(feeders)
    reach = dict(ranks)
    for node, sources in feeders.items():
        for source in sources:
            reach[source] = max(reach[source], ranks[node] - 1)
    if not ranks or sum(reach[node] - rank + 1 for node, rank in ranks.items()) > _MOST_CELLS:
        return None

    columns = _columns(feeders, ranks, reach)
    places: dict[_Node, tuple[float, float]] = {}
    segments: list[tuple[_Node, str]] = []
    top = 0.0
    for first in range(0, len(columns), _COLUMNS):
        row = columns[first : first + _COLUMNS]
        for rank, column in enumerate(row, start=first):
            x = _GAP + (rank - first) * _PITCH
            for node, y in column.items():
                if ranks[node] == rank:
                    places[node] = x, top + y - NODE_HEIGHT / 2
                else:
                    segments.append((node, f"M{x} {top + y:g}h{NODE_WIDTH}"))
            segments += _curves(columns, rank, feeders, ranks, x - _GAP, top)
        segments += _curves(columns, first + _COLUMNS, feeders, ranks, WIDTH - _GAP, top)
        bordering = columns[max(first - 1, 0) : first + _COLUMNS + 1]
        top += max(max(column.values()) for column in bordering) + NODE_HEIGHT / 2 + _ROW_GAP

    wires: dict[_Node, list[str]] = defaultdict(list)
    for node, segment in segments:
        wires[node].append(segment)
    numbers = {node: number for number, node in enumerate(places)}
    boxes = [
        Box(node, x, y, "".join(wires[node]), [numbers[source] for source in feeders[node]])
        for node, (x, y) in places.items()
    ]
    return Drawing(boxes, top - _ROW_GAP + 2)


def _feeders(function: Function) -> dict[_Node, list[_Node]]:
    """Each node with those that it reads, in an order where readers come later."""
    makers: dict[Value, _Node] = {
        value: Port("input", position, value) for position, value in enumerate(function.params)
    }
    feeders: dict[_Node, list[_Node]] = {port: [] for port in makers.values()}
    for op in function.ops:
        feeders[op] = list(dict.fromkeys(makers[v] for v in op.operands if v in makers))
        makers.update(dict.fromkeys(op.outputs, op))
    for position, value in enumerate(function.results):
        feeders[Port("output", position, value)] = [makers[value]] if value in makers else []
    return feeders


def _ranks(feeders: dict[_Node, list[_Node]]) -> dict[_Node, int]:
    """Each node as early as it can be; but what needs no input moves up to its first reader."""
    ranks: dict[_Node, int] = {}
    from_input: set[_Node] = set()
    for node, sources in feeders.items():
        ranks[node] = max((ranks[source] + 1 for source in sources), default=0)
        if isinstance(node, Port) or not from_input.isdisjoint(sources):
            from_input.add(node)
    latest: dict[_Node, int] = {}
    for node in reversed(feeders):
        if node not in from_input:
            ranks[node] = latest.get(node, ranks[node])
        for source in feeders[node]:
            latest[source] = min(latest.get(source, ranks[node]), ranks[node] - 1)
    return ranks


def _columns(
    feeders: dict[_Node, list[_Node]], ranks: dict[_Node, int], reach: dict[_Node, int]
) -> list[_Column]:
    by_rank: dict[int, list[_Node]] = defaultdict(list)
    for node, rank in ranks.items():
        by_rank[rank].append(node)
    columns: list[_Column] = []
    previous: _Column = {}
    for rank in range(max(by_rank) + 1):
        # Ordering by the mean height of what each reads avoids most crossings.
        wanted = {
            node: fmean(previous[source] for source in feeders[node]) if feeders[node] else 1e9
            for node in by_rank[rank]
        }
        wanted |= {node: y for node, y in previous.items() if reach[node] >= rank}
        previous, bottom = {}, 1.0
        for node in sorted(wanted, key=wanted.__getitem__):
            height = NODE_HEIGHT if ranks[node] == rank else _WIRE_HEIGHT
            previous[node] = max(bottom + height / 2, NODE_HEIGHT / 2 + 1)
            bottom = previous[node] + height / 2 + 6
        columns.append(previous)
    return columns


def _curves(
    columns: list[_Column],
    rank: int,
    feeders: dict[_Node, list[_Node]],
    ranks: dict[_Node, int],
    x: float,
    top: float,
) -> Iterator[tuple[_Node, str]]:
    """The wires across the gap before a column. At a row's end they are drawn in both rows."""
    if not 0 < rank < len(columns):
        return
    for node, end in columns[rank].items():
        for source in feeders[node] if ranks[node] == rank else [node]:
            start = columns[rank - 1][source]
            drop = end - start
            bend = f"c{_GAP / 2:g} 0 {_GAP / 2:g} {drop:g} {_GAP} {drop:g}"
            yield source, f"M{x} {top + start:g}{bend}"
