"""Swaps the height and width of a whole program, for maps that are tall and narrow.

The MAC unit takes pixels two abreast, and a burst runs along a row. So a spectrogram that is five
pixels wide leaves a sixth of the MACs idle, where one that is 25 wide leaves few.
"""

from __future__ import annotations

from dataclasses import replace

from npuc_ethosu.arch import Limits
from npuc_ethosu.arch.unconfirmed import kernel_settings
from npuc_ethosu.ir.program import Kernel, Program, Size, Tensor, View, Window
from npuc_ethosu.ir.views import make_view, transposed_strides


def transposed(program: Program, limits: Limits) -> Program | None:
    """None if no inner tensor is taller than wide, or some kernel cannot be turned."""
    views: dict[Tensor, list[View]] = {}
    for kernel in program.kernels:
        for view in *kernel.reads, kernel.ofm:
            views.setdefault(view.tensor, []).append(view)
    turned = {
        tensor: replace(tensor, shape=_swapped(tensor.shape), is_transposed=True)
        for tensor, seen in views.items()
        if tensor.value is None
        and tensor.data is None
        and min(tensor.shape[:2]) > 1
        and all(map(_is_box, seen))
    }
    if not any(tensor.shape.height > tensor.shape.width for tensor in turned):
        return None
    kernels = []
    for kernel in program.kernels:
        if any(view.tensor in turned for view in (*kernel.reads, kernel.ofm)):
            if kernel.operation.is_whole:
                return None
            new = _kernel(kernel, turned)
            most_rows = limits.max_window_height if kernel.weights else limits.max_pool_height
            has_new_setting = not set(kernel_settings(new)) <= set(kernel_settings(kernel))
            if new.window.span_y > most_rows or has_new_setting:
                return None
            kernel = new
        kernels.append(kernel)
    return Program(kernels, program.tensors)


def _is_box(view: View) -> bool:
    """Whether it steps along its tensor's rows and columns, and keeps within them."""
    _, width, depth = view.tensor.shape
    x, channel = divmod(view.offset % (width * depth), depth)
    return (
        view.dtype.size_bytes == view.tensor.dtype.size_bytes
        and (view.shape.height == 1 or view.stride_y % (width * depth) == 0)
        and (view.shape.width == 1 or view.stride_x % depth == 0)
        and x + (view.shape.width - 1) * view.stride_x // depth < width
        and channel + view.shape.depth <= depth
    )


def _kernel(kernel: Kernel, turned: dict[Tensor, Tensor]) -> Kernel:
    def view(old: View) -> View:
        offset, stride_y, stride_x = old.offset, old.stride_y, old.stride_x
        if old.tensor in turned:
            offset, stride_y, stride_x = transposed_strides(old)
            old = old._replace(tensor=turned[old.tensor])
        return make_view(old, _swapped(old.shape), offset, stride_x, stride_y)

    window, weights = kernel.window, kernel.weights
    return kernel._replace(
        ifm=view(kernel.ifm),
        ifm2=view(kernel.ifm2) if isinstance(kernel.ifm2, View) else kernel.ifm2,
        ofm=view(kernel.ofm),
        window=Window(
            *(window.width, window.height),
            *(window.stride_x, window.stride_y),
            *(window.dilation_x, window.dilation_y),
            *(window.pad_left, window.pad_top),
            window.upscale,
        ),
        weights=weights and replace(weights, values=weights.values.swapaxes(1, 2)),
    )


def _swapped(size: Size) -> Size:
    return Size(size.width, size.height, size.depth)
