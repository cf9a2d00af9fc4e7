"""The geometry of sliding windows along one axis."""

from __future__ import annotations

__all__ = ["dilated", "output_size", "padding"]


def dilated(kernel: int, dilation: int) -> int:
    """The extent of the input that a kernel spans."""
    return (kernel - 1) * dilation + 1


def output_size(padding: str, size: int, kernel: int, stride: int, dilation: int = 1) -> int:
    """How many windows an axis has under "SAME" or "VALID" padding."""
    reach = 1 if padding == "SAME" else dilated(kernel, dilation)
    return max(0, (size - reach) // stride + 1)


def padding(mode: str, size: int, kernel: int, stride: int, dilation: int = 1) -> tuple[int, int]:
    """The elements added before and after an axis: none if "VALID", and an odd one goes after."""
    if mode != "SAME":
        return 0, 0
    windows = output_size(mode, size, kernel, stride)
    total = max(0, (windows - 1) * stride + dilated(kernel, dilation) - size)
    return total // 2, total - total // 2
