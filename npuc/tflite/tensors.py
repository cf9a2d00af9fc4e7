"""Values to and from the schema's tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from npuc import limits
from npuc.ir.checks import LimitError, check_quantization, check_size
from npuc.ir.graph import SourceTensor, Value
from npuc.ir.shapes import MalformedError, require
from npuc.ir.types import Array, DType, Quantization, Shape, TensorType
from npuc.tflite import schema
from npuc.tflite.compression import LookUp, decoded, looked_up
from npuc.tflite.faults import DamagedError, UnsupportedError
from npuc.tflite.flatbuffer import Builder, Table
from npuc.tflite.sparsity import stored_positions


class TensorReader:
    """Reads the tensors of one file, and unpacks its constants however they are stored."""

    def __init__(
        self,
        buffers: Sequence[memoryview],
        look_ups: Mapping[tuple[int, int], LookUp],
        warn: Callable[[str], None],
    ) -> None:
        self._buffers = buffers
        self._look_ups = look_ups
        self._warn = warn
        self.int2: set[Value] = set()  # constants that were widened to int4
        self._room_bytes = limits.MODEL_BYTES

    def read(self, table: Table, source: SourceTensor, is_encoded: bool) -> Value:
        """An encoded tensor is plain bytes, though it has the scales of what it decodes to."""
        name, is_variable = table.text("name"), bool(table.scalar("is_variable"))
        with _naming(source, name):
            # The runtimes reset a variable to zero, whatever its buffer holds.
            stored = None if is_variable else self._buffer(table.scalar("buffer"))
            if is_encoded and stored:
                type = TensorType((len(stored),), DType.UINT8)
                return Value(name, type, np.frombuffer(stored, np.uint8), source=source)
            type = _read_type(table, bool(stored))
            if type.dtype.numpy.kind in "iu":
                # Training with fake quantization leaves scales on floats, where they mean nothing.
                type = self._scaled(type, _read_quantization(table, type.shape), name, bool(stored))
            data = self._data(table, source, stored, type)
        value = Value(name, type, data, is_variable, source)
        if _is_int2(table):
            self.int2.add(value)
        return value

    def decode(self, encoded: Value, ancillary: Value, output: Value) -> Array | None:
        """An output of TFLite Micro's DECODE, if it can be known now."""
        if encoded.data is None or ancillary.data is None or output.source is None:
            return None
        with _naming(output.source, output.name):
            self._take_room(output.type)
            return decoded(encoded.data.tobytes(), ancillary.data.tobytes(), output.type)

    def _buffer(self, index: int) -> memoryview:
        count = len(self._buffers)
        require(index < max(count, 1), f"is in buffer {index} of {count}")
        return self._buffers[index] if count else memoryview(b"")

    def _scaled(
        self, type: TensorType, quantization: Quantization | None, name: str, is_constant: bool
    ) -> TensorType:
        scaled = replace(type, quantization=quantization)
        try:
            check_quantization(scaled)
        except MalformedError as error:
            # Kernels work out a bias's scales from those of the input and the filter.
            if not is_constant or type.dtype not in (DType.INT32, DType.INT64):
                raise
            self._warn(f"the constant {name!r} {error}, so its scales are ignored")
            return type
        return scaled

    def _data(
        self, table: Table, source: SourceTensor, stored: memoryview | None, type: TensorType
    ) -> Array | None:
        bits = 2 if _is_int2(table) else 4 if type.dtype is DType.INT4 else 0
        if sparsity := table.table("sparsity", "SparsityParameters"):
            self._take_room(type)
            positions = stored_positions(sparsity, type.shape)
            data = np.zeros(type.elements, type.dtype.numpy)
            kept = _read_data(
                stored or memoryview(b""), TensorType(positions.shape, type.dtype), bits
            )
            data[positions] = kept[: len(positions)]
        elif not stored:
            return None
        elif look_up := self._look_ups.get(source[:2]):
            self._take_room(type)
            values = bytes(self._buffer(look_up.buffer))
            data = looked_up(bytes(stored), look_up.bits, values, type)
        else:
            return _read_data(stored, type, bits)
        data.flags.writeable = False
        return data.reshape(type.shape)

    def _take_room(self, type: TensorType) -> None:
        require(type.dtype not in (DType.STRING, DType.VARIANT), f"is a packed {type.dtype}")
        self._room_bytes -= type.size_bytes
        if self._room_bytes < 0:
            raise LimitError(
                f"unpacks the constants to over the limit of {limits.MODEL_BYTES:,} bytes"
            )


@contextmanager
def _naming(source: SourceTensor, name: str) -> Iterator[None]:
    try:
        yield
    except (LimitError, UnsupportedError) as error:
        raise UnsupportedError(f"tensor {source.position} {name!r} {error}") from None
    except MalformedError as error:
        raise DamagedError(f"tensor {source.position} {name!r} {error}") from None


def _is_int2(table: Table) -> bool:
    return schema.NEWER_TYPES.get(table.scalar("type")) == "int2"


def _read_type(table: Table, is_constant: bool) -> TensorType:
    code, shape = table.scalar("type"), table.numbers("shape")
    if code in schema.names("TensorType"):
        dtype = DType[schema.names("TensorType")[code]]
    elif _is_int2(table) and is_constant:
        dtype = DType.INT4
    else:
        known = schema.NEWER_TYPES.get(code)
        what = f"element type {known}" if known else f"unknown element type {code}"
        raise UnsupportedError(f"has the {what}; quantize to int8 or int16")
    signature = table.numbers("shape_signature")
    open_axes = {axis for axis, size in enumerate(signature[: len(shape)]) if size < 0}
    if not is_constant:
        # Some converters write an open dimension into the shape itself.
        open_axes.update(axis for axis, size in enumerate(shape) if size == -1)
        shape = tuple(1 if size == -1 else size for size in shape)
    check_size(shape, dtype)
    return TensorType(shape, dtype, None, () if is_constant else tuple(sorted(open_axes)))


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
    if len(set(zero_points)) == 1:
        zero_points = zero_points[:1] * len(scales)
    # Old converters give a depthwise convolution's bias the axis of its filter.
    axis = 0 if len(shape) == 1 else table.scalar("quantized_dimension")
    return Quantization(scales, zero_points, axis)


def _read_data(stored: memoryview, type: TensorType, bits: int) -> Array:
    """`bits` is the width of elements that share a byte, the first in its lowest bits, or 0."""
    if type.dtype in (DType.STRING, DType.VARIANT):
        return np.frombuffer(stored, np.uint8)
    size_bytes = (type.elements * bits + 7) // 8 if bits else type.size_bytes
    if len(stored) < size_bytes:
        raise MalformedError(
            f"is {type.dtype}{list(type.shape)}, or {size_bytes:,} bytes, "
            f"but its buffer has {len(stored):,}"
        )
    data = np.frombuffer(stored[:size_bytes], type.dtype.numpy)
    if bits:
        fields = [data << (8 - bits - shift) >> (8 - bits) for shift in range(0, 8, bits)]
        data = np.stack(fields, axis=1).reshape(-1)[: type.elements]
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
