"""Read a .tflite file into a module."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from npuc import limits
from npuc.errors import InputError
from npuc.ir.graph import Function, Module, Op, Signature, SourceOp, SourceTensor, Value
from npuc.ir.operators import CUSTOM_PREFIX, OPERATORS
from npuc.ir.rewriter import link
from npuc.tflite import schema
from npuc.tflite.faults import DamagedError, UnsupportedError
from npuc.tflite.flatbuffer import Source, Table
from npuc.tflite.lookalikes import describe_lookalike
from npuc.tflite.options import has_unknown_options, read_attrs
from npuc.tflite.tensors import read_tensor
from npuc.tflite.validation import validate

_T = TypeVar("_T")
_MOST_FAULT_CHARACTERS = 400


def is_tflite(data: bytes) -> bool:
    return data[4:8] == schema.IDENTIFIER


def read_model(data: bytes, name: str) -> Module:
    """Decode and check a model, or raise InputError. Its constants are views of `data`."""
    check_file_size(len(data), name)
    if not is_tflite(data):
        raise InputError(f"{name} {describe_lookalike(data)}")
    with refusing(name):
        module = _Reader(data).module(name)
        validate(module)
    return module


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn the faults found in the file of this name into the user's error."""
    try:
        yield
    except DamagedError as error:
        advice = "download or convert the model again"
        raise InputError(f"{name} is {error.state}: {_clipped(error)}; {advice}") from None
    except UnsupportedError as error:
        raise InputError(f"cannot use {name}: {_clipped(error)}") from None


def _clipped(error: Exception) -> str:
    """A damaged length makes a name or a shape of any size. The cause comes first or last."""
    text, half = str(error), _MOST_FAULT_CHARACTERS // 2
    return text if len(text) <= _MOST_FAULT_CHARACTERS else f"{text[:half]} ... {text[-half:]}"


def check_file_size(size_bytes: int, name: str) -> None:
    if size_bytes > limits.MODEL_BYTES:
        raise InputError(f"cannot use {name}: it is over the limit of {limits.MODEL_BYTES:,} bytes")


def _pick(items: Sequence[_T], index: int, what: str) -> _T:
    if not 0 <= index < len(items):
        raise DamagedError(f"it refers to {what} {index}, but there are {len(items)}")
    return items[index]


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._source = Source(data)
        self._model = Table(self._source, self._source.follow(0), "Model")
        if (version := self._model.scalar("version")) != schema.VERSION:
            raise DamagedError(f"its schema version is {version}, not {schema.VERSION}")
        self._buffers = [
            self._payload(table, "data", "offset", "size")
            for table in self._model.tables("buffers", "Buffer", limits.TENSORS)
        ]
        self._codes = [
            (*_kind(table), table.scalar("version"))
            for table in self._model.tables("operator_codes", "OperatorCode", limits.OPERATORS)
        ]
        self._tensors: list[list[Value]] = []
        self._room = {"tensors": limits.TENSORS, "operators": limits.OPERATORS}

    def module(self, name: str) -> Module:
        model = self._model
        module = Module(name, description=model.text("description"))
        for table in model.tables("subgraphs", "SubGraph", limits.SUBGRAPHS):
            module.functions.append(self._function(table))
        for table in model.tables("signature_defs", "SignatureDef", limits.SUBGRAPHS):
            module.signatures.append(self._signature(table, module.functions))
        for table in model.tables("metadata", "Metadata", limits.SUBGRAPHS):
            key = table.text("name")
            content = _pick(self._buffers, table.scalar("buffer"), "buffer")
            self._source.spend(len(content))
            if key == schema.PLAN_METADATA:
                module.offsets = self._offsets(content)
            else:
                module.metadata.append((key, bytes(content)))
        return module

    def _payload(self, table: Table, inline: str, offset: str, size: str) -> memoryview:
        """Bytes that are in a table or, as in models over 2 GiB, after the flatbuffer."""
        start = table.scalar(offset)
        return self._source.view(start, table.scalar(size)) if start > 1 else table.view(inline)

    def _function(self, table: Table) -> Function:
        subgraph = len(self._tensors)
        entries = self._counted(table, "tensors", "Tensor")
        tensors = [
            read_tensor(entry, SourceTensor(subgraph, position), self._buffers)
            for position, entry in enumerate(entries)
        ]
        self._tensors.append(tensors)
        entries = self._counted(table, "operators", "Operator")
        ops = [self._op(entry, subgraph, position) for position, entry in enumerate(entries)]
        params, results = (list(self._values(table, field)) for field in ("inputs", "outputs"))
        for value in params:
            value.data = None  # the caller overwrites it
        return Function(table.text("name"), params, results, ops)

    def _counted(self, subgraph: Table, field: str, name: str) -> list[Table]:
        """Tables whose limit is on the sum over all subgraphs."""
        tables = subgraph.tables(field, name, self._room[field])
        self._room[field] -= len(tables)
        return tables

    def _values(self, table: Table, field: str) -> tuple[Value, ...]:
        return tuple(_pick(self._tensors[-1], index, "tensor") for index in table.numbers(field))

    def _op(self, table: Table, subgraph: int, position: int) -> Op:
        kind, code, version = _pick(self._codes, table.scalar("opcode_index"), "operator code")
        if kind in OPERATORS and has_unknown_options(table):
            kind = f"{schema.UNKNOWN_PREFIX}{code}"
        inputs = tuple(
            None if index == -1 else _pick(self._tensors[-1], index, "tensor")
            for index in table.numbers("inputs")
        )
        for value in inputs:
            # An empty constant has no bytes by which to tell it from an activation.
            if value and not value.type.elements and value.producer is None:
                value.data = np.frombuffer(b"", value.dtype.numpy).reshape(value.shape)
        outputs = self._values(table, "outputs")
        custom = self._payload(
            table, "custom_options", "large_custom_options_offset", "large_custom_options_size"
        )
        self._source.spend(len(custom))
        attrs = read_attrs(kind, table, bytes(custom))
        source = SourceOp(subgraph, position, kind, outputs[0].name if outputs else "")
        intermediates = self._values(table, "intermediates")
        return link(Op(kind, inputs, outputs, attrs, version, intermediates, (source,)))

    def _signature(self, table: Table, functions: Sequence[Function]) -> Signature:
        key, index = table.text("signature_key"), table.scalar("subgraph_index")
        function = _pick(functions, index, "subgraph")

        def positions(field: str, values: Sequence[Value]) -> tuple[tuple[str, int], ...]:
            places = {value: place for place, value in reversed(list(enumerate(values)))}
            found = []
            for entry in table.tables(field, "TensorMap", limits.TENSORS):
                value = _pick(self._tensors[index], entry.scalar("tensor_index"), "tensor")
                if value not in places:
                    raise DamagedError(f"signature {key!r} lists {value.name!r} among its {field}")
                found.append((entry.text("name"), places[value]))
            return tuple(found)

        return Signature(
            key, index, positions("inputs", function.params), positions("outputs", function.results)
        )

    def _offsets(self, content: memoryview) -> dict[Value, int]:
        """The arena plan: a version, two counts, then an offset for each tensor or -1.

        A plan for another number of tensors is left over from before some tool edited the model.
        """
        tensors = [value for values in self._tensors for value in values]
        words = np.frombuffer(content, "<i4", len(content) // 4).tolist()
        if len(words) < 3 + len(tensors) or words[2] != len(tensors):
            return {}
        return {
            value: offset
            for value, offset in zip(tensors, words[3:], strict=False)
            if offset >= 0 and value.data is None
        }


def _kind(table: Table) -> tuple[str, int]:
    # Codes up to 127 may be in either field, depending on the converter's age.
    code = max(table.scalar("builtin_code"), table.scalar("deprecated_builtin_code"))
    if code < 0:
        raise DamagedError(f"it has the operator code {code}")
    name = schema.names("BuiltinOperator").get(code, f"{schema.UNKNOWN_PREFIX}{code}")
    return CUSTOM_PREFIX + table.text("custom_code") if name == "CUSTOM" else name, code
