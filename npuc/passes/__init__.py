"""Vendor-neutral rewrites. Each keeps the model's results, bit for bit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from npuc.backend import Pass
from npuc.ir import Module
from npuc.ir.import_record import import_record
from npuc.passes.binding import bind_shapes
from npuc.passes.cutting import stored_cut
from npuc.passes.dead_code import eliminate_dead_code
from npuc.passes.folding import fold_constants
from npuc.passes.pruning import prune_channels
from npuc.passes.simplifying import simplify

__all__ = ["BUILTIN", "bind_shapes"]


@dataclass(frozen=True)
class BindShapesOptions:
    """`input_shapes` gives inputs their shapes by name, as `--input-shape` does."""

    input_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)


def _bind_shapes(module: Module, options: BindShapesOptions | None) -> bool:
    """A cut or an importer may have bound inputs already, and then removed or transposed them."""
    done = stored_cut(module).input_shapes | import_record(module).input_shapes
    shapes = options.input_shapes if options else {}
    return bind_shapes(module, {name: shapes[name] for name in shapes if name not in done})


def _without_options(run: Callable[[Module], bool]) -> Callable[[Module, Any], bool]:
    return lambda module, _: run(module)


BUILTIN: tuple[Pass, ...] = (
    Pass("bind-shapes", _bind_shapes, BindShapesOptions),
    Pass("fold-constants", _without_options(fold_constants)),
    Pass("simplify", _without_options(simplify)),
    Pass("eliminate-dead-code", _without_options(eliminate_dead_code)),
    Pass("prune-channels", _without_options(prune_channels)),
)
