"""Targets: the board, its backends, and how to steer a compile."""

from npuc.config.target import BackendUse, Layout, Memory, PassUse, Pin, Target, WeightMemory
from npuc.target.loading import bundled_targets, load_target
from npuc.target.writing import describe

__all__ = [
    "BackendUse",
    "Layout",
    "Memory",
    "PassUse",
    "Pin",
    "Target",
    "WeightMemory",
    "bundled_targets",
    "describe",
    "load_target",
]
