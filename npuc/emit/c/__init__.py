"""`--emit c`: the whole model as C99 that needs no interpreter, heap or library."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, NamedTuple

from npuc.emit import tflm
from npuc.emit.c.arena import ALIGNMENT
from npuc.emit.c.functions import Translation
from npuc.emit.c.rows import is_streamed, row_input
from npuc.emit.c.self_test import self_test
from npuc.emit.c.tables import Tables
from npuc.emit.c.unit import Unit
from npuc.emit.c.weights import homes
from npuc.emit.drivers import driver_settings
from npuc.emit.spelling import distinct_words, model_name, render
from npuc.errors import JobError
from npuc.ir import Value
from npuc.version import __version__

if TYPE_CHECKING:
    from npuc.compilation import Compilation

__all__ = ["emit"]


class _Port(NamedTuple):
    """An input or output. A streamed input has no address."""

    value: Value
    address: str | None


class _Entry(NamedTuple):
    """A function that firmware calls. `suffix` ends its C names, and is empty for the first."""

    suffix: str
    position: int
    ports: dict[str, list[_Port]]


def emit(compilation: Compilation) -> dict[str, bytes]:
    return _standalone(compilation.in_one_arena) | tflm.emit(compilation)


def _standalone(compilation: Compilation) -> dict[str, bytes]:
    name = model_name(compilation.name)
    translation = Translation(compilation, Unit())
    entries = _entries(compilation, translation)
    unit, bodies = translation.unit, translation.bodies
    arena_bytes = max(compilation.arena_bytes, *(body.scratch_end for body in bodies.values()))
    _check_budget(compilation, arena_bytes, unit)
    test = self_test(compilation)
    if test.coverage.blind:
        warnings.warn(f"{compilation.name}: {test.coverage.warning()}", stacklevel=1)
    templates = {
        f"c/{name}.h": "model.h",
        f"c/{name}.c": "model.c",
        f"c/{name}_self_test.c": "self_test.c",
        f"c/{name}.cmake": "model.cmake",
        "c/CMakeLists.txt": "CMakeLists.txt",
        "c/zephyr/module.yml": "zephyr.yml",
        "c/zephyr/CMakeLists.txt": "zephyr.cmake",
    }
    files = render(
        __name__,
        templates,
        name=name,
        NAME=name.upper(),
        version=__version__,
        target=compilation.target.name,
        arena_bytes=max(arena_bytes, ALIGNMENT),
        alignment=ALIGNMENT,
        cache_bytes=max(body.cache_bytes for body in bodies.values()),
        entries=entries,
        weight_homes=list(homes(compilation).values()),
        row_input=row_input(compilation, translation.conversion),
        unit=unit,
        states=list(unit.states.values()),
        bodies=bodies,
        once_count=translation.once_count,
        driver_settings=driver_settings(compilation),
        test=test,
        tables=Tables(),
    )
    # Weights are laid out for one version of a kernel, so models in one folder share none.
    kernels = {f"c/kernels/{name}/{path.name}": path.read_bytes() for path in unit.headers.values()}
    return files | kernels


def _entries(compilation: Compilation, translation: Translation) -> list[_Entry]:
    """The first function, then any other that has a signature."""
    module = compilation.module
    keys = {s.function: s.key for s in module.signatures if s.function}
    suffixes = {0: ""}
    taken = ["rows"] if compilation.feed else []  # by <name>_invoke_rows
    words = distinct_words([*taken, *keys.values()])[len(taken) :]
    suffixes.update(zip(keys, (f"_{word}" for word in words), strict=True))
    streamed = module.main.params[0] if is_streamed(compilation) else None
    entries = []
    for position, suffix in suffixes.items():
        body, function = translation.translate(position), module.functions[position]
        ports = {
            side: [
                _Port(value, None if value is streamed else body.text(value)) for value in values
            ]
            for side, values in (("input", function.params), ("output", function.results))
        }
        entries.append(_Entry(suffix, position, ports))
    return entries


def _check_budget(compilation: Compilation, arena_bytes: int, unit: Unit) -> None:
    """The C needs more than the plan for scratch, and to save the state that the plan holds."""
    memory = compilation.target.memories[compilation.target.layout.arena]
    saved = (state.value for state in unit.states.values() if state.offset is not None)
    extra = arena_bytes - compilation.arena_bytes + sum(value.type.size_bytes for value in saved)
    needed = compilation.sizes[memory.name] + extra
    if memory.size_bytes is not None and needed > memory.size_bytes:
        raise JobError(
            f"with its kernels' scratch and its saved state, the C needs {needed:,} bytes of "
            f"{memory.name.upper()}, and there are {memory.size_bytes:,}"
        )
