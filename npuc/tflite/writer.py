"""Write a module as a .tflite file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from npuc.ir.analyses import all_values
from npuc.ir.graph import Function, Module, Op, Signature, Value
from npuc.ir.operators import CUSTOM_PREFIX
from npuc.tflite import schema
from npuc.tflite.flatbuffer import Builder
from npuc.tflite.options import write_attrs
from npuc.tflite.tensors import stored_bytes, write_tensor

# An NPU reads its commands and constants in place, and its driver may refuse less alignment.
_BUFFER_ALIGNMENT = 16
_GREATEST_BYTE_CODE = 127


def write_model(module: Module) -> bytes:
    """Encode a module that has none of the host's own operators left.

    Tensors that nothing refers to are left out, and equal constants share a buffer.
    """
    return _Writer(module).model()


def _tensor_indices(function: Function) -> dict[Value, int]:
    """Number the function's values: in the source file's order, and new ones after those."""
    values = all_values(function)
    ordered = sorted(values, key=lambda value: value.source.position if value.source else np.inf)
    return {value: index for index, value in enumerate(ordered)}


class _Writer:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._builder = Builder()
        self._indices = [_tensor_indices(function) for function in module.functions]
        self._buffers = {b"": 0}
        self._codes: dict[tuple[str, int], int] = {}

    def model(self) -> bytes:
        module, builder = self._module, self._builder
        subgraphs = list(map(self._subgraph, module.functions, self._indices))
        signatures = [self._signature(signature) for signature in module.signatures]
        plan = [(schema.PLAN_METADATA, self._plan())] if module.offsets else []
        metadata = [
            builder.table("Metadata", name=builder.text(key), buffer=self._buffer(content))
            for key, content in module.metadata + plan
        ]
        buffers = [
            builder.table("Buffer", data=builder.blob(data, _BUFFER_ALIGNMENT) if data else None)
            for data in self._buffers
        ]
        root = builder.table(
            "Model",
            version=schema.VERSION,
            operator_codes=builder.tables([self._code(*code) for code in self._codes]),
            subgraphs=builder.tables(subgraphs),
            description=builder.text(module.description) if module.description else None,
            buffers=builder.tables(buffers),
            metadata=builder.tables(metadata) if metadata else None,
            signature_defs=builder.tables(signatures) if signatures else None,
        )
        return builder.finish(root, schema.IDENTIFIER)

    def _buffer(self, data: bytes) -> int:
        return self._buffers.setdefault(data, len(self._buffers))

    def _subgraph(self, function: Function, indices: Mapping[Value, int]) -> int:
        builder = self._builder
        tensors = [
            write_tensor(builder, value, self._buffer(stored_bytes(value))) for value in indices
        ]
        return builder.table(
            "SubGraph",
            tensors=builder.tables(tensors),
            inputs=self._operands(function.params, indices),
            outputs=self._operands(function.results, indices),
            operators=builder.tables([self._operator(op, indices) for op in function.ops]),
            name=builder.text(function.name) if function.name else None,
        )

    def _operands(self, values: Iterable[Value | None], indices: Mapping[Value, int]) -> int:
        return self._builder.numbers([-1 if value is None else indices[value] for value in values])

    def _operator(self, op: Op, indices: Mapping[Value, int]) -> int:
        return self._builder.table(
            "Operator",
            opcode_index=self._codes.setdefault((op.kind, op.version), len(self._codes)),
            inputs=self._operands(op.inputs, indices),
            outputs=self._operands(op.outputs, indices),
            intermediates=self._operands(op.intermediates, indices) if op.intermediates else None,
            **write_attrs(self._builder, op),
        )

    def _code(self, kind: str, version: int) -> int:
        custom_code = None
        if kind.startswith(CUSTOM_PREFIX):
            kind, custom_code = "CUSTOM", self._builder.text(kind.removeprefix(CUSTOM_PREFIX))
        if kind.startswith(schema.UNKNOWN_PREFIX):
            code = int(kind.removeprefix(schema.UNKNOWN_PREFIX))
        else:
            code = schema.codes("BuiltinOperator")[kind]
        return self._builder.table(
            "OperatorCode",
            deprecated_builtin_code=min(code, _GREATEST_BYTE_CODE),
            builtin_code=code,
            custom_code=custom_code,
            version=version,
        )

    def _signature(self, signature: Signature) -> int:
        builder = self._builder
        function = self._module.functions[signature.function]
        indices = self._indices[signature.function]

        def tensor_maps(entries: Iterable[tuple[str, int]], values: Sequence[Value]) -> int:
            tables = [
                builder.table("TensorMap", name=builder.text(key), tensor_index=indices[values[at]])
                for key, at in entries
            ]
            return builder.tables(tables)

        return builder.table(
            "SignatureDef",
            inputs=tensor_maps(signature.inputs, function.params),
            outputs=tensor_maps(signature.outputs, function.results),
            signature_key=builder.text(signature.key),
            subgraph_index=signature.function,
        )

    def _plan(self) -> bytes:
        placed = self._module.offsets
        offsets = [placed.get(value, -1) for indices in self._indices for value in indices]
        return np.array([0, len(self._indices), len(offsets), *offsets], "<i4").tobytes()
