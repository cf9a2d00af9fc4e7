"""Views single rows as columns, so that a 1-D network can be cut into stripes too.

A row of pixels and a column of them are the same bytes. The MAC unit takes pixels two abreast, so a
column can take twice the cycles: only the kernels with the largest operands are turned.
"""

from __future__ import annotations

from dataclasses import replace

from npuc_ethosu.arch import Limits
from npuc_ethosu.ir.program import Kernel, Program, Size, Upscale, View, Weights, Window
from npuc_ethosu.ir.views import make_view
from npuc_ethosu.transforms.tiles import operand_bytes

_SHORTEST_ROW = 8  # pixels
_LARGE_SHARE = 1 / 3  # of the largest kernel's operands


def has_large_rows(program: Program, limits: Limits) -> bool:
    return bool(_large_rows(program, limits))


def as_columns(program: Program, limits: Limits) -> Program:
    """Changes the shapes of the program's tensors, so the program itself is used up."""
    turned = _large_rows(program, limits)
    for index in turned:
        kernel = program.kernels[index]
        for view in *kernel.reads, kernel.ofm:
            height, width, depth = view.tensor.shape
            if height == 1:
                view.tensor.shape = Size(width, 1, depth)
    weights: dict[Weights | None, Weights | None] = {None: None}
    kernels = list(program.kernels)
    for index in turned:
        kernel = kernels[index]
        if (old := kernel.weights) and old not in weights:
            weights[old] = replace(old, values=old.values.swapaxes(1, 2))
        window = kernel.window
        kernels[index] = kernel._replace(
            ifm=_column(kernel.ifm),
            ifm2=_column(kernel.ifm2) if isinstance(kernel.ifm2, View) else kernel.ifm2,
            ofm=_column(kernel.ofm),
            window=Window(
                height=window.width,
                stride_y=window.stride_x,
                dilation_y=window.dilation_x,
                pad_top=window.pad_left,
            ),
            weights=weights[old],
        )
    return Program(kernels, program.tensors)


def _large_rows(program: Program, limits: Limits) -> list[int]:
    sizes = [operand_bytes(kernel) for kernel in program.kernels]
    least_bytes = _LARGE_SHARE * max(sizes, default=0)
    return [
        index
        for index, kernel in enumerate(program.kernels)
        if sizes[index] >= least_bytes and _is_row(kernel, limits)
    ]


def _is_row(kernel: Kernel, limits: Limits) -> bool:
    """Whether it walks along one row, of tensors that have no other."""
    window = kernel.window
    return (
        not kernel.operation.is_whole
        and kernel.ofm.shape.width >= _SHORTEST_ROW
        and (window.height, window.pad_top, window.upscale) == (1, 0, Upscale.NONE)
        and window.span_x <= limits.max_window_height
        and all(
            view.shape.height == 1
            and view.stride_x > 0
            and 1 in (view.tensor.shape.height, view.tensor.shape.width)
            for view in (*kernel.reads, kernel.ofm)
        )
    )


def _column(row: View) -> View:
    _, width, depth = row.shape
    return make_view(row, Size(width, 1, depth), row.offset, row.stride_x, depth)
