"""The types of a graph's inputs, with their open dimensions bound."""

from __future__ import annotations

from npuc.backend import ModelFile
from npuc.errors import InputError
from npuc.importers.onnx import protos
from npuc.importers.onnx.schema import messages
from npuc.ir import DType, Shape, TensorType
from npuc.ir.checks import check_size
from npuc.ir.import_record import OpenDimensionsError
from npuc.ir.shapes import MalformedError
from npuc.tflite.faults import UnsupportedError

_LACKING = (None, DType.UINT16, DType.UINT32, DType.UINT64, DType.FLOAT64)


def declared_type(info: messages.ValueInfoProto) -> TensorType | None:
    """None unless all of it is known, and within the limits."""
    tensor = info.type.tensor_type
    dtype, shape = protos.dtype_of(tensor.elem_type), tuple(d.dim_value for d in tensor.shape.dim)
    if dtype is None or not tensor.HasField("shape") or min(shape, default=1) <= 0:
        return None
    try:
        check_size(shape, dtype)
    except MalformedError:
        return None
    return TensorType(shape, dtype)


def bound_types(
    graph: messages.GraphProto, file: ModelFile
) -> tuple[dict[str, TensorType], dict[str, Shape]]:
    """The type of each input, and those of the user's shapes that name one."""
    constants = {tensor.name for tensor in graph.initializer}
    inputs = {
        each.name: each.type.tensor_type for each in graph.input if each.name not in constants
    }
    keys = {f"input_{at}": name for at, name in enumerate(inputs)} | {name: name for name in inputs}
    used = {key: tuple(shape) for key, shape in file.input_shapes.items() if key in keys}
    given = {keys[key]: shape for key, shape in used.items()}
    # Dimensions that have one name have one size, so binding one input may bind another.
    sizes = {
        dim.dim_param: size
        for name, shape in given.items()
        for dim, size in zip(inputs[name].shape.dim, shape, strict=False)
        if dim.dim_param
    }
    types = {}
    for name, tensor in inputs.items():
        dtype = protos.dtype_of(tensor.elem_type)
        if dtype is None or dtype in _LACKING:
            raise UnsupportedError(f"its input {name!r} is of {protos.type_name(tensor.elem_type)}")
        shape = _bound(name, tensor, given.get(name), sizes)
        try:
            check_size(shape, dtype)
        except MalformedError as error:
            raise UnsupportedError(f"its input {name!r} {error}") from None
        types[name] = TensorType(shape, dtype)
    return types, used


def _bound(
    name: str, tensor: messages.TypeProto.Tensor, given: Shape | None, sizes: dict[str, int]
) -> Shape:
    dims = tensor.shape.dim
    declared = ",".join(str(d.dim_value) if d.dim_value > 0 else "?" for d in dims)
    if given is not None:
        fits = len(given) == len(dims) and all(
            dim.dim_value <= 0 or dim.dim_value == size
            for dim, size in zip(dims, given, strict=True)
        )
        if (tensor.HasField("shape") and not fits) or 0 in given:
            raise InputError(
                f"the input {name!r} cannot have the shape {list(given)}: it is [{declared}]"
            )
        return given
    shape = [max(dim.dim_value, 0) or sizes.get(dim.dim_param, 0) for dim in dims]
    if shape:
        shape[0] = shape[0] or 1
    if 0 in shape or not tensor.HasField("shape"):
        example = ",".join(str(size or "N") for size in shape) or "N,..."
        raise OpenDimensionsError(
            f"the input {name!r} has open dimensions, [{declared}]: "
            f"give --input-shape {name}={example}"
        )
    return tuple(shape)
