"""What an importer settled while it read a model. It travels in the metadata to `verify`."""

from __future__ import annotations

import msgspec

from npuc.errors import InputError
from npuc.ir.graph import Module

_KEY = "npuc.import"


class OpenDimensionsError(InputError):
    """The importer cannot go on without the shape of an input."""


class ImportRecord(msgspec.Struct, frozen=True):
    """The `format` of the source; empty if its importer leaves no record.

    `input_shapes` are those that were bound, in the source's layout, by each name that was used.
    `transposed` are the inputs and outputs that `channels_last` changed.
    """

    format: str = ""
    input_shapes: dict[str, tuple[int, ...]] = {}
    channels_last: bool = False
    transposed: tuple[str, ...] = ()

    def entry(self) -> tuple[str, bytes]:
        return _KEY, msgspec.json.encode(self)


def import_record(module: Module) -> ImportRecord:
    try:
        return msgspec.json.decode(dict(module.metadata).get(_KEY, b"{}"), type=ImportRecord)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"{module.name} is damaged: its {_KEY} metadata cannot be read") from error
