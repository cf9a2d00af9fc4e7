"""Runs large layers one tile of their columns after another.

Each tile computes the halo that it needs again, so the tensors between the layers hold one tile.
A 1-D network has no rows to cut, and unlike a column, a tile keeps the whole MAC unit busy. A tile
of a 2-D network is then cut into stripes too, and has narrower rolling buffers.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from npuc_ethosu.arch.layouts import keeps_to_rows
from npuc_ethosu.ir.program import Kernel, Program, Tensor, Upscale
from npuc_ethosu.transforms.tile_cuts import tile, tile_columns

_LARGE_SHARE = 1 / 8  # of the largest kernel's operands
_TILE_SHARE = 1 / 4  # of what stays whole, below which smaller tiles gain little
_TILE_COUNTS = 4, 8, 16, 32, 64
_MANY_TILES = 16  # fewer that are still large lose to stripes of columns
_NARROWEST_TILE = 16  # pixels
_TALL_TILE_COUNTS, _NARROWEST_TALL_TILE = (2, 4), 6
# As a multiple of the rolling buffers. Each tall tile loads them again, and may encode them anew.
_MOST_WEIGHTS = 3
_MOST_WORK = 1.15  # as a multiple of that without halos


def operand_bytes(kernel: Kernel) -> int:
    tensors = {view.tensor for view in (*kernel.reads, kernel.ofm) if view.tensor.data is None}
    return sum(tensor.size_bytes for tensor in tensors)


def as_tiles(program: Program) -> Program | None:
    """Of single rows. None if no run of layers is long enough for tiles."""
    return _tiled(program, _is_long_row, _tile_count)


def as_tall_tiles(program: Program) -> Program | None:
    """None if no run of layers has rolling buffers that are large enough."""
    return _tiled(program, _is_wide_image, _tall_tile_count)


def _tiled(
    program: Program,
    suits: Callable[[Kernel], bool],
    count_for: Callable[[Sequence[Kernel], set[Tensor]], int],
) -> Program | None:
    users: dict[Tensor, set[int]] = defaultdict(set)
    for index, kernel in enumerate(program.kernels):
        for view in *kernel.reads, kernel.ofm:
            users[view.tensor].add(index)
    kernels, done = [], 0
    for run in _runs(program.kernels, suits):
        layers = program.kernels[run.start : run.stop]
        written = (layer.ofm.tensor for layer in layers)
        inner = {t for t in written if t.value is None and all(user in run for user in users[t])}
        if count := count_for(layers, inner):
            kernels += program.kernels[done : run.start]
            kernels += (each for n in range(count) for each in tile(layers, inner, n, count))
            done = run.stop
    return Program(kernels + program.kernels[done:], program.tensors) if done else None


def _runs(kernels: Sequence[Kernel], suits: Callable[[Kernel], bool]) -> Iterator[range]:
    """Neighbouring large kernels, each of which writes all of a tensor."""
    least_bytes = _LARGE_SHARE * max(map(operand_bytes, kernels), default=0)
    start, touched = 0, set[Tensor]()
    for index, kernel in enumerate(kernels):
        reads = {view.tensor for view in kernel.reads}
        fits = operand_bytes(kernel) >= least_bytes and suits(kernel)
        if not fits or kernel.ofm.tensor in touched | reads:
            if index - start > 1:
                yield range(start, index)
            start, touched = index + 1, set()
        else:
            touched |= {*reads, kernel.ofm.tensor}
    if len(kernels) - start > 1:
        yield range(start, len(kernels))


def _is_long_row(kernel: Kernel) -> bool:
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


def _is_wide_image(kernel: Kernel) -> bool:
    """Each of its views must have its tensor's rows, and each window some input."""
    window, ofm = kernel.window, kernel.ofm
    last_start = (ofm.shape.width - 1) * window.stride_x - window.pad_left
    return (
        not kernel.operation.is_whole
        and window.upscale is Upscale.NONE
        and window.pad_left < window.span_x
        and last_start < kernel.ifm.shape.width
        and ofm.shape.height > 1
        and ofm.shape.width >= _NARROWEST_TALL_TILE * _TALL_TILE_COUNTS[0]
        and (ofm.shape, ofm.stride_x) == (ofm.tensor.shape, ofm.shape.depth)
        and all(
            view.offset < view.stride_y == view.tensor.row_elements
            and keeps_to_rows(view)
            and view.dtype.size_bytes == view.tensor.dtype.size_bytes
            for view in (*kernel.reads, ofm)
        )
    )


def _tile_count(layers: Sequence[Kernel], inner: set[Tensor]) -> int:
    """The fewest tiles that are small beside what stays whole, as far as their halos allow."""
    whole_bytes, best = _whole_bytes(layers, inner), 0
    for count in _TILE_COUNTS if inner else ():
        if not _has_small_halos(layers, inner, count, _NARROWEST_TILE):
            break
        best = count
        if max(map(operand_bytes, layers)) <= count * _TILE_SHARE * whole_bytes:
            return count
    return best if best >= _MANY_TILES else 0


def _tall_tile_count(layers: Sequence[Kernel], inner: set[Tensor]) -> int:
    """Unlike stripes, tiles keep the whole input beside the whole output.

    So tiles are halved only while their rolling buffers outweigh those.
    """
    rows = dict.fromkeys(inner, 1)
    for layer in layers:
        if layer.ifm.tensor in inner:
            rows[layer.ifm.tensor] = max(rows[layer.ifm.tensor], layer.window.span_y)
    rolling_bytes = sum(t.size_bytes * count // t.shape.height for t, count in rows.items())
    if sum(k.weights.values.size for k in layers if k.weights) > _MOST_WEIGHTS * rolling_bytes:
        return 0
    counts = (
        count
        for count in _TALL_TILE_COUNTS
        if 2 * rolling_bytes >= count * _whole_bytes(layers, inner)
        and _has_small_halos(layers, inner, count, _NARROWEST_TALL_TILE)
    )
    return max(counts, default=0)


def _whole_bytes(layers: Sequence[Kernel], inner: set[Tensor]) -> int:
    tensors = {view.tensor for layer in layers for view in (*layer.reads, layer.ofm)}
    return sum(tensor.size_bytes for tensor in tensors - inner if tensor.data is None)


def _has_small_halos(
    layers: Sequence[Kernel], inner: set[Tensor], count: int, narrowest: int
) -> bool:
    if min(layer.ofm.shape.width for layer in layers) < count * narrowest:
        return False
    columns = tile_columns(layers, inner, count // 2, count)
    shares = (len(part) / k.ofm.shape.width for k, part in zip(layers, columns, strict=True))
    return count * sum(shares) <= _MOST_WORK * len(layers)
