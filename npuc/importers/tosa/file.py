"""Decodes a .tosa file into its tensors and its nodes, with every offset and size checked."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from npuc import limits
from npuc.importers.tosa import is_tosa, schema
from npuc.ir import Array, DType, Shape
from npuc.ir.checks import LimitError, check_size
from npuc.ir.shapes import MalformedError
from npuc.tflite.faults import DamagedError, UnsupportedError
from npuc.tflite.flatbuffer import Source, Table

_VERSIONS = ((1, 0), (1, 1))
# The types of the integer profile, with the bits that a file gives each element, and the IR's type.
INTEGERS = {
    "bool": (8, DType.INT8),
    "int4": (4, DType.INT8),
    "int8": (8, DType.INT8),
    "int16": (16, DType.INT16),
    "int32": (32, DType.INT32),
    "int48": (48, DType.INT64),
    "shape": (64, DType.INT64),
}


class Tensor(NamedTuple):
    """`type` is one of `schema.TYPES`. A shape operand is a vector. `stored` may be padded."""

    name: str
    shape: Shape
    type: str
    stored: memoryview

    @property
    def dtype(self) -> DType:
        """Any type outside the integer profile is only ever named, in a refusal."""
        return INTEGERS[self.type][1] if self.type in INTEGERS else DType.FLOAT32

    def contents(self) -> Array:
        bits, count = INTEGERS[self.type][0], math.prod(self.shape)
        needed = (count * bits + 7) // 8
        if len(self.stored) < needed:
            raise DamagedError(f"{self.name!r} has {len(self.stored):,} of its {needed:,} bytes")
        data = np.frombuffer(self.stored, np.int8, needed)
        if bits == 4:
            data = (np.stack([data << 4, data], axis=1) >> 4).ravel()[:count]
        elif bits == 48:
            data = np.pad(data.reshape(count, 6), [(0, 0), (2, 0)]).view("<i8") >> 16
        elif self.type == "bool":
            data = (data != 0).astype(np.int8)
        else:
            data = np.frombuffer(self.stored, self.dtype.numpy.newbyteorder("<"), count)
        data = np.require(data, self.dtype.numpy, "A").reshape(self.shape)
        data.flags.writeable = False
        return data


class Node(NamedTuple):
    """An operator. `position` is its place in the file."""

    position: int
    kind: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    attributes: Table | None


class Graph(NamedTuple):
    """The main block. Each of its `nodes` comes after those that it reads."""

    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    nodes: Sequence[Node]


def read_graph(data: bytes) -> Graph:
    if not is_tosa(data):
        raise DamagedError("it lacks the TOSA identifier")
    source = Source(data, schema.LAYOUTS)
    root = Table(source, source.follow(0), "Graph")
    _check_version(root.table("version", "Version"))
    block = _main(
        _main(root.tables("regions", "Region", limits.SUBGRAPHS)).tables(
            "blocks", "Block", limits.SUBGRAPHS
        )
    )
    listed = [_tensor(each, source) for each in block.tables("tensors", "Tensor", limits.TENSORS)]
    listed += [
        Tensor(each.text("name"), (each.scalar("rank"),), "shape", each.view("data"))
        for each in block.tables("shapes", "Shape", limits.TENSORS)
    ]
    tensors = {tensor.name: _checked(tensor) for tensor in listed}
    entries = block.tables("operators", "Operator", limits.OPERATORS)
    nodes = [_node(position, entry, tensors) for position, entry in enumerate(entries)]
    inputs, outputs = (_named(block, side, tensors) for side in ("inputs", "outputs"))
    return Graph(inputs, outputs, _sorted(nodes, inputs))


def _check_version(version: Table | None) -> None:
    if version is None or "major" not in version or "minor" not in version:
        raise DamagedError("it has no version")
    major, minor = version.scalar("major"), version.scalar("minor")
    if (major, minor) not in _VERSIONS:
        remedy = "export it again as TOSA 1.0" if major < 1 else "export it as 1.0, or update npuc"
        raise UnsupportedError(f"it is TOSA {major}.{minor}, and npuc reads 1.0 and 1.1: {remedy}")


def _main(tables: Sequence[Table]) -> Table:
    if not tables:
        raise DamagedError("it has no graph")
    return next((table for table in tables if table.text("name") == "main"), tables[0])


def _tensor(table: Table, source: Source) -> Tensor:
    name, shape, code = table.text("name"), table.numbers("shape"), table.scalar("type")
    if table.scalar("is_unranked") or -1 in shape:
        raise UnsupportedError(
            f"the shape of {name!r} is open: give the model's inputs fixed shapes when exporting"
        )
    is_outside = table.scalar("offset") > 1  # as in a file above 2 GB
    stored = table.view("data")
    if is_outside:
        stored = source.view(table.scalar("offset"), table.scalar("size"))
    source.spend(len(stored))
    type = schema.TYPES[code] if code < len(schema.TYPES) else f"type {code}"
    return Tensor(name, shape, type, stored)


def _checked(tensor: Tensor) -> Tensor:
    try:
        check_size(tensor.shape, tensor.dtype)
    except MalformedError as error:
        fault = UnsupportedError if isinstance(error, LimitError) else DamagedError
        raise fault(f"its tensor {tensor.name!r} {error}") from None
    if tensor.type != "shape" and not all(tensor.shape):
        raise DamagedError(f"its tensor {tensor.name!r} is empty, which TOSA does not allow")
    return tensor


def _named(table: Table, field: str, tensors: Mapping[str, Tensor]) -> list[Tensor]:
    try:
        return [tensors[name] for name in table.texts(field)]
    except KeyError as error:
        raise DamagedError(f"it names the tensor {error}, which it does not have") from None


def _node(position: int, table: Table, tensors: Mapping[str, Tensor]) -> Node:
    code = table.scalar("op")
    kind = schema.OPERATORS[code] if code < len(schema.OPERATORS) else f"operator {code}"
    attributes = table.table("attribute", kind) if kind in schema.LAYOUTS else None
    inputs, outputs = (_named(table, side, tensors) for side in ("inputs", "outputs"))
    return Node(position, kind, inputs, outputs, attributes)


def _sorted(nodes: Sequence[Node], inputs: Sequence[Tensor]) -> list[Node]:
    """A file may list its nodes in any order. This keeps that order as far as it can."""
    writers: dict[str, Node | None] = {}
    written = [(tensor, node) for node in nodes for tensor in node.outputs]
    for tensor, writer in [(tensor, None) for tensor in inputs] + written:
        if tensor.name in writers:
            raise DamagedError(f"it defines {tensor.name!r} twice")
        writers[tensor.name] = writer
    done: dict[int, Node] = {}
    begun: set[int] = set()
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        if node.position in done:
            continue
        before = (writers.get(tensor.name) for tensor in reversed(node.inputs))
        waiting = [each for each in before if each and each.position not in done]
        if not waiting:
            done[node.position] = node
        elif node.position in begun:
            raise DamagedError(f"node {node.position} ({node.kind}) is in a cycle")
        else:
            begun.add(node.position)
            pending += [node, *waiting]
    return list(done.values())
