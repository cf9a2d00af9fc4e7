"""What differs between generations of the NPU, behind one interface: `Architecture`.

Each generation is a package of its own, such as `u55`, which only `generations` imports. The other
modules here are what the generations share. This one is loaded with every target file, so it
imports nothing heavy.
"""

from npuc_ethosu.arch.generations import ACCELERATORS, accelerator_name, architecture
from npuc_ethosu.arch.interface import (
    Architecture,
    BlockConfig,
    EncodedWeights,
    KernelCost,
    Limits,
    TableUse,
    WeightEstimate,
)
from npuc_ethosu.arch.units import ALIGNMENT, BRICK_DEPTH, COMMAND_BYTES, round_up

__all__ = [
    "ACCELERATORS",
    "ALIGNMENT",
    "BRICK_DEPTH",
    "COMMAND_BYTES",
    "Architecture",
    "BlockConfig",
    "EncodedWeights",
    "KernelCost",
    "Limits",
    "TableUse",
    "WeightEstimate",
    "accelerator_name",
    "architecture",
    "round_up",
]
