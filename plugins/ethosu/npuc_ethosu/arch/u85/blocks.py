"""The search for the micro-block and output block that make an operation quickest."""

from __future__ import annotations

from functools import lru_cache

from npuc_ethosu.arch.block_search import BlockSpace, block_depths, block_score, quickest_block
from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.u85.block_config import U85BlockConfig, WeightFormat
from npuc_ethosu.arch.u85.buffers import Buffers, legal_micro_blocks
from npuc_ethosu.arch.u85.costs import KernelModel
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.u85.work import Unit, Work
from npuc_ethosu.arch.units import BRICK_DEPTH, Extents, round_up

_DEEPEST_PER_MICRO_BLOCK = 16  # deeper blocks save nothing that the cost model can see


@lru_cache(maxsize=8192)
def best_block_config(
    work: Work, weight_format: WeightFormat, npu: Accelerator, depths: tuple[int, int] | None = None
) -> tuple[U85BlockConfig, KernelCost]:
    """The legal configuration with the fewest estimated cycles.

    Encoded weights fix the `depths` of the block and of the micro-block.
    """
    if work.unit is Unit.RESIZE:
        return _resize_config(work, npu)
    for overlapped in True, False:
        found = []
        for micro in _micro_blocks(work, npu, depths and depths[1]):
            buffers = Buffers(work, micro, weight_format, npu, overlapped)
            space = BlockSpace(work.ofm.shape, micro, npu.max_block, buffers)
            model = KernelModel(work, micro, weight_format, npu)
            tried = depths[:1] if depths else _block_depths(work, micro, npu)
            if best := quickest_block(space, tried, model.cost):
                found.append((U85BlockConfig(best[0], micro, weight_format), best[1]))
        if found:
            return min(found, key=block_score)
    raise ValueError(f"no block of {work.ofm.shape} fits the memories of {npu.name}")


def _resize_config(work: Work, npu: Accelerator) -> tuple[U85BlockConfig, KernelCost]:
    """The widest block, in whole micro-blocks if it can be."""
    assert work.block_limit
    legal = legal_micro_blocks(work.unit, work.element_bytes, npu)
    micro = min(legal, key=lambda each: (_from_brick(each.depth), each.height))
    width = min(work.block_limit.width, round_up(work.ofm.shape.width, micro.width))
    block = work.block_limit._replace(width=width - width % micro.width or width)
    return U85BlockConfig(block, micro), KernelModel(work, micro, WeightFormat(), npu).cost(block)


def _micro_blocks(work: Work, npu: Accelerator, depth: int | None) -> list[Extents]:
    """Of each depth, the one that pads the output least. Any depth serves elementwise alike."""
    height, width, _ = work.ofm.shape
    best: dict[int, Extents] = {}
    for micro in sorted(
        legal_micro_blocks(work.unit, work.element_bytes, npu),
        key=lambda micro: round_up(height, micro.height) * round_up(width, micro.width),
    ):
        if depth in (None, micro.depth):
            best.setdefault(micro.depth, micro)
    return list(best.values()) if work.unit.uses_macs else [best[min(best, key=_from_brick)]]


def _from_brick(depth: int) -> int:
    return abs(depth - BRICK_DEPTH)


def _block_depths(work: Work, micro: Extents, npu: Accelerator) -> list[int]:
    """A block that splits the output's depth does so at whole bricks and whole micro-blocks."""
    multiple = max(BRICK_DEPTH, micro.depth)
    whole_multiple = micro.depth if work.unit in (Unit.CONV, Unit.MATMUL) else multiple
    limit = min(_DEEPEST_PER_MICRO_BLOCK * multiple, (work.block_limit or npu.max_block).depth)
    return block_depths(work.ofm.shape.depth, whole_multiple, multiple, limit)
