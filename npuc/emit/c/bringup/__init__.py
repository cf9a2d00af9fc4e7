"""`--emit bringup`: firmware that finds the first wrong operator on a board, and times each."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from npuc.compilation import Compilation

__all__ = ["emit"]


def emit(compilation: Compilation) -> dict[str, bytes]:
    # Late, since reading a log needs none of this.
    import numpy as np

    from npuc.emit import c
    from npuc.emit.c.bringup.checkpoints import plan
    from npuc.emit.c.tables import Tables
    from npuc.emit.spelling import model_name, render

    files, name = c.emit(compilation), model_name(compilation.name)
    return files | render(
        c.__name__,
        {f"c/bringup/{name}_bringup.h": "bringup.h", f"c/bringup/{name}_bringup.c": "bringup.c"},
        name=name,
        NAME=name.upper(),
        clock_hz=compilation.target.clock_hz,
        plan=plan(compilation.in_one_arena),
        tables=Tables(),
        as_array=lambda data: np.frombuffer(data, np.uint8),
    )
