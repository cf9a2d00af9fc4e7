"""Values to and from the schema's tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc.ir.checks import check_quantization, check_size
from npuc.ir.graph import SourceTensor, Value
from npuc.ir.shapes import MalformedError, require
from npuc.ir.types import Array, DType, Quantization, Shape, TensorType
from npuc.tflite import schema
from npuc.tflite.faults import DamagedError, UnsupportedError
from npuc.tflite.flatbuffer import Builder, Table


def read_tensor(table: Table, source: SourceTensor, buffers: Sequence[memoryview]) -> Value:
    name, index = table.text("name"), table.scalar("buffer")
    is_variable = bool(table.scalar("is_variable"))
    try:
        type = _read_type(table)
        require(index < max(len(buffers), 1), f"is in buffer {index} of {len(buffers)}")
        # The runtimes reset a variable to zero, whatever its buffer holds.
        stored = buffers[index] if buffers and not is_variable else None
        data = _read_data(stored, type) if stored else None
    except MalformedError as error:
        raise DamagedError(f"tensor {source.position} {name!r} {error}") from None
    except UnsupportedError as error:
        raise UnsupportedError(f"tensor {source.position} {name!r} {error}") from None
    return Value(name, type, data, is_variable, source)


def _read_type(table: Table) -> TensorType:
    code, shape = table.scalar("type"), table.numbers("shape")
    if code not in schema.names("TensorType"):
        raise UnsupportedError(f"has the unknown element type {code}; quantize to int8 or int16")
    if "sparsity" in table:
        raise UnsupportedError("is sparse; convert the model without EXPERIMENTAL_SPARSITY")
    dtype = DType[schema.names("TensorType")[code]]
    require(min(shape, default=0) >= 0, f"has the shape {list(shape)}")
    try:
        check_size(shape, dtype)
    except MalformedError as error:
        raise UnsupportedError(error) from None
    signature = table.numbers("shape_signature")
    open_axes = tuple(axis for axis, size in enumerate(signature[: len(shape)]) if size < 0)
    # Training with fake quantization leaves scales on float tensors, where they mean nothing.
    quantization = _read_quantization(table, shape) if dtype.numpy.kind in "iu" else None
    type = TensorType(shape, dtype, quantization, open_axes)
    check_quantization(type)
    return type


def _read_quantization(tensor: Table, shape: Shape) -> Quantization | None:
    table = tensor.table("quantization", "QuantizationParameters")
    if table is None:
        return None
    if table.scalar("details_type"):
        raise UnsupportedError("is quantized in blocks; quantize it per tensor or per channel")
    scales, zero_points = table.numbers("scale", "f"), table.numbers("zero_point", "q")
    if scales in ((), (0,)) or not zero_points:
        return None
    if len(scales) == 1:
        return Quantization(scales, zero_points[:1])
    if len(zero_points) == 1:
        zero_points *= len(scales)
    # Old converters give a depthwise convolution's bias the axis of its filter.
    axis = 0 if len(shape) == 1 else table.scalar("quantized_dimension")
    return Quantization(scales, zero_points, axis)


def _read_data(stored: memoryview, type: TensorType) -> Array:
    if type.dtype in (DType.STRING, DType.VARIANT):
        return np.frombuffer(stored, np.uint8)
    size_bytes = (type.elements + 1) // 2 if type.dtype is DType.INT4 else type.size_bytes
    if len(stored) < size_bytes:
        raise MalformedError(
            f"is {type.dtype}{list(type.shape)}, or {size_bytes:,} bytes, "
            f"but its buffer has {len(stored):,}"
        )
    data = np.frombuffer(stored[:size_bytes], type.dtype.numpy)
    if type.dtype is DType.INT4:
        data = np.stack([data << 4 >> 4, data >> 4], axis=1).reshape(-1)[: type.elements]
        data.flags.writeable = False
    return data.reshape(type.shape)


def stored_bytes(value: Value) -> bytes:
    """What a value's buffer holds; nothing unless it is a constant."""
    if value.data is None:
        return b""
    if value.dtype is not DType.INT4:
        return value.data.tobytes()
    nibbles = np.pad(value.data.reshape(-1), (0, value.data.size % 2)).astype(np.uint8) & 15
    return bytes(nibbles[::2] | nibbles[1::2] << 4)


def write_tensor(builder: Builder, value: Value, buffer: int) -> int:
    type = value.type
    signature = [-1 if axis in type.open_axes else size for axis, size in enumerate(type.shape)]
    return builder.table(
        "Tensor",
        shape=builder.numbers(type.shape),
        type=schema.codes("TensorType")[type.dtype.name],
        buffer=buffer,
        name=builder.text(value.name),
        quantization=type.quantization and _write_quantization(builder, type.quantization),
        is_variable=value.is_variable,
        shape_signature=builder.numbers(signature) if type.open_axes else None,
        # Without it, converters' tools take an empty shape for an unknown one.
        has_rank=not type.shape,
    )


def _write_quantization(builder: Builder, quantization: Quantization) -> int:
    return builder.table(
        "QuantizationParameters",
        scale=builder.numbers(quantization.scales, "<f4"),
        zero_point=builder.numbers(quantization.zero_points, "<i8"),
        quantized_dimension=quantization.axis,
    )
