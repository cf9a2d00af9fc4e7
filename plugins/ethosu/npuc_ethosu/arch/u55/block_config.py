"""The choices that the U55 leaves open in how it walks an operation."""

from __future__ import annotations

from typing import NamedTuple

from npuc_ethosu.arch.interface import BlockConfig
from npuc_ethosu.ir.program import Size


class U55BlockConfig(NamedTuple):
    """The output block, and the order of a CONV's weights."""

    block: Size
    part_kernel_first: bool = False


def own(config: BlockConfig) -> U55BlockConfig:
    """A configuration that comes back from the scheduler, which does not know its type."""
    assert isinstance(config, U55BlockConfig)
    return config
