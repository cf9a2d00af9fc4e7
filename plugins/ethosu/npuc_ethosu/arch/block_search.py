"""The search for the output block that makes an operation quickest, in any generation."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple, Protocol

from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.units import Extents, round_up
from npuc_ethosu.ir.program import Size

_WORTH_SHRINKING = 0.02  # as the share of an operation's cycles that filling and draining take
_WORTH_WIDENING = 1.02  # as the factor by which a memory holds an operation back
_BLOCK_CYCLES = 4  # that each block counts for
# Weights for later operations load through the same memories. Past this share of an operation's
# time, each cycle of a memory counts for this much of one, as it may hold such a load up.
_SPARING_SHARE, _CONTENDED_PRICE = 0.7, 0.5


class BlockBuffers(Hashable, Protocol):
    """What the NPU's own memory has room for, in one operation."""

    def widest(self, height: int, depth: int) -> int:
        """The greatest width of a block that fits, or 0."""

    def ifm_rows(self, height: int) -> int: ...

    def ifm_columns(self, width: int) -> int: ...


class BlockSpace(NamedTuple):
    """Blocks of `ofm` that are multiples of `micro_block`, at most `max_block`, and fit."""

    ofm: Size
    micro_block: Extents
    max_block: Extents
    buffers: BlockBuffers


def quickest_block(
    space: BlockSpace, depths: Iterable[int], cost_of: Callable[[Size], KernelCost]
) -> tuple[Size, KernelCost] | None:
    """None if no block of these depths fits."""
    blocks, longest = _candidates(space, tuple(depths))
    if not blocks:
        return None
    block, cost = min(((block, cost_of(block)) for block in blocks), key=block_score)
    if cost.steady_cycles > _WORTH_WIDENING * cost.compute_cycles:
        block, cost = min([(block, cost), *((b, cost_of(b)) for b in longest)], key=block_score)
    # Large blocks read least, but smaller ones fill and drain the pipeline sooner.
    while cost.fill_cycles + cost.drain_cycles > _WORTH_SHRINKING * cost.cycles:
        halves = [(half, cost_of(half)) for half in _halves(block, space)]
        best = min([(block, cost), *halves], key=block_score)
        if best[0] is block:
            break
        block, cost = best
    return block, cost


@lru_cache(maxsize=4096)
def _candidates(space: BlockSpace, depths: tuple[int, ...]) -> tuple[list[Size], list[Size]]:
    """The blocks that read least, and further ones with long bursts. No memory affects them."""
    fitting = [_widest_blocks(space, depth) for depth in depths]
    blocks = [block for found in fitting for block in _least_read(found, space)]
    return blocks, [b for found in fitting for b in _longest_bursts(found) if b not in blocks]


def block_score(candidate: tuple[object, KernelCost]) -> float:
    """Between blocks that are about as quick, the one that leaves the memories some time wins.

    Else the larger does, which leans less on the model.
    """
    cost = candidate[1]
    contended = max(cost.busy_cycles.values()) - _SPARING_SHARE * cost.cycles
    return cost.cycles + _BLOCK_CYCLES * cost.blocks + _CONTENDED_PRICE * max(contended, 0)


def block_depths(depth: int, whole_multiple: int, split_multiple: int, limit: int) -> list[int]:
    """Those that split `depth` evenly, then the one that covers it."""
    whole = round_up(depth, whole_multiple)
    splits = [n for n in _even_splits(depth, split_multiple, limit) if n < depth]
    return [*splits, whole] if whole <= limit else splits


@lru_cache(maxsize=1024)
def _even_splits(length: int, multiple: int, limit: int) -> tuple[int, ...]:
    """The least size for each number of blocks along an axis, rising. Others only waste room."""
    sizes = range(multiple, min(round_up(length, multiple), limit) + 1, multiple)
    return tuple({-(-length // size): size for size in reversed(sizes)}.values())[::-1]


def _widest_blocks(space: BlockSpace, depth: int) -> list[Size]:
    """The widest block that fits for each height, the lowest first."""
    ofm, micro, most, buffers = space
    widths = list(_even_splits(ofm.width, micro.width, most.width))
    found = []
    for height in _even_splits(ofm.height, micro.height, most.height):
        widest = buffers.widest(height, depth)
        while widths and widths[-1] > widest:
            widths.pop()
        if not widths:
            break
        found.append(Size(height, widths[-1], depth))
    return found


def _least_read(blocks: list[Size], space: BlockSpace) -> Iterable[Size]:
    """The block that reads the weights least, and the one that reads the input least."""
    if len(blocks) < 2:
        return blocks
    (height, width, _), buffers, reads = space.ofm, space.buffers, []
    for block in blocks:
        positions = -(-height // block.height) * -(-width // block.width)
        pixels = positions * buffers.ifm_rows(block.height) * buffers.ifm_columns(block.width)
        reads.append((positions, pixels, block))
    return dict.fromkeys((min(reads)[2], min(reads, key=itemgetter(1))[2]))


def _longest_bursts(blocks: list[Size]) -> list[Size]:
    """The tallest block of each of the greatest few widths."""
    return list({block.width: block for block in blocks}.values())[:2]


def _halves(block: Size, space: BlockSpace) -> Iterator[Size]:
    """The block with twice as many along y, or along x."""
    ofm, micro = space.ofm, space.micro_block
    height = round_up(-(-ofm.height // (2 * -(-ofm.height // block.height))), micro.height)
    width = round_up(-(-ofm.width // (2 * -(-ofm.width // block.width))), micro.width)
    if height < block.height:
        yield Size(height, block.width, block.depth)
    if width < block.width:
        yield Size(block.height, width, block.depth)
