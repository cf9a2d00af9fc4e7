"""What a plugin needs in order to supply C for its operators, through `npuc_codegen_c`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol, TypeAlias

from npuc.ir import Array, Value

__all__ = ["Argument", "Code", "Failure", "NoKernelError"]

# A string is C as it stands, and None is NULL. A value stands for its address and an array for
# that of a read-only copy. A sequence is an initializer in braces.
Argument: TypeAlias = "str | int | float | Value | Array | Sequence[Argument] | None"

# Why a run can end early: the accelerator failed, or an operator met data that it cannot work on.
Failure: TypeAlias = Literal["ACCELERATOR", "DATA"]


class NoKernelError(Exception):
    """There is no C for an operator, or for this form of it: "there is no C kernel for ..."."""


class Code(Protocol):
    """The model's C file, at the place where one operator runs.

    There the arena is `uint8_t *arena`. Everything in the file is static, headers included, so that
    any number of models link into one image.
    """

    def include(self, header: Path) -> None:
        """Ship and include a header, with those beside it that it includes in quotes."""

    def offset(self, value: Value) -> int | None:
        """Where a value lies in the arena, if it lies there."""

    def shared(self, data: Array) -> str:
        """The address of a read-only array that is aligned and placed for an accelerator."""

    def record(self, struct: str, **fields: Argument) -> str:
        """The address of a read-only `struct` with these fields."""

    def scratch(self, size_bytes: int) -> str:
        """The address of bytes that are this operator's own while it runs. Ask at most once."""

    def cache(self, size_bytes: int) -> str | None:
        """The address of the accelerators' own SRAM, or None if the target has no such memory."""

    def call(self, function: str, *arguments: Argument, failure: Failure | None = None) -> None:
        """Call a function. With `failure`, any result but 0 ends the run with that error."""
