"""The search for the output block and traversal that make an operation quickest."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter

from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.costs import KernelModel, window_steps
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.u55.shram import Buffers
from npuc_ethosu.arch.units import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Operation, Size
from npuc_ethosu.ir.shape import KernelShape, Ports

_WORTH_SHRINKING = 0.02  # as the share of an operation's cycles that filling and draining take


def prefers_part_kernel_first(shape: KernelShape) -> bool:
    """Whether that traversal pads a convolution's weights less. It is the same for any stripe."""
    if shape.operation is not Operation.CONV:
        return False
    return shape.ifm.depth <= 8 or window_steps(shape, True) < window_steps(shape, False)


@lru_cache(maxsize=8192)
def best_block_config(
    shape: KernelShape,
    ports: Ports,
    npu: Accelerator,
    block_depth: int | None = None,
    part_kernel_first: bool | None = None,
) -> tuple[U55BlockConfig, KernelCost]:
    """The legal configuration with the fewest estimated cycles.

    Encoded weights fix `block_depth` and `part_kernel_first`; None leaves them to the search.
    """
    if part_kernel_first is None:
        part_kernel_first = prefers_part_kernel_first(shape)
    model = KernelModel(shape, part_kernel_first, ports, npu)
    depths = (block_depth,) if block_depth else _depths(shape.ofm.depth, npu)
    blocks = [
        b for depth in depths for b in _promising_blocks(shape.ofm, depth, model.buffers, npu)
    ]
    if not blocks:
        raise ValueError(f"no block of depth {block_depth} fits in SHRAM")
    block, cost = min(((block, model.cost(block)) for block in blocks), key=_cycles)
    # Large blocks read least, but smaller ones fill and drain the pipeline sooner.
    while cost.fill_cycles + cost.drain_cycles > _WORTH_SHRINKING * cost.cycles:
        halves = [(half, model.cost(half)) for half in _halves(block, shape.ofm, npu)]
        best = min([(block, cost), *halves], key=_cycles)
        if best[0] is block:
            break
        block, cost = best
    return U55BlockConfig(block, part_kernel_first), cost


def _cycles(candidate: tuple[Size, KernelCost]) -> int:
    """Between blocks that are about as quick, the larger wins: it leans less on the model."""
    return candidate[1].cycles + 4 * candidate[1].blocks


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


def _promising_blocks(ofm: Size, depth: int, buffers: Buffers, npu: Accelerator) -> list[Size]:
    """Of the widest block for each height, those that read the weights and the input least."""
    widths = list(_even_splits(ofm.width, npu.micro_block.width, npu.max_block.width))
    found = []
    for height in _even_splits(ofm.height, npu.micro_block.height, npu.max_block.height):
        widest = buffers.widest(height, depth)
        while widths and widths[-1] > widest:
            widths.pop()
        if not widths:
            break
        width = widths[-1]
        positions = -(-ofm.height // height) * -(-ofm.width // width)
        pixels = positions * buffers.ifm_rows(height) * buffers.ifm_columns(width)
        found.append((positions, pixels, height, width))
    if not found:
        return []
    chosen = min(found), min(found, key=itemgetter(1))
    return [Size(height, width, depth) for _, _, height, width in dict.fromkeys(chosen)]


def _halves(block: Size, ofm: Size, npu: Accelerator) -> Iterator[Size]:
    """The block with twice as many along y, or along x."""
    micro = npu.micro_block
    height = round_up(-(-ofm.height // (2 * -(-ofm.height // block.height))), micro.height)
    width = round_up(-(-ofm.width // (2 * -(-ofm.width // block.width))), micro.width)
    if height < block.height:
        yield Size(height, block.width, block.depth)
    if width < block.width:
        yield Size(block.height, width, block.depth)
