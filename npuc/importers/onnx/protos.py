"""Reads the protocol buffer: versions, tensors and their external data."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError

from npuc import limits
from npuc.backend import ModelFile
from npuc.errors import InputError
from npuc.importers.onnx.schema import messages
from npuc.ir import Array, DType
from npuc.ir.checks import check_size
from npuc.ir.shapes import MalformedError
from npuc.tflite.faults import DamagedError, TruncatedError, UnsupportedError

IR_VERSIONS = range(3, 15)
OPSETS = range(7, 30)

_T = messages.TensorProto
_DTYPES: dict[int, DType] = {
    **{getattr(_T, f"{u}INT{n}"): DType[f"{u}INT{n}"] for u in ("", "U") for n in (8, 16, 32, 64)},
    _T.BOOL: DType.BOOL,
    _T.FLOAT: DType.FLOAT32,
    _T.FLOAT16: DType.FLOAT16,
    _T.DOUBLE: DType.FLOAT64,
}
# Constants of these types are widened as they are read.
_WIDENED: dict[int, DType] = {
    _T.INT4: DType.INT8,
    _T.UINT4: DType.UINT8,
    _T.BFLOAT16: DType.FLOAT32,
    _T.FLOAT16: DType.FLOAT32,
    _T.DOUBLE: DType.FLOAT32,
}
# Where a tensor of each common type lists its values, unless it has them as bytes.
_FIELDS: dict[int, str] = {
    **dict.fromkeys((_T.INT8, _T.UINT8, _T.INT16, _T.UINT16, _T.INT32), "int32_data"),
    _T.FLOAT: "float_data",
    _T.INT64: "int64_data",
}


def parse(file: ModelFile) -> messages.ModelProto:
    """The model, with its external data read in."""
    try:
        model: messages.ModelProto = messages.ModelProto.FromString(file.data)
    except (DecodeError, UnicodeError):
        raise TruncatedError("it is not a whole ONNX model") from None
    if not model.HasField("graph") or not model.opset_import:
        raise TruncatedError("it lacks the graph or the opset of an ONNX model")
    for what, version, known in (
        ("IR version", model.ir_version, IR_VERSIONS),
        ("opset", opset(model), OPSETS),
    ):
        if version not in known:
            raise UnsupportedError(
                f"it has the ONNX {what} {version}, and npuc reads {known[0]} to {known[-1]}: "
                "export it again with opset 13 to 21"
            )
    graphs = _with_inner(model.graph)
    for what, number, limit in (
        ("nodes", sum(len(each.node) for each in graphs), limits.OPERATORS),
        (
            "tensors",
            sum(len(g.initializer) + len(g.input) + len(g.output) for g in graphs),
            limits.TENSORS,
        ),
    ):
        if number > limit:
            raise UnsupportedError(f"it has {number:,} {what}, over the limit of {limit:,}")
    # The library gives bytes for a string that is not UTF-8.
    if not all(isinstance(name, str) for each in graphs for name in _names(each)):
        raise DamagedError("a name in it is not text")
    room = limits.MODEL_BYTES - len(file.data)
    for tensor in chain.from_iterable(map(_tensors, graphs)):
        if tensor.data_location == _T.EXTERNAL:
            room -= _read_external(tensor, file, room)
    return model


def opset(model: messages.ModelProto) -> int:
    return max((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=0)


def _with_inner(graph: messages.GraphProto) -> list[messages.GraphProto]:
    graphs = [graph]
    for each in graphs:
        graphs += [a.g for node in each.node for a in node.attribute if a.HasField("g")]
    return graphs


def names_read(node: messages.NodeProto) -> list[str]:
    """Its inputs, and what its branches or its body read, since they see all that is outside."""
    inner = [g for a in node.attribute if a.HasField("g") for g in _with_inner(a.g)]
    read = [name for graph in inner for each in graph.node for name in each.input]
    return [*node.input, *read, *(each.name for graph in inner for each in graph.output)]


def _names(graph: messages.GraphProto) -> Iterator[object]:
    yield from (each.name for each in (*graph.input, *graph.output, *graph.initializer))
    for node in graph.node:
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)


def _tensors(graph: messages.GraphProto) -> Iterator[messages.TensorProto]:
    yield from graph.initializer
    yield from (a.t for node in graph.node for a in node.attribute if a.HasField("t"))


def _read_external(tensor: messages.TensorProto, file: ModelFile, room_bytes: int) -> int:
    """Moves the data into `tensor`, and gives its size."""
    entries = {entry.key: str(entry.value) for entry in tensor.external_data}
    location = entries.get("location", "")
    about = f"{file.name} keeps its weights in {location[:200]!r}"
    if file.path is None:
        raise InputError(f"{about}: give the model's path rather than its bytes")
    # Links may lead anywhere in the folder that the model itself really lies in, as in a cache.
    folders = file.path.parent.resolve(), file.path.resolve().parent
    try:
        path = (folders[0] / location).resolve()
        if Path(location).is_absolute() or not any(map(path.is_relative_to, folders)):
            raise InputError(f"{about}, which is outside its folder: save them beside the model")
        if not path.is_file():
            raise InputError(f"{about}, which is missing: copy that file beside the model")
        size = path.stat().st_size
        offset = int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise InputError(f"{about}, which is too short: copy that file again")
        if length > room_bytes:
            raise UnsupportedError(f"it is over the limit of {limits.MODEL_BYTES:,} bytes")
        with path.open("rb") as stream:
            stream.seek(offset)
            tensor.raw_data = stream.read(length)
    except OSError as error:
        raise InputError(f"{about}, which cannot be read: {error.strerror}") from None
    except (ValueError, RuntimeError):
        raise DamagedError(f"the external data of {tensor.name!r} has no valid place") from None
    tensor.data_location = _T.DEFAULT
    tensor.ClearField("external_data")
    return length


def dtype_of(code: int) -> DType | None:
    return _DTYPES.get(code)


def type_name(code: int) -> str:
    return str(_T.DataType.Name(code)).lower() if code in _T.DataType.values() else f"type {code}"


def array_of(tensor: messages.TensorProto) -> Array | None:
    """None for an element type that npuc lacks."""
    dtype = _WIDENED.get(tensor.data_type) or _DTYPES.get(tensor.data_type)
    if dtype is None:
        return None
    try:
        check_size(tuple(tensor.dims), dtype)
    except MalformedError as error:
        raise UnsupportedError(f"its tensor {tensor.name!r} {error}") from None
    try:
        return np.asarray(_values(tensor), dtype.numpy)
    except (ValueError, TypeError):
        count = math.prod(tensor.dims)
        raise DamagedError(f"its tensor {tensor.name!r} lacks its {count:,} values") from None


def _values(tensor: messages.TensorProto) -> Array:
    if tensor.data_type not in _FIELDS:
        from onnx import numpy_helper  # slow to import, and needed only for rare types

        return np.asarray(numpy_helper.to_array(tensor))
    dtype = _DTYPES[tensor.data_type].numpy
    if tensor.HasField("raw_data"):
        flat = np.frombuffer(tensor.raw_data, dtype.newbyteorder("<"))
    else:
        flat = np.array(getattr(tensor, _FIELDS[tensor.data_type])).astype(dtype)
    return flat.reshape(tuple(tensor.dims))


def needed_nodes(
    graph: messages.GraphProto, outputs: Iterable[str], given: Collection[str] = ()
) -> list[int]:
    """The positions of the nodes that compute `outputs`, each after those that it reads.

    Tools that edit graphs leave them unsorted, and ONNX Runtime takes that.
    """
    nodes = graph.node
    producers = {name: at for at, node in enumerate(nodes) for name in node.output if name}
    for name in given:
        producers.pop(name, None)
    reads = [[producers[name] for name in names_read(node) if name in producers] for node in nodes]
    needed: set[int] = set()
    pending = [producers[name] for name in outputs if name in producers]
    while pending:
        if (at := pending.pop()) not in needed:
            needed.add(at)
            pending += reads[at]
    done: dict[int, None] = {}
    entered: set[int] = set()
    pending = sorted(needed, reverse=True)
    while pending:
        at = pending[-1]
        waiting = [each for each in reads[at] if each not in done]
        if not waiting:
            done[pending.pop()] = None
        elif at in entered:
            raise DamagedError(f"node {at} reads its own result, in a cycle")
        entered.add(at)
        pending += waiting
    return list(done)
