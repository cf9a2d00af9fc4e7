"""Forms of a convolution whose windows take fewer steps of the MAC unit.

A step takes four taps of eight input channels, or one tap of 32. A 3x3 window therefore fills only
nine of the twelve places in its three steps, and fewer where it lies over padding.
"""

from __future__ import annotations

from dataclasses import replace

from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Kernel, Operation, Size, Upscale
from npuc_ethosu.ir.views import make_view

_TAPS_IN_A_STEP = 4
_MOST_EDGE_ROWS = 3  # at the top, and at the bottom


def with_narrow_pixels(kernel: Kernel, limits: Limits) -> Kernel | None:
    """Reads each pixel as two or three with fewer channels, in a window as many times as wide.

    Two windows of nine taps take six steps, but one of 18 takes five.
    """
    window, ifm = kernel.window, kernel.ifm
    height, width, depth = ifm.shape
    lanes = limits.input_lanes
    narrow = lanes if depth <= limits.max_stride * lanes else 2 * lanes
    parts, rest = divmod(depth, narrow)
    area = window.height * window.width
    if (
        kernel.operation is not Operation.CONV
        or kernel.weights is None
        or (rest, ifm.stride_x, window.dilation_x, window.upscale) != (0, depth, 1, Upscale.NONE)
        or window.stride_x * parts > limits.max_stride
        or area == 1
        or _steps(parts * area) >= parts * _steps(area)
        or width * parts > limits.max_extent
        or window.span_y * window.width * parts > limits.max_window_area
        or window.width * parts > limits.max_pad
    ):
        return None
    values = kernel.weights.values
    return kernel._replace(
        ifm=ifm._replace(shape=Size(height, width * parts, narrow), stride_x=narrow),
        window=window._replace(
            width=window.width * parts,
            stride_x=window.stride_x * parts,
            pad_left=window.pad_left * parts,
        ),
        weights=replace(kernel.weights, values=values.reshape(*values.shape[:2], -1, narrow)),
    )


def _steps(taps: int) -> int:
    return -(-taps // _TAPS_IN_A_STEP)


def edge_rows(kernel: Kernel) -> tuple[range, range]:
    """The first and the last output rows whose windows lie partly over padding, outermost first."""
    height, window = kernel.ofm.shape.height, kernel.window
    if kernel.weights is None or window.upscale is not Upscale.NONE or window.height == 1:
        return range(0), range(0)

    def edge(rows: range) -> range:
        rows = rows[: min(_MOST_EDGE_ROWS, (height - 1) // 2)]
        is_edge = [0 < len(taps_inside(kernel, row)) < window.height for row in rows]
        return rows[: [*is_edge, False].index(False)]

    return edge(range(height)), edge(range(height)[::-1])


def taps_inside(kernel: Kernel, row: int) -> range:
    """The rows of that output row's windows that are not over padding."""
    window = kernel.window
    start = row * window.stride_y - window.pad_top
    first = max(-(start // window.dilation_y), 0)
    end = -((start - kernel.ifm.shape.height) // window.dilation_y)
    return range(first, min(end, window.height))


def one_row(kernel: Kernel, row: int) -> Kernel:
    """An output row, without the weights that would meet only padding."""
    assert kernel.weights is not None
    window, taps = kernel.window, taps_inside(kernel, row)
    trimmed = kernel._replace(
        window=window._replace(
            height=len(taps), pad_top=window.pad_top - taps.start * window.dilation_y
        ),
        weights=replace(kernel.weights, values=kernel.weights.values[:, taps.start : taps.stop]),
    )
    return some_rows(trimmed, range(row, row + 1))


def some_rows(kernel: Kernel, rows: range) -> Kernel:
    """Those output rows, from just the input rows that they need."""
    window, ifm, ofm = kernel.window, kernel.ifm, kernel.ofm
    start = rows.start * window.stride_y - window.pad_top
    end = min(start + (len(rows) - 1) * window.stride_y + window.span_y, ifm.shape.height)
    ifm, ofm = (
        make_view(
            view,
            view.shape._replace(height=len(part)),
            view.offset + part.start * view.stride_y,
            view.stride_y,
            view.stride_x,
        )
        for view, part in ((ifm, range(max(start, 0), end)), (ofm, rows))
    )
    return kernel._replace(ifm=ifm, ofm=ofm, window=window._replace(pad_top=max(-start, 0)))
