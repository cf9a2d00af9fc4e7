"""What a plugin needs in order to supply C for its operators, through `npuc_codegen_c`,
and to have that C tested on a board, through `npuc_stepping`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeAlias

from npuc.ir import Array, Value

__all__ = ["Argument", "Code", "Cut", "Failure", "NoKernelError", "Operation", "Stepping", "Write"]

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

    def shared(self, data: Array, memory: str | None = None) -> str:
        """The address of a read-only array that is aligned and placed for an accelerator.

        `memory` is one of the target's `weight_memories`, if it does not lie with the constants.
        """

    def record(self, struct: str, **fields: Argument) -> str:
        """The address of a read-only `struct` with these fields."""

    def scratch(self, size_bytes: int) -> str:
        """The address of bytes that are this operator's own while it runs. Ask at most once."""

    def cache(self, size_bytes: int) -> str | None:
        """The address of the accelerators' own SRAM, or None if the target has no such memory."""

    def call(self, function: str, *arguments: Argument, failure: Failure | None = None) -> None:
        """Call a function. With `failure`, any result but 0 ends the run with that error."""

    def launch(self, function: str, *arguments: Argument) -> None:
        """Run an accelerator, in a way that lets the firmware do other work meanwhile.

        `int function(npuc_call *call, int blocks, arguments...)` is called until it gives something
        other than NPUC_BUSY, which it may give only if `blocks` is 0. `npuc_call` is in the model's
        header. Nothing in `scratch` outlasts a launch.
        """


class Write(NamedTuple):
    """The bytes of a memory at `offset` plus multiples of `strides`.

    Unless it `is_defined`, hardware may leave anything there, as in the padding of a layout.
    """

    memory: str
    offset: int
    counts: tuple[int, ...]
    strides: tuple[int, ...]
    is_defined: bool = True


class Cut(NamedTuple):
    """A payload that stops early: the real one up to byte `end`, with `head` over its start, and
    then `tail`.
    """

    head: bytes
    end: int
    tail: bytes


class Operation(NamedTuple):
    """One operation of an accelerator. `run` simulates it, in about `work` nanoseconds.

    `cut()` gives the payload that stops after it. It is asked for only once the operation has run,
    and gives None where a payload cannot stop.
    """

    run: Callable[[], Sequence[Write]]
    work: int
    cut: Callable[[], Cut | None]


class Stepping(NamedTuple):
    """One execution of a region, with an operation for each of `Artifact.commands`.

    `memories` are the bytes of "arena" and, if there is one, "cache". `idle` is a payload with no
    operation, by which the driver's own time is measured.
    """

    operations: Sequence[Operation]
    memories: Mapping[str, Array]
    idle: Cut
