"""ONNX's own shape inference, for the results of nodes that have no rule."""

from __future__ import annotations

import faulthandler
import os
import sys
import warnings
from collections.abc import Callable, Mapping

from npuc.importers.onnx.inputs import declared_type
from npuc.importers.onnx.schema import messages
from npuc.ir import TensorType


def inferred_types(
    source: messages.ModelProto, inputs: Mapping[str, TensorType]
) -> dict[str, TensorType]:
    """If inference fails, those that the file declares."""
    import onnx

    model = messages.ModelProto()
    model.CopyFrom(source)
    for each in model.graph.input:
        if each.name in inputs:
            dims = each.type.tensor_type.shape.dim
            for dim, size in zip(dims, inputs[each.name].shape, strict=False):
                dim.dim_value = size

    def described() -> bytes:
        try:
            graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
            return b""
        part = messages.GraphProto(value_info=graph.value_info, output=graph.output)
        return bytes(part.SerializeToString())

    found = _in_a_child(described)
    graph = messages.GraphProto.FromString(found) if found else model.graph
    return {e.name: type for e in (*graph.value_info, *graph.output) if (type := declared_type(e))}


def _in_a_child(compute: Callable[[], bytes]) -> bytes:
    """Empty if that crashes: the library's C++ trusts the nodes, which may be damaged."""
    if sys.platform == "win32":
        return compute()
    reading, writing = os.pipe()
    # Python warns if there are threads, but the child takes none of their locks.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            faulthandler.disable()
            os.close(reading)
            with open(writing, "wb") as stream:
                stream.write(compute())
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as stream:
        result = stream.read()
    return b"" if os.waitpid(child, 0)[1] else result
