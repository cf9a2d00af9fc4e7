"""Values to and from the schema's tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc import limits
from npuc.errors import InputError
from npuc.ir.graph import SourceTensor, Value
from npuc.ir.types import Array, DType, Quantization, Shape, TensorType
from npuc.tflite import schema
from npuc.tflite.flatbuffer import Builder, DamagedError, Table


def read_tensor(table: Table, source: SourceTensor, buffers: Sequence[memoryview]) -> Value:
    name = table.text("name")
    label = f"tensor {source.position} {name!r}"
    type = _read_type(table, label)
    index = table.scalar("buffer")
    if index and index >= len(buffers):
        raise DamagedError(f"{label} is in buffer {index}, but there are {len(buffers)}")
    is_variable = bool(table.scalar("is_variable"))
    # The runtimes reset a variable to zero, whatever its buffer holds.
    stored = buffers[index] if buffers and not is_variable else None
    data = _read_data(stored, type, label) if stored else None
    return Value(name, type, data, is_variable, source)


def _read_type(table: Table, label: str) -> TensorType:
    code = table.scalar("type")
    if code not in schema.names("TensorType"):
        raise InputError(f"{label} has element type {code}, which npuc does not know")
    if "sparsity" in table:
        raise InputError(
            f"{label} is sparse, which TFLite Micro cannot run; convert without EXPERIMENTAL_SPARSITY"
        )
    shape = table.numbers("shape")
    if len(shape) > limits.RANK:
        raise InputError(f"{label} has {len(shape)} dimensions; the limit is {limits.RANK}")
    if min(shape, default=0) < 0:
        raise DamagedError(f"{label} has the shape {list(shape)}")
    signature = table.numbers("shape_signature")
    open_axes = tuple(axis for axis, size in enumerate(signature[: len(shape)]) if size < 0)
    quantization = _read_quantization(table, shape, label)
    type = TensorType(shape, DType[schema.names("TensorType")[code]], quantization, open_axes)
    if max(type.size_bytes, *shape, 0) > limits.TENSOR_BYTES:
        raise InputError(
            f"{label} is {type.dtype}{list(shape)}; the limit is {limits.TENSOR_BYTES:,} bytes"
        )
    return type


def _read_quantization(tensor: Table, shape: Shape, label: str) -> Quantization | None:
    table = tensor.table("quantization", "QuantizationParameters")
    if table is None:
        return None
    if table.scalar("details_type"):
        raise InputError(
            f"{label} has blockwise or custom quantization; quantize per tensor or per channel"
        )
    scales, zero_points = table.numbers("scale", "f"), table.numbers("zero_point", "q")
    if not scales or not zero_points:
        return None
    if len(scales) == 1:
        return Quantization(scales, zero_points[:1])
    if len(zero_points) == 1:
        zero_points *= len(scales)
    # Old converters give a depthwise convolution's bias the axis of its filter.
    axis = 0 if len(shape) == 1 else table.scalar("quantized_dimension")
    return Quantization(scales, zero_points, axis)


def _read_data(stored: memoryview, type: TensorType, label: str) -> Array:
    if type.dtype in (DType.STRING, DType.VARIANT):
        return np.frombuffer(stored, np.uint8)
    size_bytes = (type.elements + 1) // 2 if type.dtype is DType.INT4 else type.size_bytes
    if len(stored) < size_bytes:
        raise DamagedError(
            f"{label} is {type.dtype}{list(type.shape)}, or {size_bytes:,} bytes, "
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
