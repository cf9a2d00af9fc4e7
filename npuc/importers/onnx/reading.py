"""The steps of an import, in order."""

from __future__ import annotations

import numpy as np

from npuc.backend import ModelFile
from npuc.errors import InputError
from npuc.importers.building import is_stand_in, refuse_operators
from npuc.importers.layout import fold_transposes
from npuc.importers.onnx import edges, tidying
from npuc.importers.onnx.flattening import permute_dense_layers
from npuc.importers.onnx.integers import to_integers
from npuc.importers.onnx.protos import parse
from npuc.importers.onnx.translation import translate
from npuc.ir import Function, Module
from npuc.ir.analyses import all_values
from npuc.ir.checks import LimitError
from npuc.ir.cuts import Cut, apply_cut
from npuc.ir.import_record import ImportRecord
from npuc.tflite.faults import UnsupportedError
from npuc.tflite.reader import refusing


def read(file: ModelFile) -> Module:
    with refusing(file.name), np.errstate(all="ignore"):
        graph, reasons, shapes = translate(parse(file), file)
        module = Module(file.name, [graph.function])
        if reasons:
            refuse_operators(module, file, reasons)
            _refuse_untyped(module.main, file)
        elif _is_in_source(file.cut, graph.function):
            # Cut now, and the new inputs and outputs have the source's types and layout too.
            apply_cut(module, file.cut)
        tidying.drop_unused(module.main)
        try:
            moved = edges.channels_first(graph) if file.channels_last else set()
            function = to_integers(graph)
            edges.adapt(function, graph, moved)
        except LimitError as error:
            raise UnsupportedError(f"a tensor that it needs {error}") from None
    tidying.drop_unused(function)
    tidying.stay_unsigned(function)
    fold_transposes(function)
    tidying.keep_views_in_integers(function)
    permute_dense_layers(function)
    tidying.drop_unused(function)
    # One node may have become many operators, and many nodes one, so they are numbered afresh.
    for op in function.ops:
        op.sources = ()
    transposed = tuple(value.name for value in all_values(graph.function) if value in moved)
    record = ImportRecord("onnx", shapes, file.channels_last, transposed)
    return Module(file.name, [function], metadata=[record.entry()])


def _refuse_untyped(function: Function, file: ModelFile) -> None:
    """A node that reads a result of unknown shape is a stand-in too, and a cut may have kept it."""
    if op := next(filter(is_stand_in, function.ops), None):
        raise InputError(
            f"cannot cut {file.name} there: it gives no shape for what its node "
            f"{op.sources[0].name[:80]!r} reads; add that to its value_info, or cut later"
        )


def _is_in_source(cut: Cut, function: Function) -> bool:
    """A cut may instead name a tensor that the import adds. The caller applies that one."""
    added = {*cut.after, *cut.before} - {value.name for value in all_values(function)}
    return not any(name.startswith("#") or "/q/" in name or "/transposed" in name for name in added)
