"""Operator attributes to and from the schema's option tables."""

from __future__ import annotations

import struct
from typing import Any

from npuc.ir.attrs import CustomOptions, OpaqueOptions, ReshapeOptions
from npuc.ir.graph import Op
from npuc.ir.operators import operator
from npuc.ir.tosa import TosaOptions
from npuc.tflite import schema
from npuc.tflite.faults import DamagedError, UnsupportedError
from npuc.tflite.flatbuffer import Builder, Table

_UNIONS = {"builtin_options": "BuiltinOptions", "builtin_options2": "BuiltinOptions2"}

# Kinds whose table is not named as their attribute record is, because they share the record.
_TABLES = {
    "SUB": "SubOptions",
    "MUL": "MulOptions",
    "DIV": "DivOptions",
    "L2_NORMALIZATION": "L2NormOptions",
    "ARG_MIN": "ArgMinOptions",
    "SPLIT_V": "SplitVOptions",
    "RESIZE_BILINEAR": "ResizeBilinearOptions",
    "RESIZE_NEAREST_NEIGHBOR": "ResizeNearestNeighborOptions",
    "SPACE_TO_DEPTH": "SpaceToDepthOptions",
    "DEPTH_TO_SPACE": "DepthToSpaceOptions",
}

_ENUMS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "mode": "MirrorPadMode",
    "quantized_bias_type": "TensorType",
    "in_data_type": "TensorType",
    "out_data_type": "TensorType",
    "output_type": "TensorType",
    "out_type": "TensorType",
}


# The options of a TOSA operator are every field of its records in order, each as an int64.
_TOSA = struct.Struct(f"<{sum(map(len, TosaOptions()))}q")


def _options_table(entry: Table, union: str) -> tuple[int, Table | None]:
    code = entry.scalar(f"{union}_type")
    return code, entry.table(union, schema.names(_UNIONS[union]).get(code)) if code else None


def has_unknown_options(entry: Table) -> bool:
    """Whether an operator has options from a newer schema, which may change what it does."""
    _, table = _options_table(entry, "builtin_options")
    return table is not None and table.has_unknown_fields()


def read_attrs(kind: str, entry: Table, custom_options: bytes) -> Any:
    record: Any = operator(kind).attrs
    if record is None:
        return None
    if record is CustomOptions:
        return CustomOptions(custom_options)
    if record is TosaOptions:
        return _read_tosa(custom_options)
    if record is OpaqueOptions:
        tables = {union: _options_table(entry, union) for union in _UNIONS}
        stored = [(union, code, table.image()) for union, (code, table) in tables.items() if table]
        return OpaqueOptions(tuple(stored), custom_options)
    name = _TABLES.get(kind, record.__name__)
    code, table = _options_table(entry, "builtin_options")
    if code != schema.codes("BuiltinOptions")[name]:
        table = None  # as the runtimes do, which then take every field for zero
    return record(*(_read_field(table, name, record, field) for field in record._fields))


def _read_tosa(options: bytes) -> TosaOptions:
    if len(options) != _TOSA.size:
        raise DamagedError(f"a TOSA operator has {len(options)} bytes of options")
    numbers = iter(_TOSA.unpack(options))
    parts: Any = TosaOptions()
    return TosaOptions._make(part._make(type(x)(next(numbers)) for x in part) for part in parts)


def _read_field(table: Table | None, name: str, record: Any, field: str) -> Any:
    kind = record.__annotations__[field]
    if schema.layout(name)[field].scalar == schema.POINTER:
        if table is None:
            return kind()
        return table.text(field) if kind is str else table.numbers(field)
    value = 0 if table is None else table.scalar(field)
    if field not in _ENUMS:
        return kind(value)
    members = schema.names(_ENUMS[field])
    if value not in members:
        raise UnsupportedError(f"an operator's {field} is {value}, which npuc does not know")
    return members[value]


def write_attrs(builder: Builder, op: Op) -> dict[str, int | None]:
    """The fields of the schema's Operator that hold the attributes of `op`."""
    if op.attrs is None or (op.kind == "RESHAPE" and op.attrs == ReshapeOptions()):
        return {}
    if isinstance(op.attrs, TosaOptions):
        numbers = _TOSA.pack(*(number for part in op.attrs for number in part))
        return {"custom_options": builder.blob(numbers, 8)}
    if isinstance(op.attrs, CustomOptions | OpaqueOptions):
        fields = {"custom_options": builder.blob(op.attrs.options, 4) if op.attrs.options else None}
        for union, code, image in getattr(op.attrs, "stored", ()):
            fields |= {f"{union}_type": code, union: builder.image(image)}
        return fields
    name = _TABLES.get(op.kind, type(op.attrs).__name__)
    values = {field: _stored(builder, field, value) for field, value in op.attrs._asdict().items()}
    return {
        "builtin_options_type": schema.codes("BuiltinOptions")[name],
        "builtin_options": builder.table(name, **values),
    }


def _stored(builder: Builder, field: str, value: Any) -> Any:
    if field in _ENUMS:
        return schema.codes(_ENUMS[field])[value]
    if isinstance(value, str):
        return builder.text(value)
    return builder.numbers(value) if isinstance(value, tuple) else value
