"""The attributes that convolutions and pools share, for at least two axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from npuc import limits
from npuc.importers.onnx.nodes import Node
from npuc.ir import Shape, windows
from npuc.ir.checks import LimitError
from npuc.ir.shapes import require


class Axis(NamedTuple):
    """A window's way along `size` elements, with `before` and `after` of padding."""

    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        return windows.dilated(self.kernel, self.dilation)

    @property
    def outputs(self) -> int:
        return (self.before + self.size + self.after - self.reach) // self.stride + 1

    @property
    def is_same(self) -> bool:
        """Whether TFLite's SAME padding has these windows."""
        before, _ = windows.padding("SAME", *self[:4])
        return (self.before, self.outputs) == (before, windows.output_size("SAME", *self[:4]))

    @property
    def margins(self) -> tuple[int, int]:
        """The padding that some window reads."""
        end = (self.outputs - 1) * self.stride + self.reach
        return self.before, max(end - self.before - self.size, 0)


def listed(node: Node, name: str, default: Sequence[int], least: int) -> list[int]:
    values = node.ints(name, default)
    require(len(values) == len(default) and min(values) >= least, f"has the {name} {values}")
    if max(values) > limits.WINDOW:
        raise LimitError(f"has the {name} {values}, over the limit of {limits.WINDOW:,}")
    return values


def window_axes(node: Node, image: Shape, kernel: Sequence[int]) -> list[Axis]:
    """`image` is channels-first. A signal of one dimension gets a second that is one wide."""
    rank = len(image) - 2
    require(len(kernel) == rank and min(kernel) > 0, f"has the window {list(kernel)}")
    strides, dilations = (listed(node, name, [1] * rank, 1) for name in ("strides", "dilations"))
    pads, mode = listed(node, "pads", [0] * 2 * rank, 0), node.text("auto_pad", "NOTSET")
    axes = []
    for at, sizes in enumerate(zip(image[2:], kernel, strides, dilations, strict=True)):
        margins = (0, 0) if mode == "VALID" else (pads[at], pads[at + rank])
        if mode in ("SAME_UPPER", "SAME_LOWER"):
            before, after = windows.padding("SAME", *sizes)
            margins = (before, after) if mode == "SAME_UPPER" else (after, before)
        axes.append(Axis(*sizes, *margins))
    return axes + [Axis(1, 1, 1, 1, 0, 0)] * (2 - rank)


def padding_of(axes: Sequence[Axis]) -> tuple[str, list[tuple[int, int]]]:
    """The padding mode, and the margins of an NHWC image that must be added beforehand."""
    require(all(axis.outputs > 0 for axis in axes), "has no room for its window")
    margins = [(0, 0), *(axis.margins for axis in axes), (0, 0)]
    if all(axis.is_same for axis in axes) and any(map(any, margins)):
        return "SAME", [(0, 0)] * 4
    return "VALID", margins
