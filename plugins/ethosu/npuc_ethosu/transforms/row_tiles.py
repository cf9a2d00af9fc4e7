"""Runs the large layers of a long 1-D network one tile of the row after another.

Each tile computes the halo that it needs again, so the tensors between the layers hold one tile.
Unlike a column, a tile keeps the whole MAC unit busy.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from npuc_ethosu.ir.program import Kernel, Program, Size, Tensor, Upscale, View
from npuc_ethosu.ir.views import make_view

_LARGE_SHARE = 1 / 8  # of the largest kernel's operands
_TILE_SHARE = 1 / 4  # of what stays whole, below which smaller tiles gain little
_TILE_COUNTS = 4, 8, 16, 32, 64
_MANY_TILES = 16  # fewer that are still large lose to stripes of columns
_NARROWEST_TILE = 16  # pixels
_MOST_WORK = 1.15  # as a multiple of that without halos


def operand_bytes(kernel: Kernel) -> int:
    tensors = {view.tensor for view in (*kernel.reads, kernel.ofm) if view.tensor.data is None}
    return sum(map(_size_bytes, tensors))


def as_tiles(program: Program) -> Program | None:
    """None if no run of layers is long enough for tiles."""
    users: dict[Tensor, set[int]] = defaultdict(set)
    for index, kernel in enumerate(program.kernels):
        for view in *kernel.reads, kernel.ofm:
            users[view.tensor].add(index)
    kernels, done = [], 0
    for run in _runs(program.kernels):
        layers = program.kernels[run.start : run.stop]
        written = (layer.ofm.tensor for layer in layers)
        inner = {t for t in written if t.value is None and all(user in run for user in users[t])}
        if count := _tile_count(layers, inner):
            kernels += program.kernels[done : run.start]
            kernels += (each for n in range(count) for each in _tile(layers, inner, n, count))
            done = run.stop
    return Program(kernels + program.kernels[done:], program.tensors) if done else None


def _size_bytes(tensor: Tensor) -> int:
    return math.prod(tensor.shape) * tensor.dtype.size_bytes


def _runs(kernels: Sequence[Kernel]) -> Iterator[range]:
    """Neighbouring large kernels, each of which writes all of a tensor as one row."""
    least_bytes = _LARGE_SHARE * max(map(operand_bytes, kernels), default=0)
    start, touched = 0, set[Tensor]()
    for index, kernel in enumerate(kernels):
        reads = {view.tensor for view in kernel.reads}
        fits = operand_bytes(kernel) >= least_bytes and _can_be_tiled(kernel)
        if not fits or kernel.ofm.tensor in touched | reads:
            if index - start > 1:
                yield range(start, index)
            start, touched = index + 1, set()
        else:
            touched |= {*reads, kernel.ofm.tensor}
    if len(kernels) - start > 1:
        yield range(start, len(kernels))


def _can_be_tiled(kernel: Kernel) -> bool:
    window, ofm = kernel.window, kernel.ofm
    _, width, depth = ofm.shape
    return (
        not kernel.operation.is_whole
        and (window.height, window.pad_top, window.upscale) == (1, 0, Upscale.NONE)
        and width >= _NARROWEST_TILE * _TILE_COUNTS[0]
        and (ofm.stride_x, width * depth) == (depth, math.prod(ofm.tensor.shape))
        and all(
            view.shape.height == 1 and view.dtype.size_bytes == view.tensor.dtype.size_bytes
            for view in (*kernel.reads, ofm)
        )
    )


def _tile_count(layers: Sequence[Kernel], inner: set[Tensor]) -> int:
    """The fewest tiles that are small beside what stays whole, as far as their halos allow."""
    views = (view for layer in layers for view in (*layer.reads, layer.ofm))
    whole_bytes = sum(_size_bytes(t) for t in {v.tensor for v in views} - inner if t.data is None)
    narrowest = min(layer.ofm.shape.width for layer in layers)
    best = 0
    for count in _TILE_COUNTS if inner else ():
        columns = _columns(layers, inner, count // 2, count)
        shares = (len(part) / k.ofm.shape.width for k, part in zip(layers, columns, strict=True))
        if narrowest < count * _NARROWEST_TILE or count * sum(shares) > _MOST_WORK * len(layers):
            break
        best = count
        if max(map(operand_bytes, layers)) <= count * _TILE_SHARE * whole_bytes:
            return count
    return best if best >= _MANY_TILES else 0


def _columns(layers: Sequence[Kernel], inner: set[Tensor], number: int, count: int) -> list[range]:
    """The output columns of each layer in one tile: its own share, and what later layers read."""
    needed: dict[Tensor, list[int]] = defaultdict(list)  # first and last elements
    found = []
    for layer in reversed(layers):
        _, width, depth = layer.ofm.shape
        ends = [element // depth for element in needed[layer.ofm.tensor]]
        if layer.ofm.tensor not in inner or not ends:
            ends += number * width // count, (number + 1) * width // count - 1
        found.append(range(min(ends), max(ends) + 1))
        for view in layer.reads:
            part, _ = _read(layer, view, found[-1])
            last = part.offset + (part.shape.width - 1) * part.stride_x + part.shape.depth - 1
            needed[view.tensor] += part.offset, last
    return found[::-1]


def _read(layer: Kernel, view: View, columns: range) -> tuple[View, int]:
    """What some output columns read of an input, and the padding on its left."""
    window = layer.window
    if view.shape.width == 1:
        return view, window.pad_left
    start = columns.start * window.stride_x - window.pad_left
    end = min(start + (len(columns) - 1) * window.stride_x + window.span_x, view.shape.width)
    return _cut(view, range(max(start, 0), end)), max(-start, 0)


def _cut(view: View, columns: range) -> View:
    shape = view.shape._replace(width=len(columns))
    return view._replace(shape=shape, offset=view.offset + columns.start * view.stride_x)


def _tile(layers: Sequence[Kernel], inner: set[Tensor], number: int, count: int) -> list[Kernel]:
    homes: dict[Tensor, tuple[Tensor, int]] = {}  # the tile's own tensor, and its first element

    def housed(view: View) -> View:
        tensor, first = homes.get(view.tensor, (view.tensor, 0))
        moved = view._replace(tensor=tensor)
        return make_view(moved, view.shape, view.offset - first, view.stride_y, view.stride_x)

    kernels = []
    for layer, columns in zip(layers, _columns(layers, inner, number, count), strict=True):
        ofm, old = _cut(layer.ofm, columns), layer.ofm.tensor
        if old in inner:
            shape = Size(1, len(columns), ofm.shape.depth)
            homes[old] = Tensor(f"{old.name} (tile {number})", shape, old.dtype), ofm.offset
        ifm, pad_left = _read(layer, layer.ifm, columns)
        ifm2 = layer.ifm2
        kernels.append(
            layer._replace(
                ifm=housed(ifm),
                ifm2=housed(_read(layer, ifm2, columns)[0]) if isinstance(ifm2, View) else ifm2,
                ofm=housed(ofm),
                window=layer.window._replace(pad_left=pad_left),
            )
        )
    return kernels
