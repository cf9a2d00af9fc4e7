"""All that an operation's cost and legal blocks depend on, as small hashable records."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from npuc.target import Memory
from npuc_ethosu.ir.program import Kernel, Operation, Sampling, Size, Upscale, View, Window


class Access(NamedTuple):
    """How a feature map lies in memory. `dense` is NHWC with no gap from a pixel to the next."""

    element_bytes: int
    bricks: bool
    dense: bool


class ChainLink(NamedTuple):
    """A later member of a chain. `operand` is set only if it has one in memory."""

    operation: Operation
    input_bytes: int
    operand: Access | None = None
    operand_shape: Size | None = None


class KernelShape(NamedTuple):
    """One command's work. `ifm` is what it really reads, and the window's pads do not matter.

    `operands` counts a scalar too, but `ifm2_access` is set only for a second input in memory.
    `activation` is "table", "builtin" or empty. The byte counts are encoded, for all cores.
    """

    operation: Operation
    ofm: Size
    ifm: Size
    window: Window
    ifm_access: Access
    ofm_access: Access
    operands: int = 1
    ifm2_access: Access | None = None
    ifm2_is_one_element: bool = False
    activation: str = ""
    weight_bytes: int = 0
    scale_bytes: int = 0
    ifm2_shape: Size | None = None
    chain: tuple[ChainLink, ...] = ()
    sampling: tuple[Sampling, ...] = ()


class Ports(NamedTuple):
    """The memory that holds each operand. `ifm2` defaults to `ifm`, and `scales` to `weights`.

    `chain` has one for each of a kernel's `chain_operands`, which also default to `ifm`.
    """

    ifm: Memory
    ofm: Memory
    weights: Memory
    ifm2: Memory | None = None
    scales: Memory | None = None
    chain: tuple[Memory, ...] = ()


def input_length(outputs: int, stride: int, span: int, padding: int, upscale: Upscale) -> int:
    """The input rows or columns under `outputs` windows that cover `padding` in all."""
    length = (outputs - 1) * stride + span - padding
    return max(1, length if upscale is Upscale.NONE else (length + 1) // 2)


def kernel_shape(
    kernel: Kernel,
    size: Size | None = None,
    *,
    ifm_bricks: bool = False,
    ifm2_bricks: bool = False,
    ofm_bricks: bool = False,
    weight_bytes: int = 0,
    scale_bytes: int = 0,
    chain_bricks: Iterable[bool] = (),
) -> KernelShape:
    """The shape of a command that computes `size` of the kernel's output, by default all of it."""
    size = size or kernel.ofm.shape
    window, whole = kernel.window, kernel.ifm.shape
    rows = input_length(size.height, window.stride_y, window.span_y, 0, window.upscale)
    columns = input_length(size.width, window.stride_x, window.span_x, 0, window.upscale)
    depth = whole.depth if kernel.operation.sums_depth else size.depth
    ifm2 = kernel.ifm2 if isinstance(kernel.ifm2, View) else None
    activation = kernel.activation
    shape = KernelShape(
        kernel.operation,
        size,
        Size(min(rows, whole.height), min(columns, whole.width), depth),
        window._replace(pad_top=0, pad_left=0),
        _access(kernel.ifm, depth, ifm_bricks),
        _access(kernel.ofm, size.depth, ofm_bricks),
        1 if kernel.ifm2 is None else 2,
        ifm2 and _access(ifm2, size.depth, ifm2_bricks),
        ifm2 is not None and ifm2.shape == (1, 1, 1),
        "table" if activation.table else "builtin" if activation.builtin else "",
        weight_bytes,
        scale_bytes,
        ifm2 and Size(*map(min, size, ifm2.shape)),
        tuple(_links(kernel, size, iter(chain_bricks))) if kernel.chain else (),
    )
    if not kernel.operation.is_whole:
        return shape
    return shape._replace(
        ofm=kernel.computed,
        ifm=whole,
        ifm_access=_access(kernel.ifm, whole.depth, ifm_bricks),
        ifm2_access=ifm2 and _access(ifm2, ifm2.shape.depth, ifm2_bricks),
        ifm2_shape=ifm2 and ifm2.shape,
        sampling=kernel.sampling,
    )


def _links(kernel: Kernel, size: Size, bricks: Iterator[bool]) -> Iterator[ChainLink]:
    for before, member in pairwise(kernel.chain):
        link = ChainLink(member.operation, member.ifm.dtype.size_bytes)
        for view in member.reads:
            if view.tensor is not before.ofm.tensor:
                access = _access(view, size.depth, next(bricks, False))
                link = link._replace(
                    operand=access, operand_shape=Size(*map(min, size, view.shape))
                )
        yield link


def _access(view: View, depth: int, bricks: bool) -> Access:
    return Access(view.dtype.size_bytes, bricks, not bricks and view.stride_x == depth)
