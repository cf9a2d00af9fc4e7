"""The search for the output block and traversal that make an operation quickest."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from npuc_ethosu.costs.kernel import KernelCost, KernelModel, window_steps
from npuc_ethosu.hardware import BRICK_DEPTH, Accelerator, round_up
from npuc_ethosu.program import Operation, Size
from npuc_ethosu.shape import KernelShape, Ports
from npuc_ethosu.shram import Buffers
from npuc_ethosu.stream.jobs import Blocking


def prefers_part_kernel_first(shape: KernelShape) -> bool:
    """Whether that traversal pads a convolution's weights less. It is the same for any stripe."""
    if shape.operation is not Operation.CONV:
        return False
    return shape.ifm.depth <= 8 or window_steps(shape, True) < window_steps(shape, False)


@lru_cache(maxsize=8192)
def best_blocking(
    shape: KernelShape,
    ports: Ports,
    npu: Accelerator,
    block_depth: int | None = None,
    part_kernel_first: bool | None = None,
) -> tuple[Blocking, KernelCost]:
    """The legal blocking with the fewest estimated cycles.

    Encoded weights fix `block_depth` and `part_kernel_first`; None leaves them to the search.
    """
    if part_kernel_first is None:
        part_kernel_first = prefers_part_kernel_first(shape)
    model = KernelModel(shape, part_kernel_first, ports, npu)
    depths = (block_depth,) if block_depth else _depths(shape.ofm.depth, npu)
    costs = {
        block: model.cost(block)
        for depth in depths
        for block in _largest_blocks(shape.ofm, depth, model.buffers, npu)
    }
    if not costs:
        raise ValueError(f"no block of depth {block_depth} fits in SHRAM")
    block = min(costs, key=lambda block: costs[block].cycles)
    return Blocking(block, part_kernel_first), costs[block]


def _depths(depth: int, npu: Accelerator) -> tuple[int, ...]:
    """A block that splits the output's depth does so at whole bricks."""
    whole = round_up(depth, npu.micro_block.depth)
    splits = tuple(n for n in _even_splits(depth, BRICK_DEPTH, npu.max_block.depth) if n < depth)
    return (*splits, whole) if whole <= npu.max_block.depth else splits


@lru_cache(maxsize=1024)
def _even_splits(length: int, multiple: int, limit: int) -> tuple[int, ...]:
    """The least size for each number of blocks along an axis, rising. Others only waste room."""
    sizes = range(multiple, min(round_up(length, multiple), limit) + 1, multiple)
    return tuple({-(-length // size): size for size in reversed(sizes)}.values())[::-1]


def _largest_blocks(ofm: Size, depth: int, buffers: Buffers, npu: Accelerator) -> Iterator[Size]:
    """For each height, the widest block that fits."""
    widths = list(_even_splits(ofm.width, npu.micro_block.width, npu.max_block.width))
    for height in _even_splits(ofm.height, npu.micro_block.height, npu.max_block.height):
        while widths and buffers.banks(Size(height, widths[-1], depth)) is None:
            widths.pop()
        if not widths:
            return
        yield Size(height, widths[-1], depth)
