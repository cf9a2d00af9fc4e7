"""The statements of one C function. This is the `npuc.c.Code` that plugins write to."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from npuc.c import Argument, Failure, NoKernelError
from npuc.emit.c.arena import first_gap
from npuc.emit.c.unit import Unit
from npuc.emit.c.weights import homes
from npuc.emit.spelling import number
from npuc.ir import Array, Value

if TYPE_CHECKING:
    from npuc.compilation import Compilation

# Scratch up to this size comes from the stack, so that most models need only the planned arena.
_STACK_SCRATCH_BYTES = 512


class Body:
    """`live` holds the values that scratch must avoid; None means that any byte may be in use.

    A function that `resumes` returns while an accelerator runs, and goes on at one of its `steps`.
    """

    def __init__(self, compilation: Compilation, unit: Unit, *, resumes: bool) -> None:
        self._compilation = compilation
        self._unit = unit
        self._indent = "    "
        self.resumes = resumes
        self.steps = 0
        self.lines: list[str] = []
        self.live: Collection[Value] | None = None
        self.stack_bytes = 0
        self.scratch_end = 0
        self.cache_bytes = 0

    def include(self, header: Path) -> None:
        self._unit.include(header)

    def offset(self, value: Value) -> int | None:
        return self._compilation.module.offsets.get(value)

    def shared(self, data: Array, memory: str | None = None) -> str:
        if memory is None:
            return self._unit.constant(data, "ALIGNED IN_MODEL_SECTION")
        home = homes(self._compilation)[memory]
        attributes = f"ALIGNED IN_WEIGHTS_{home.word}_SECTION"
        return (self._unit.copy if home.is_copied else self._unit.constant)(data, attributes)

    def record(self, struct: str, **fields: Argument) -> str:
        return self._unit.record(struct, {name: self.text(item) for name, item in fields.items()})

    def scratch(self, size_bytes: int) -> str:
        if size_bytes <= _STACK_SCRATCH_BYTES:
            self.stack_bytes = max(self.stack_bytes, size_bytes, 1)
            return "&scratch"
        taken = [(0, self._compilation.arena_bytes)]
        if self.live is not None:
            placed = ((self.offset(value), value.type.size_bytes) for value in self.live)
            taken = [(offset, size) for offset, size in placed if offset is not None]
        start = first_gap(taken, size_bytes)
        self.scratch_end = max(self.scratch_end, start + size_bytes)
        return f"arena + {start}"

    def cache(self, size_bytes: int) -> str | None:
        if self._compilation.target.layout.cache is None or not size_bytes:
            return None
        self.cache_bytes = max(self.cache_bytes, size_bytes)
        return "CACHE"

    def call(self, function: str, *arguments: Argument, failure: Failure | None = None) -> None:
        call = f"{function}({', '.join(map(self.text, arguments))})"
        self.line(f"if ({call} != 0) return NPUC_ERROR_{failure};" if failure else f"{call};")

    def launch(self, function: str, *arguments: Argument) -> None:
        if self.resumes:
            self.steps += 1
            self.line(f"job->step = {self.steps};")
            self.lines.append(f"step_{self.steps}:")
        blocks = "job->blocks" if self.resumes else "1"
        self.line(
            f"TRY({function}(&job->call, {', '.join(map(self.text, (blocks, *arguments)))}));"
        )

    def line(self, text: str) -> None:
        self.lines.append(self._indent + text)

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.line(f"{opening} {{")
        outer = self._indent
        self._indent += "    "
        yield
        self._indent = outer
        self.line("}")

    def text(self, argument: Argument) -> str:
        if argument is None:
            return "NULL"
        if isinstance(argument, str):
            return argument
        if isinstance(argument, Value):
            return self._address(argument)
        if isinstance(argument, np.ndarray):
            return self._unit.constant(argument)
        if isinstance(argument, int | float | np.number):
            return number(argument)
        return "{" + ", ".join(map(self.text, argument)) + "}"

    def _address(self, value: Value) -> str:
        offset = self.offset(value)
        if value.is_variable:
            state = self._unit.state(value, value, offset)
            return state.name if offset is None else f"arena + {offset}"
        if value.data is not None:
            return self._unit.constant(value.data)
        if offset is not None:
            return f"arena + {offset}"
        if value.type.size_bytes:
            raise NoKernelError(f"the tensor {value.name!r}, whose size is not known in advance")
        return "arena"
