"""Applies the user's cut before any pass, and notes it in the model so that `verify` can too."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

import msgspec

from npuc.config.target import Target
from npuc.errors import InputError
from npuc.ir import Module, Shape, clone
from npuc.ir.cuts import Cut, apply_cut
from npuc.ir.import_record import import_record
from npuc.passes.binding import bind_dimensions, bind_shapes, input_sizes, inputs_by_name

_KEY = "npuc.cut"


class StoredCut(msgspec.Struct):
    """`input_shapes` are those given to the inputs of the whole model."""

    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    input_shapes: dict[str, tuple[int, ...]] = {}

    @property
    def cut(self) -> Cut:
        return Cut(self.after, self.before)


def with_cut(target: Target, after: str | Iterable[str], before: str | Iterable[str]) -> Target:
    """The target that makes this cut, so that its record repeats the build."""
    after, before = ((names,) if isinstance(names, str) else names for names in (after, before))
    return replace(
        target,
        cut_after=tuple(after) or target.cut_after,
        cut_before=tuple(before) or target.cut_before,
    )


def cut_model(module: Module, cut: Cut, input_shapes: Mapping[str, Shape]) -> Module:
    """A copy that is cut. `input_shapes` may name the whole model's inputs, or the new ones."""
    if not cut:
        return module
    module = clone(module)
    known, done = inputs_by_name(module), import_record(module).input_shapes
    shapes = {name: shape for name, shape in input_shapes.items() if name in known.keys() - done}
    if cut.before:
        # New inputs take their shapes from the head, which is about to go.
        bind_shapes(module, shapes)
        apply_cut(module, cut)
    else:
        # The tail need not suit these shapes, and may take an input with it.
        sizes = {
            dimension: size
            for name, shape in shapes.items()
            for value in known[name]
            for dimension, size in input_sizes(value, shape, name).items()
        }
        apply_cut(module, cut)
        bind_dimensions(module, sizes)
    record = {**cut._asdict(), "input_shapes": shapes}
    module.metadata.append((_KEY, json.dumps(record, separators=(",", ":")).encode()))
    return module


def stored_cut(module: Module) -> StoredCut:
    """The cut that made this model; an empty one if it is whole."""
    try:
        return msgspec.json.decode(dict(module.metadata).get(_KEY, b"{}"), type=StoredCut)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"{module.name} is damaged: its {_KEY} metadata cannot be read") from error
