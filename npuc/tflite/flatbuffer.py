"""Flatbuffer tables by field name: reading with every offset checked, and building."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np

from npuc.tflite.faults import DamagedError, TruncatedError, UnsupportedError
from npuc.tflite.schema import POINTER, Field, layout

_SCALARS = {
    name: struct.Struct(f"<{code}")
    for name, code in {
        "Bool": "?",
        "Int8": "b",
        "Uint8": "B",
        "Uint16": "H",
        "Int32": "i",
        "Uint32": "I",
        "Int64": "q",
        "Uint64": "Q",
        "Float32": "f",
        POINTER: "I",
    }.items()
}
_WIDEST_SCALAR_BYTES = 8
# Tables may share vectors, so a small file could unfold almost without end.
_MOST_EXPANSION_BYTES = 64 * 2**20


class Source:
    """The bytes of a file, and how many more of them may be decoded.

    `layouts` are those of its tables, if it is not a .tflite.
    """

    def __init__(self, data: bytes, layouts: Mapping[str, dict[str, Field]] | None = None) -> None:
        self.data = data
        self.layout = layouts.__getitem__ if layouts else layout
        self._vtables: dict[int, tuple[int, ...]] = {}
        self._allowance = 2 * len(data) + _MOST_EXPANSION_BYTES

    def view(self, start: int, size_bytes: int) -> memoryview:
        if start < 0 or start + size_bytes > len(self.data):
            raise self._outside(start + size_bytes)
        return memoryview(self.data)[start : start + size_bytes]

    def scalar(self, position: int, scalar: str) -> Any:
        form = _SCALARS[scalar]
        if not 0 <= position <= len(self.data) - form.size:
            raise self._outside(position + form.size)
        return form.unpack_from(self.data, position)[0]

    def follow(self, position: int) -> int:
        return position + int(self.scalar(position, POINTER))

    def vtable(self, table: int) -> tuple[int, ...]:
        """The size of a table, then the offset in it of each field; 0 for one that is absent."""
        position = table - self.scalar(table, "Int32")
        if position not in self._vtables:
            size_bytes = self.scalar(position, "Uint16")
            if size_bytes < 4 or size_bytes % 2:
                raise DamagedError(f"the table at byte {table} has no valid layout")
            self._vtables[position] = self.numbers(position + 2, size_bytes // 2 - 1, "H")
        return self._vtables[position]

    def numbers(self, start: int, count: int, code: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{count}{code}", self.copy(start, count * struct.calcsize(code)))

    def copy(self, start: int, size_bytes: int) -> bytes:
        view = self.view(start, size_bytes)
        self.spend(size_bytes)
        return bytes(view)

    def spend(self, size_bytes: int) -> None:
        self._allowance -= size_bytes
        if self._allowance < 0:
            raise UnsupportedError(
                "its tables unfold to over the limit of twice its size "
                f"and {_MOST_EXPANSION_BYTES:,} bytes"
            )

    def _outside(self, end: int) -> DamagedError:
        if end <= len(self.data):
            return DamagedError("it refers to bytes before its start")
        return TruncatedError(f"it needs {end:,} bytes but has {len(self.data):,}")


class Table:
    """A table of the schema's type `name` at `position`. Absent vectors and strings are empty."""

    __slots__ = ("_fields", "_offsets", "_position", "_source")

    def __init__(self, source: Source, position: int, name: str | None) -> None:
        self._source = source
        self._position = position
        self._fields = source.layout(name) if name else {}
        self._offsets = source.vtable(position)

    def _find(self, field: str) -> int:
        entry = self._fields[field].slot + 1
        offset = self._offsets[entry] if entry < len(self._offsets) else 0
        return offset and self._position + offset

    def _vector(self, field: str) -> tuple[int, int]:
        """The position of the first element, and the number of elements."""
        position = self._find(field)
        if not position:
            return 0, 0
        start = self._source.follow(position)
        return start + 4, self._source.scalar(start, "Uint32")

    def __contains__(self, field: str) -> bool:
        return bool(self._find(field))

    def scalar(self, field: str) -> Any:
        position = self._find(field)
        _, scalar, default = self._fields[field]
        return self._source.scalar(position, scalar) if position else default

    def numbers(self, field: str, code: str = "i") -> tuple[Any, ...]:
        """A vector of the type that `code` names for the `struct` module."""
        start, count = self._vector(field)
        return self._source.numbers(start, count, code) if count else ()

    def view(self, field: str) -> memoryview:
        return self._source.view(*self._vector(field))

    def text(self, field: str) -> str:
        return self._source.copy(*self._vector(field)).decode(errors="replace")

    def texts(self, field: str) -> list[str]:
        source, (start, count) = self._source, self._vector(field)
        offsets = source.numbers(start, count, "I")
        places = (start + 4 * index + offset for index, offset in enumerate(offsets))
        texts = (source.copy(at + 4, source.scalar(at, "Uint32")) for at in places)
        return [text.decode(errors="replace") for text in texts]

    def table(self, field: str, name: str | None) -> Table | None:
        position = self._find(field)
        return Table(self._source, self._source.follow(position), name) if position else None

    def tables(self, field: str, name: str, most: int) -> list[Table]:
        start, count = self._vector(field)
        self._source.view(start, 4 * count)
        if count > most:
            what = field.replace("_", " ")
            raise UnsupportedError(f"it has {count:,} {what}, over the limit of {most:,}")
        return [
            Table(self._source, start + 4 * index + offset, name)
            for index, offset in enumerate(self._source.numbers(start, count, "I"))
        ]

    def has_unknown_fields(self) -> bool:
        """Whether a newer schema than ours has added to this table."""
        known = max((field.slot + 1 for field in self._fields.values()), default=0)
        return any(self._offsets[known + 1 :])

    def image(self) -> bytes:
        """The table's layout, then its bytes and all that they may point to, for `Builder.image`.

        Pointers are relative and lead forwards, so they still hold in a copy of the whole stretch.
        A field that we cannot tell from a pointer is taken for one: that costs only spare bytes.
        """
        source, start = self._source, self._position
        size_bytes, *offsets = self._offsets
        scalars = {field.slot for field in self._fields.values() if field.scalar != POINTER}
        end = start + max(size_bytes, 4)
        for slot, offset in enumerate(offsets):
            if offset and slot not in scalars and offset + 4 <= size_bytes:
                end = max(end, self._vector_end(source.follow(start + offset)))
        vtable = struct.pack(f"<{len(offsets) + 2}H", 2 * len(offsets) + 4, *self._offsets)
        vtable += bytes((start - len(vtable)) % _WIDEST_SCALAR_BYTES)
        header = struct.pack("<I4x", _WIDEST_SCALAR_BYTES + len(vtable))
        body = source.copy(start + 4, end - start - 4)
        return header + vtable + struct.pack("<i", len(vtable)) + body

    def _vector_end(self, position: int) -> int:
        """The furthest that a vector or string at `position` can reach; 0 if there can be none."""
        available = len(self._source.data) - position - 4
        if position % 4 or available < 0:
            return 0
        count: int = self._source.scalar(position, "Uint32")
        if count > available:
            return 0
        return position + 4 + min(count * _WIDEST_SCALAR_BYTES + 1, available)


class Builder:
    """Builds a flatbuffer from the leaves up. Equal strings, vectors and tables are stored once."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder(4096)
        self._vectors: dict[tuple[int, bytes], int] = {}
        self._tables: dict[tuple[object, ...], int] = {}

    def text(self, text: str) -> int:
        return int(self._builder.CreateSharedString(text))

    def numbers(self, values: Sequence[float], dtype: str = "<i4") -> int:
        array = np.array(values, dtype)
        key = (array.itemsize, array.tobytes())
        if key not in self._vectors:
            self._vectors[key] = self._builder.CreateNumpyVector(array)
        return self._vectors[key]

    def blob(self, data: bytes, alignment: int) -> int:
        self._builder.Prep(alignment, len(data))
        return int(self._builder.CreateByteVector(data))

    def image(self, image: bytes) -> int:
        """Store a table that `Table.image` took from another file."""
        first_byte = self.blob(image, _WIDEST_SCALAR_BYTES) - 4
        return first_byte - int.from_bytes(image[:4], "little")

    def table(self, name: str, /, **values: Any) -> int:
        """A value is a scalar, what another method returned, or None to leave the field out."""
        key = (name, *values.items())
        if key not in self._tables:
            self._tables[key] = self._new_table(name, values)
        return self._tables[key]

    def _new_table(self, name: str, values: dict[str, Any]) -> int:
        fields = layout(name)
        self._builder.StartObject(max((field.slot + 1 for field in fields.values()), default=0))
        present = [(fields[field], value) for field, value in values.items() if value is not None]
        present.sort(key=lambda item: -_SCALARS[item[0].scalar].size)
        for (slot, scalar, default), value in present:
            getattr(self._builder, f"Prepend{scalar}Slot")(slot, value, default)
        return int(self._builder.EndObject())

    def tables(self, tables: Sequence[int]) -> int:
        self._builder.StartVector(4, len(tables), 4)
        for table in reversed(tables):
            self._builder.PrependUOffsetTRelative(table)
        return int(self._builder.EndVector())

    def finish(self, root: int, identifier: bytes) -> bytes:
        self._builder.Finish(root, identifier)
        return bytes(self._builder.Output())
