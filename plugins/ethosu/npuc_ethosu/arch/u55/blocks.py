"""The search for the output block and traversal that make an operation quickest."""

from __future__ import annotations

from functools import lru_cache

from npuc_ethosu.arch.block_search import BlockSpace, block_depths, quickest_block
from npuc_ethosu.arch.interface import KernelCost
from npuc_ethosu.arch.u55.block_config import U55BlockConfig
from npuc_ethosu.arch.u55.costs import KernelModel, window_steps
from npuc_ethosu.arch.u55.hardware import Accelerator
from npuc_ethosu.arch.units import BRICK_DEPTH
from npuc_ethosu.ir.program import Operation
from npuc_ethosu.ir.shape import KernelShape, Ports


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
    micro, most = npu.micro_block, npu.max_block
    depths = block_depths(shape.ofm.depth, micro.depth, BRICK_DEPTH, most.depth)
    space = BlockSpace(shape.ofm, micro, most, model.buffers)
    found = quickest_block(space, [block_depth] if block_depth else depths, model.cost)
    if found is None:
        raise ValueError(f"no block of depth {block_depth} fits in SHRAM")
    return U55BlockConfig(found[0], part_kernel_first), found[1]
