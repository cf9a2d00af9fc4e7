"""Kernels as stages: one iteration for each output row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from npuc.schedule import Access, Stage
from npuc_ethosu.ir.program import Kernel, Tensor, Upscale, View, Window
from npuc_ethosu.scheduler.storage import Storage


def stage_of(
    kernel: Kernel,
    numbers: Mapping[Tensor, int],
    storages: Sequence[Storage],
    may_stripe: bool = True,
) -> Stage:
    height = kernel.ofm.shape.height

    def access(view: View, window: Window, iterations: int = height) -> Access:
        number = numbers[view.tensor]
        return _access(number, storages[number], view, window, iterations)

    window = Window() if kernel.operation.is_elementwise else kernel.window
    first, *others = kernel.reads
    reads = access(first, window), *(access(view, Window()) for view in others)
    if kernel.operation.is_whole:
        reads, may_stripe = tuple(access(view, Window(), 1) for view in kernel.reads), False
    write = access(kernel.ofm, Window())
    granule = _granule(kernel, window) if write.stride and may_stripe else height
    return Stage(kernel.ofm.tensor.name, height, reads, write, granule)


def _access(number: int, storage: Storage, view: View, window: Window, iterations: int) -> Access:
    first, step, extent = storage.rows_of(view)
    end = first + (view.shape.height - 1) * step + extent
    upscaled = window.upscale is not Upscale.NONE
    if iterations == 1 or view.shape.height == 1 or (upscaled and (step, extent) != (1, 1)):
        return Access(number, first, end, 0, end - first, first)
    if upscaled:
        return Access(
            number, first, end, window.stride_y, window.span_y, 2 * first - window.pad_top, 2
        )
    stride, offset = window.stride_y * step, first - window.pad_top * step
    return Access(number, first, end, stride, (window.span_y - 1) * step + extent, offset)


def _granule(kernel: Kernel, window: Window) -> int:
    """The output rows at whose multiples a kernel can be cut; all of them if it cannot."""
    height = kernel.ofm.shape.height
    upscaled = window.upscale is not Upscale.NONE
    input_rows = kernel.ifm.shape.height * (2 if upscaled else 1)
    last_start = (height - 1) * window.stride_y - window.pad_top
    if window.pad_top >= window.span_y or last_start >= input_rows:
        return height  # a stripe could lie wholly in the padding, and have no input
    if not upscaled:
        return 1
    # Upscaling starts afresh at a stripe's first input row. A stripe that starts between two can
    # stand one row of padding in for the inserted zeros, but nothing for a repeated row.
    if window.pad_top % 2 and (window.upscale is Upscale.NEAREST or height % 2):
        return height
    return 2
