"""The choices that the U85 leaves open in how it walks an operation."""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.arch.interface import BlockConfig
from npuc_ethosu.arch.u85.hardware import Accelerator
from npuc_ethosu.arch.units import BRICK_DEPTH, Extents
from npuc_ethosu.ir.program import Size


class WeightFormat(NamedTuple):
    """A CONV's traversal, 2:4 sparsity, and the fast decoder in place of the standard ones."""

    part_kernel_first: bool = False
    sparse: bool = False
    fast: bool = False


class U85BlockConfig(NamedTuple):
    block: Size
    micro_block: Extents
    format: WeightFormat = WeightFormat()


def own(config: BlockConfig) -> U85BlockConfig:
    """A configuration that comes back from the scheduler, which does not know its type."""
    assert isinstance(config, U85BlockConfig)
    return config


def slice_depth(
    element_bytes: int, micro_depth: int, weight_format: WeightFormat, npu: Accelerator
) -> int:
    """The input channels that a sum over depth fetches at a time."""
    if weight_format.part_kernel_first:
        return 16
    if weight_format.sparse:
        return 128 if element_bytes == 1 else 64
    is_narrow = npu.macs <= 256 and micro_depth == BRICK_DEPTH
    return 32 if element_bytes == 4 or is_narrow else 64
