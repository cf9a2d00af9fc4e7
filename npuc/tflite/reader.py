"""Read a .tflite file into a module."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from npuc import limits
from npuc.errors import InputError
from npuc.ir.analyses import is_compiled
from npuc.ir.checks import has_plain_integers
from npuc.ir.graph import Function, Module, Op, Signature, SourceOp, SourceTensor, Value
from npuc.ir.operators import CUSTOM_PREFIX, OPERATORS
from npuc.ir.rewriter import Rewriter, link
from npuc.tflite import compression, schema
from npuc.tflite.composites import COMPOSITE, inline_composites
from npuc.tflite.faults import DamagedError, TruncatedError, UnsupportedError
from npuc.tflite.flatbuffer import Source, Table
from npuc.tflite.lookalikes import describe_lookalike
from npuc.tflite.options import has_unknown_options, read_attrs
from npuc.tflite.repairs import Warn, assign_once, name_positions, scale_each_row
from npuc.tflite.tensors import TensorReader
from npuc.tflite.validation import validate

_T = TypeVar("_T")
_MOST_FAULT_CHARACTERS = 400
_MOST_WARNINGS = 5


def is_tflite(data: bytes) -> bool:
    return data[4:8] == schema.IDENTIFIER


def read_model(data: bytes, name: str) -> Module:
    """Decode and check a model, or raise InputError. Its constants are views of `data`.

    What is mended gives a warning. Packed constants are unpacked, and composites inlined.
    """
    check_file_size(len(data), name)
    if not is_tflite(data):
        raise InputError(f"{name} {describe_lookalike(data)}")
    mended: list[str] = []
    with refusing(name):
        module = _Reader(data, mended.append).module(name)
        validate(module, mended.append)
    if len(mended) > _MOST_WARNINGS:
        mended[_MOST_WARNINGS - 1 :] = [f"{len(mended) - _MOST_WARNINGS + 1:,} more were mended"]
    for text in mended:
        warnings.warn(f"{name}: {_clipped(text)}", stacklevel=1)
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


def _clipped(error: Exception | str) -> str:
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
    def __init__(self, data: bytes, warn: Warn) -> None:
        self._warn = warn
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
        self._metadata = list(self._read_metadata())
        packed = dict(self._metadata).get(compression.METADATA)
        look_ups = dict(compression.look_ups(packed)) if packed else {}
        self._tensor_reader = TensorReader(self._buffers, look_ups, warn)
        # The interpreters never look at a tensor that nothing uses, so its fault waits for a use.
        self._tensors: list[list[Value | Exception]] = []
        self._decompositions: dict[Op, int] = {}
        self._room = {"tensors": limits.TENSORS, "operators": limits.OPERATORS}

    def module(self, name: str) -> Module:
        model = self._model
        module = Module(name, description=model.text("description"))
        for table in model.tables("subgraphs", "SubGraph", limits.SUBGRAPHS):
            module.functions.append(self._function(table))
        for table in model.tables("signature_defs", "SignatureDef", limits.SUBGRAPHS):
            if signature := self._signature(table, module.functions):
                module.signatures.append(signature)
        for key, content in self._metadata:
            if key == schema.PLAN_METADATA:
                module.offsets = self._offsets(content)
            elif key != compression.METADATA:
                module.metadata.append((key, content))
        # npuc's own entry counts the operators of the file as it was written.
        if schema.NPUC_METADATA not in dict(module.metadata):
            for function in module.functions:
                self._unpack(function)
            if not is_compiled(module):
                for function in module.functions:
                    assign_once(function, self._warn)
                if self._decompositions:
                    inline_composites(module, self._decompositions)
        return module

    def _read_metadata(self) -> Iterator[tuple[str, bytes]]:
        for table in self._model.tables("metadata", "Metadata", limits.SUBGRAPHS):
            key, index = table.text("name"), table.scalar("buffer")
            if index >= len(self._buffers) and key != compression.METADATA:
                self._warn(f"its metadata {key!r} is in a buffer that is gone, and is dropped")
                continue
            content = _pick(self._buffers, index, "buffer")
            self._source.spend(len(content))
            yield key, bytes(content)

    def _unpack(self, function: Function) -> None:
        """Turn what DENSIFY and DECODE give into constants."""
        with Rewriter(function) as rw:
            for op in function.ops:
                inputs, outputs = op.operands, op.outputs
                if op.kind == "DENSIFY" and len(inputs) == len(outputs) == 1:
                    is_alike = (inputs[0].shape, inputs[0].dtype) == (
                        op.output.shape,
                        op.output.dtype,
                    )
                    arrays = [inputs[0].data if is_alike else None]
                elif op.kind == compression.DECODE and len(inputs) == 2 * len(outputs) > 0:
                    arrays = list(
                        map(self._tensor_reader.decode, inputs[::2], inputs[1::2], outputs)
                    )
                else:
                    continue
                known = [array for array in arrays if array is not None]
                if len(known) == len(arrays) and all(v.producer is op for v in outputs):
                    rw.fold(op, known)

    def _payload(self, table: Table, inline: str, offset: str, size: str) -> memoryview:
        """Bytes that are in a table or, as in models over 2 GiB, after the flatbuffer."""
        start = table.scalar(offset)
        return self._source.view(start, table.scalar(size)) if start > 1 else table.view(inline)

    def _function(self, table: Table) -> Function:
        subgraph = len(self._tensors)
        tensors = self._counted(table, "tensors", "Tensor")
        entries = self._counted(table, "operators", "Operator")
        encoded = {
            index
            for entry in entries
            if self._code(entry)[0] == compression.DECODE
            for index in entry.numbers("inputs")
        }
        self._tensors.append([])
        for position, entry in enumerate(tensors):
            source = SourceTensor(subgraph, position)
            try:
                self._tensors[-1].append(
                    self._tensor_reader.read(entry, source, position in encoded)
                )
            except TruncatedError:
                raise
            except (DamagedError, UnsupportedError) as fault:
                self._tensors[-1].append(fault)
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
        return tuple(map(self._tensor, table.numbers(field)))

    def _tensor(self, index: int) -> Value:
        value = _pick(self._tensors[-1], index, "tensor")
        if isinstance(value, Exception):
            raise value
        return value

    def _code(self, table: Table) -> tuple[str, int, int]:
        return _pick(self._codes, table.scalar("opcode_index"), "operator code")

    def _op(self, table: Table, subgraph: int, position: int) -> Op:
        kind, code, version = self._code(table)
        inputs = tuple(None if i == -1 else self._tensor(i) for i in table.numbers("inputs"))
        for value in inputs:
            # An empty constant has no bytes by which to tell it from an activation.
            if value and not value.type.elements and value.producer is None:
                value.data = np.frombuffer(b"", value.dtype.numpy).reshape(value.shape)
        outputs = self._values(table, "outputs")
        if kind in OPERATORS and (
            has_unknown_options(table) or has_plain_integers(Op(kind, inputs, outputs))
        ):
            kind = f"{schema.UNKNOWN_PREFIX}{code}"
        custom = self._payload(
            table, "custom_options", "large_custom_options_offset", "large_custom_options_size"
        )
        self._source.spend(len(custom))
        attrs = read_attrs(kind, table, bytes(custom))
        source = SourceOp(subgraph, position, kind, outputs[0].name if outputs else "")
        intermediates = self._values(table, "intermediates")
        if kind == "FULLY_CONNECTED":
            for weights in self._tensor_reader.int2.intersection(inputs[1:2]):
                scale_each_row(weights)
        op = link(Op(kind, inputs, outputs, attrs, version, intermediates, (source,)))
        if kind == COMPOSITE and (
            options := table.table("builtin_options2", "StableHLOCompositeOptions")
        ):
            self._decompositions[op] = options.scalar("decomposition_subgraph_index")
        return op

    def _signature(self, table: Table, functions: Sequence[Function]) -> Signature | None:
        key, index = table.text("signature_key"), table.scalar("subgraph_index")
        if index >= len(functions):
            self._warn(f"its signature {key!r} is for a subgraph that is gone, and is dropped")
            return None
        tensors = self._tensors[index]

        def positions(field: str, values: Sequence[Value]) -> tuple[tuple[str, int], ...]:
            entries = []
            for entry in table.tables(field, "TensorMap", limits.TENSORS):
                at = entry.scalar("tensor_index")
                value = tensors[at] if at < len(tensors) else None
                entries.append((entry.text("name"), value if isinstance(value, Value) else None))
            found, stale = name_positions(entries, values)
            if stale:
                self._warn(
                    f"its signature {key!r} is stale: {stale[0]!r} is none of the graph's {field}, "
                    f"and is {'repaired' if len(found) == len(entries) else 'dropped'}"
                )
            return found

        function = functions[index]
        return Signature(
            key, index, positions("inputs", function.params), positions("outputs", function.results)
        )

    def _offsets(self, content: bytes) -> dict[Value, int]:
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
            if offset >= 0 and isinstance(value, Value) and value.data is None
        }


def _kind(table: Table) -> tuple[str, int]:
    # Codes up to 127 may be in either field, depending on the converter's age.
    code = max(table.scalar("builtin_code"), table.scalar("deprecated_builtin_code"))
    if code < 0:
        raise DamagedError(f"it has the operator code {code}")
    name = schema.names("BuiltinOperator").get(code, f"{schema.UNKNOWN_PREFIX}{code}")
    return CUSTOM_PREFIX + table.text("custom_code") if name == "CUSTOM" else name, code
