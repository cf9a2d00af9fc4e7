"""Shapes, and rounding up. The simulator borrows neither from the code generator."""

from __future__ import annotations

from typing import NamedTuple


class Size(NamedTuple):
    height: int
    width: int
    depth: int

    @property
    def elements(self) -> int:
        return self.height * self.width * self.depth

    def __str__(self) -> str:
        return f"{self.height}x{self.width}x{self.depth}"


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple
