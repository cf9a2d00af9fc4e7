"""Cuts one tile, some of the columns with their halo, out of a run of layers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from npuc_ethosu.ir.program import Kernel, Tensor, View
from npuc_ethosu.ir.views import make_view


def tile_columns(
    layers: Sequence[Kernel], inner: set[Tensor], number: int, count: int
) -> list[range]:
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


def tile(layers: Sequence[Kernel], inner: set[Tensor], number: int, count: int) -> list[Kernel]:
    """The kernels of one tile of `count`. It has its own part of each `inner` tensor."""
    homes: dict[Tensor, tuple[Tensor, int]] = {}  # the tile's own tensor, and its first element

    def housed(view: View) -> View:
        tensor, first = homes.get(view.tensor, (view.tensor, 0))
        moved = view._replace(tensor=tensor)
        stride_y = view.stride_y if tensor is view.tensor else tensor.row_elements
        return make_view(moved, view.shape, view.offset - first, stride_y, view.stride_x)

    kernels = []
    for layer, columns in zip(layers, tile_columns(layers, inner, number, count), strict=True):
        ofm, old = _cut(layer.ofm, columns), layer.ofm.tensor
        if old in inner:
            homes[old] = Tensor(f"{old.name} (tile {number})", ofm.shape, old.dtype), ofm.offset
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
