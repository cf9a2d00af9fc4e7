"""Targets: the board, its backends, and how to steer a compile."""

from npuc.target.model import BackendUse, Layout, Memory, PassUse, Pin, Target

__all__ = ["BackendUse", "Layout", "Memory", "PassUse", "Pin", "Target"]
