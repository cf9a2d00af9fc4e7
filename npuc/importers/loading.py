"""Finds the importer for a file, and checks the module that it gives."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import SupportsBytes, TypeAlias

from npuc import limits, registry
from npuc.backend import Importer, ModelFile
from npuc.errors import InputError
from npuc.importers import tflite
from npuc.ir import Module, Shape, SourceOp, SourceTensor
from npuc.ir.analyses import all_values
from npuc.ir.checks import check_size
from npuc.ir.cuts import Cut
from npuc.ir.shapes import MalformedError
from npuc.ir.verifier import InvalidGraphError, verify
from npuc.registry.calling import ContractError
from npuc.tflite.faults import UnsupportedError
from npuc.tflite.files import read_file
from npuc.tflite.lookalikes import describe_lookalike, known_lookalike
from npuc.tflite.reader import check_file_size, refusing
from npuc.tflite.validation import validate

# A path, a loaded module, or a file's bytes, which a `Compilation` gives too.
Model: TypeAlias = str | os.PathLike[str] | Module | SupportsBytes | bytearray


def load(path: str | os.PathLike[str]) -> Module:
    """Read and check a model file, source or compiled. The module is named after its stem."""
    return as_module(Path(path))


def as_module(
    model: Model,
    input_shapes: Mapping[str, Shape] | None = None,
    cut: Cut | None = None,
    channels_last: bool = False,
) -> Module:
    """`input_shapes` are for a format whose open dimensions must be bound while it is read.

    `cut` is for one that cannot import all of a model. The caller applies it in any case.
    """
    if isinstance(model, Module):
        return model
    file = model_file(model)
    return _imported(
        file._replace(
            input_shapes=input_shapes or {}, cut=cut or Cut(), channels_last=channels_last
        )
    )


def model_file(model: Model) -> ModelFile:
    """The file of a model that is not a module yet."""
    assert not isinstance(model, Module)
    path = None
    if isinstance(model, os.PathLike) or not isinstance(model, SupportsBytes | bytearray):
        path = Path(model)
        data = read_file(path)
    else:
        data = bytes(model)
    name = str(path) if path else "model"
    check_file_size(len(data), name)

    def warn(text: str) -> None:
        warnings.warn(f"{name}: {text}", stacklevel=1)

    return ModelFile(data, name, path, {}, warn)


def _imported(file: ModelFile) -> Module:
    importer = _importer_for(file)
    module = importer.read(file)
    if importer is not tflite.IMPORTER:  # which has made the same checks
        _check(module, importer, file.name)
        _number_sources(module)
    module.name = file.path.stem if file.path else file.name
    return module


def _importer_for(file: ModelFile) -> Importer:
    importers = list(registry.importers().values())
    suffix = file.path.suffix.lower() if file.path else ""
    by_suffix = [each for each in importers if suffix in map(str.lower, each.suffixes)]
    for importer in by_suffix + importers:
        if importer.recognizes and importer.recognizes(file.data):
            return importer
    for importer in by_suffix:
        # An importer that does not recognize its own file can best say what is wrong with it.
        if importer.recognizes is None or known_lookalike(file.data) is None:
            return importer
    raise InputError(f"{file.name} {describe_lookalike(file.data)}{registry.failures_note()}")


def _check(module: object, importer: Importer, name: str) -> None:
    """What the file may have caused is the user's error. Broken links are the importer's bug."""
    if not isinstance(module, Module):
        raise ContractError(f"the importer {importer.name} gave no Module")
    with refusing(name):
        _check_limits(module)
        validate(module)
    try:
        verify(module)
    except InvalidGraphError as error:
        raise ContractError(
            f"the importer {importer.name} gave an invalid graph: {error}"
        ) from error


def _check_limits(module: Module) -> None:
    values = [value for function in module.functions for value in all_values(function)]
    for what, number, limit in (
        ("subgraphs", len(module.functions), limits.SUBGRAPHS),
        ("operators", sum(len(function.ops) for function in module.functions), limits.OPERATORS),
        ("tensors", len(values), limits.TENSORS),
    ):
        if number > limit:
            raise UnsupportedError(f"it has {number:,} {what}, over the limit of {limit:,}")
    for value in values:
        try:
            check_size(value.shape, value.dtype)
        except MalformedError as error:
            raise UnsupportedError(f"its tensor {value.name!r} {error}") from None


def _number_sources(module: Module) -> None:
    """Reports and `verify` know the user's operators and tensors by these numbers."""
    for subgraph, function in enumerate(module.functions):
        values = all_values(function)
        if not any(value.source for value in values):
            for position, value in enumerate(values):
                value.source = SourceTensor(subgraph, position)
        if not any(op.sources for op in function.ops):
            for position, op in enumerate(function.ops):
                name = op.outputs[0].name if op.outputs else ""
                op.sources = (SourceOp(subgraph, position, op.kind, name),)
