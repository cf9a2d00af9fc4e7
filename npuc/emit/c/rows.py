"""The C that asks firmware for rows of the first input."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from npuc.c import Argument
from npuc.emit.c.body import Body
from npuc.emit.c.unit import Unit
from npuc.ir import Op, Value
from npuc.partition.streaming import Feed, row_bytes, row_count

if TYPE_CHECKING:
    from npuc.compilation import Compilation


class RowBody(Body):
    """Converts one row, from the staging buffer to `rows`. `op` is the conversion of that row."""

    def __init__(self, compilation: Compilation, unit: Unit, feed: Feed) -> None:
        super().__init__(compilation, unit, resumes=False)
        assert feed.conversion is not None
        source, result = _one_row(feed.conversion.input(0)), _one_row(feed.conversion.output)
        self.op = replace(feed.conversion, inputs=(source,), outputs=(result,))
        self.staging = f"arena + {feed.staging_offset}"
        self.result_bytes = result.type.size_bytes
        self._addresses = {source: self.staging, result: "rows"}

    def text(self, argument: Argument) -> str:
        if isinstance(argument, Value) and argument in self._addresses:
            return self._addresses[argument]
        return super().text(argument)


class RowInput(NamedTuple):
    """For the templates. Unless it `is_streamed`, the input is whole in the arena."""

    rows: int
    row_bytes: int
    is_streamed: bool
    conversion: RowBody | None


def row_input(compilation: Compilation, conversion: RowBody | None) -> RowInput | None:
    if compilation.feed is None:
        return None
    first = compilation.module.main.params[0]
    return RowInput(row_count(first), row_bytes(first), is_streamed(compilation), conversion)


def is_streamed(compilation: Compilation) -> bool:
    return bool(compilation.feed and compilation.feed.tensor)


def ask_for_rows(op: Op, before: Op | None, body: Body) -> None:
    """For a SLICE of the streamed tensor. Rows that the one `before` had too are moved."""
    rows, size_bytes, address = _rows(op), row_bytes(op.output), body.text(op.output)
    if before and (kept := _rows(before).stop - rows.start):
        skipped_bytes = (len(_rows(before)) - kept) * size_bytes
        source = f"{body.text(before.output)} + {skipped_bytes}"
        body.call("MOVE", address, source, kept * size_bytes)
        rows, address = rows[kept:], f"{address} + {kept * size_bytes}"
    body.line(f"TRY(fill_rows(job, {address}, {rows.start}, {len(rows)}));")


def _rows(op: Op) -> range:
    begin = op.input(1).data
    assert begin is not None
    return range(begin[1], begin[1] + op.output.shape[1])


def _one_row(value: Value) -> Value:
    return Value(value.name, replace(value.type, shape=(1, 1, *value.shape[2:])))
