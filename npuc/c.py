"""What a plugin needs in order to supply C for its operators, through `npuc_codegen_c`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeAlias

from npuc.ir import Array, Op, Value

__all__ = ["Argument", "Binding", "Code", "NoKernelError"]

# A string is C as it stands, a value is its address, None is NULL, a sequence is an initializer.
Argument: TypeAlias = "str | int | float | Value | Sequence[Argument] | None"


class NoKernelError(Exception):
    """Raised by a binding that has no C for this form of its operator. The message is a clause."""


class Code(Protocol):
    """The model's C file, at the place where one operator runs.

    Everything in the file is static, so that any number of models link into one image.
    """

    def include(self, header: Path) -> None:
        """Ship and include a header, with those beside it that it includes in quotes."""

    def offset(self, value: Value) -> int | None:
        """Where a value lies in the arena, which C knows as `uint8_t *arena`, if it lies there."""

    def constant(self, data: Array, *, shared: bool = False) -> str:
        """The name of a read-only array. A `shared` one is placed for an accelerator to read."""

    def record(self, struct: str, **fields: Argument) -> str:
        """The address of a read-only `struct` with these fields."""

    def scratch(self, size_bytes: int) -> str:
        """The address of arena bytes that are this operator's own while it runs. Ask only once."""

    def cache(self, size_bytes: int) -> str:
        """The address of the accelerators' own SRAM, which is at least this large."""

    def call(self, function: str, *arguments: Argument, failure: str | None = None) -> None:
        """Call a function. With `failure`, a result other than 0 ends the run with that status.

        The statuses are "ACCELERATOR" and "DATA": an input that the operator cannot work on.
        """


# Writes the calls that run one operator. An accelerator's region is one custom operator, with the
# operands that `npuc.backend.Artifact` lists.
Binding: TypeAlias = Callable[[Op, Code], None]
