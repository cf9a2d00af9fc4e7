"""What a model's C file defines outside its functions: headers, constants, records and state."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from npuc.emit.spelling import element_type, initializer
from npuc.errors import JobError
from npuc.ir import Array, DType, Value


class State(NamedTuple):
    """An array that lasts from call to call, and starts as bytes of `fill`.

    Where an accelerator works on it at `offset` in the arena, it is copied there for each call.
    """

    name: str
    value: Value
    fill: int
    offset: int | None


class Unit:
    """Collects definitions, and defines nothing twice."""

    def __init__(self) -> None:
        self.includes: dict[str, None] = {}
        self.headers: dict[str, Path] = {}
        self.definitions: list[str] = []
        self.states: dict[object, State] = {}
        self.copies: dict[str, str] = {}  # for each array that start-up fills, its constant
        self._names: dict[object, str] = {}

    def include(self, header: Path) -> None:
        self.includes[header.name] = None
        pending = [header]
        while pending:
            path = pending.pop()
            if path.name not in self.headers:
                self.headers[path.name] = path
                names = re.findall(r'^#include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
                pending += [path.with_name(name) for name in names]
            elif self.headers[path.name] != path:
                raise JobError(f"two backends each bring a C header called {path.name}")

    def constant(self, data: Array, attributes: str = "IN_MODEL_SECTION") -> str:
        key = attributes, data.dtype, data.tobytes()
        if key not in self._names:
            name = self._names[key] = f"constant_{len(self.definitions)}"
            declaration = f"static const {element_type(data.dtype)} {name}[] {attributes}"
            self.definitions.append(f"{declaration} = {initializer(data)};")
        return self._names[key]

    def copy(self, data: Array, attributes: str) -> str:
        """An array in RAM, of whole cache lines, which gets these contents at start-up."""
        image = self.constant(data)
        if (image, attributes) not in self._names:
            name = self._names[image, attributes] = f"copy_{len(self.definitions)}"
            lines = f"(sizeof {image} + NPUC_ALIGNMENT - 1) / NPUC_ALIGNMENT"
            self.definitions.append(
                f"static uint8_t {name}[{lines} * NPUC_ALIGNMENT] {attributes};"
            )
            self.copies[name] = image
        return self._names[image, attributes]

    def record(self, struct: str, fields: dict[str, str]) -> str:
        lines = "".join(f"    .{field} = {text},\n" for field, text in fields.items())
        if (struct, lines) not in self._names:
            name = self._names[struct, lines] = f"params_{len(self.definitions)}"
            self.definitions.append(f"static const {struct} {name} = {{\n{lines}}};")
        return f"&{self._names[struct, lines]}"

    def state(self, key: object, value: Value, offset: int | None = None) -> State:
        """The state called `key`, made to hold `value`. It starts as in TFLite Micro."""
        if key not in self.states:
            fill = int(np.int8(value.zero_point)) if value.dtype is DType.INT8 else 0
            self.states[key] = State(f"state_{len(self.states)}", value, fill, offset)
        return self.states[key]
