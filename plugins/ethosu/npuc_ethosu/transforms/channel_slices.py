"""Runs an expansion and the strided window after it a slice of their channels at a time.

The rolling buffer between the two is the largest in a MobileNet. If each slice computes the rows
that the window shares with its last stripe again, the slices can take turns in one small buffer.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from npuc_ethosu.arch import BRICK_DEPTH, round_up
from npuc_ethosu.arch.layouts import dense_row_bytes
from npuc_ethosu.ir.program import Kernel, Operation, Program, Tensor, Upscale, View, Weights
from npuc_ethosu.ir.views import make_view, whole_view
from npuc_ethosu.lower.patterns.weights import with_values

_CHANNELWISE = (Operation.DEPTHWISE, Operation.MAX_POOL, Operation.AVERAGE_POOL)
_MOST_SLICES = 6  # each takes two commands for every stripe
_MOST_WORK = 2.5  # of the expansion, as a multiple of that without recomputation
_WORTH_SLICING = 0.06  # of the largest input or output, which no schedule goes far below


def in_channel_slices(program: Program) -> Program | None:
    """For the first pair of layers that gains enough: the input is still live there."""
    kernels = program.kernels
    uses = Counter(view.tensor for kernel in kernels for view in (*kernel.reads, kernel.ofm))
    floor = max(tensor.size_bytes for tensor in program.tensors.values())
    for index, pair in enumerate(pairwise(kernels)):
        is_alone = uses[pair[0].ofm.tensor] == 2
        if is_alone and _is_pair(*pair) and _saved_bytes(*pair) >= _WORTH_SLICING * floor:
            sliced = [*kernels[:index], *_slices(*pair), *kernels[index + 2 :]]
            return Program(sliced, program.tensors)
    return None


def _is_pair(expansion: Kernel, reader: Kernel) -> bool:
    tensor, window = expansion.ofm.tensor, reader.window
    views = (view._replace(zero_point=0) for view in (expansion.ofm, reader.ifm))
    return (
        expansion.operation is Operation.CONV
        and reader.operation in _CHANNELWISE
        and tensor.value is None
        and all(view == whole_view(tensor) for view in views)
        and expansion.ifm.tensor is not reader.ofm.tensor
        and expansion.window.upscale is window.upscale is Upscale.NONE
        and window.stride_y <= window.span_y <= _MOST_WORK * window.stride_y
        and window.stride_y > 1
    )


def _slice_depth(depth: int) -> int:
    return round_up(math.ceil(depth / _MOST_SLICES), BRICK_DEPTH)


def _saved_bytes(expansion: Kernel, reader: Kernel) -> float:
    """The expansion's input must now hold the rows that are computed again."""
    tensor, window = expansion.ofm.tensor, reader.window
    share = 1 - _slice_depth(tensor.shape.depth) / tensor.shape.depth
    return window.span_y * (share * dense_row_bytes(tensor) - dense_row_bytes(expansion.ifm.tensor))


def _slices(expansion: Kernel, reader: Kernel) -> Iterator[Kernel]:
    old = expansion.ofm.tensor
    step = _slice_depth(old.shape.depth)
    for first in range(0, old.shape.depth, step):
        channels = slice(first, min(first + step, old.shape.depth))
        shape = old.shape._replace(depth=channels.stop - first)
        name = f"{old.name} (channels from {first})"
        between = whole_view(Tensor(name, shape, old.dtype, is_recomputed=True))
        yield expansion._replace(
            ofm=between._replace(zero_point=expansion.ofm.zero_point),
            weights=_weights_of(expansion, channels),
        )
        yield reader._replace(
            ifm=between._replace(zero_point=reader.ifm.zero_point),
            ofm=_view_of(reader.ofm, channels),
            weights=_weights_of(reader, channels),
        )


def _weights_of(kernel: Kernel, channels: slice) -> Weights | None:
    return kernel.weights and with_values(kernel.weights, kernel.weights.values[channels], channels)


def _view_of(view: View, channels: slice) -> View:
    shape = view.shape._replace(depth=channels.stop - channels.start)
    return make_view(view, shape, view.offset + channels.start, view.stride_y, view.stride_x)
