"""The function that the nodes are written into. It computes what is constant as it goes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from npuc import limits
from npuc.errors import InputError
from npuc.importers.building import GraphBuilder
from npuc.importers.onnx import protos
from npuc.importers.onnx.nodes import NotImportableError
from npuc.importers.onnx.schema import messages
from npuc.ir import Array, DType, Op, Quantization, TensorType, Value, attrs
from npuc.ir.checks import LimitError, check_size
from npuc.ir.operators import operator
from npuc.ir.rewriter import link
from npuc.ir.shapes import require
from npuc.registry.execution import evaluate

FLOAT = TensorType((), DType.FLOAT32)
# These only pick elements of their first input, so they work alike on floats and stored integers.
PICKING = frozenset(
    """BROADCAST_TO DEPTH_TO_SPACE GATHER MIRROR_PAD RESHAPE RESIZE_NEAREST_NEIGHBOR REVERSE_V2
    SLICE SPACE_TO_DEPTH STRIDED_SLICE TILE TRANSPOSE""".split()  # noqa: SIM905
)


class Exact(NamedTuple):
    """The integers behind a float constant, which is `counts * steps`. Both have its shape."""

    counts: Array
    steps: Array


class Layer(NamedTuple):
    """The operator with weights whose channels lie along `axis` of some later view."""

    op: Op
    axis: int


def quantized(dtype: DType, scale: float, zero_point: int = 0) -> TensorType:
    """Files hold scales in single precision."""
    return TensorType((), dtype, Quantization((float(np.float32(scale)),), (zero_point,)))


def evaluated(op: Op, arrays: Sequence[Array | None]) -> Array:
    """The result of an operator on arrays of the shapes that it declares."""
    try:
        return evaluate(op, arrays)[0]
    except InputError:
        raise NotImportableError("on these constants") from None


class Graph(GraphBuilder):
    """Computed 8- and 16-bit tensors are signed here: those in `unsigned` are shifted down."""

    def __init__(self) -> None:
        super().__init__()
        self.exact: dict[Value, Exact] = {}
        self.unsigned: set[Value] = set()
        self.images: set[Value] = set()  # known to have their channels on axis 1
        self.nibbles: set[Value] = set()  # constants that the file has in 4 bits
        self.layers: dict[Value, Layer] = {}
        self.shared: set[Value] = set()  # read by several nodes, or by the user
        # Floats are four times their integers, and are copied once or twice.
        self._room_bytes = 4 * limits.MODEL_BYTES

    def reserve(self, shape: Sequence[int], dtype: DType) -> None:
        """Call this before making a constant that may be larger than what it is made from."""
        check_size(tuple(shape), dtype)
        self._room_bytes -= math.prod(shape) * dtype.size_bytes
        if self._room_bytes < 0:
            raise LimitError(f"makes constants over the limit of {4 * limits.MODEL_BYTES:,} bytes")

    def array(self, data: Array) -> Value:
        return self.constant(data, DType(data.dtype.name))

    def floats(self, data: ArrayLike) -> Value:
        return self.constant(data, DType.FLOAT32)

    def dequantized(self, counts: Array, steps: ArrayLike) -> Value:
        self.reserve(counts.shape, DType.FLOAT32)
        steps = np.broadcast_to(np.asarray(steps, np.float32), counts.shape)
        value = self.floats(counts.astype(np.float32) * steps)
        self.exact[value] = Exact(counts, steps)
        return value

    def from_file(self, tensor: messages.TensorProto) -> Value | None:
        """None for an element type that npuc lacks."""
        data = protos.array_of(tensor)
        value = None if data is None else self.array(data)
        if value and tensor.data_type in (messages.TensorProto.INT4, messages.TensorProto.UINT4):
            self.nibbles.add(value)
        return value

    def stored_constant(self, value: Value) -> Value:
        """An 8-bit constant, held as a computed tensor would be."""
        assert value.data is not None
        shift = -128 if value.dtype is DType.UINT8 else 0
        stored = self.constant(value.data.astype(np.int16) + shift, DType.INT8)
        stored.type = replace(quantized(DType.INT8, 1, shift), shape=value.shape)
        self.unsigned.update([stored] if shift else [])
        return stored

    def rearranged(self, value: Value, move: Callable[[Array], Array]) -> Value:
        """A constant with its elements moved, and its integers with them."""
        assert value.data is not None
        result = self.array(move(value.data))
        self.reserve(result.shape, result.dtype)
        if value in self.exact:
            self.exact[result] = Exact(*map(move, self.exact[value]))
        return result

    def add(
        self,
        kind: str,
        inputs: Sequence[Value | None],
        options: Any = None,
        like: TensorType | None = None,
    ) -> Value:
        """Without `options`, an operator has the defaults."""
        definition = operator(kind)
        if options is None and definition.attrs:
            options = definition.attrs()
        output = super().add(kind, inputs, options, like)
        op = self.function.ops[-1]
        if len(self.function.ops) > 4 * limits.OPERATORS:
            raise LimitError(f"takes the model over the limit of {limits.OPERATORS:,} operators")
        if output.type.elements and any(value.data is None for value in op.operands):
            return output
        self.function.ops.pop()
        for value in op.operands:
            value.users.pop(op, None)
        self.reserve(output.shape, output.dtype)
        if not output.type.elements:
            return self.constant(np.zeros(output.shape), output.dtype)
        arrays = [value.data if value else None for value in inputs]
        result = self.constant(evaluated(op, arrays), output.dtype)
        if kind in PICKING and (source := op.input(0)) in self.exact:
            self.exact[result] = Exact(*(_moved(op, each) for each in self.exact[source]))
        return result

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        check_size(tuple(shape), value.dtype)
        if value.shape == tuple(shape):
            return value
        if value.data is not None and math.prod(shape) == value.type.elements:
            return self.rearranged(value, lambda data: data.reshape(shape))
        return super().reshape(value, shape)

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        axes = list(range(len(value.shape)))
        require(sorted(order) == axes, f"has the permutation {list(order)} for {len(axes)} axes")
        if list(order) == axes:
            return value
        if value.data is not None:
            return self.rearranged(value, lambda data: data.transpose(order))
        return super().transpose(value, order)

    def move_axis(self, value: Value, source: int, destination: int) -> Value:
        order = list(range(len(value.shape)))
        moved = order.pop(source)
        order.insert(destination % len(value.shape), moved)
        return self.transpose(value, order)

    def to_channels_last(self, value: Value, most_rank: int = 4) -> Value:
        """NCHW as NHWC. A signal of one dimension becomes an image one element wide."""
        require(len(value.shape) >= 3, f"needs an image, not {list(value.shape)}")
        if len(value.shape) > most_rank:
            raise NotImportableError(f"in {len(value.shape) - 2} dimensions")
        self.images.add(value)
        moved = self.move_axis(value, 1, -1)
        return self.reshape(
            moved, (*moved.shape[:2], *(moved.shape[2:-1] or (1,)), moved.shape[-1])
        )

    def to_channels_first(self, value: Value, rank: int) -> Value:
        value = self.reshape(value, (*value.shape[: rank - 1], value.shape[-1]))
        value = self.move_axis(value, -1, 1)
        self.images.add(value)
        return value

    def like(self, value: Value, data: ArrayLike) -> Value:
        """A constant of the type of `value`, from numbers as the file has them."""
        if value.dtype.numpy.kind in "iu":
            shift = value.dtype.limits[0] if value in self.unsigned else 0
            low, high = value.dtype.limits
            data = np.nan_to_num(np.asarray(data)).astype(object) + shift
            data = np.clip(np.asarray(data, object), low, high)
        made = self.constant(data, value.dtype)
        made.type = replace(made.type, quantization=value.type.quantization)
        return made

    def padded(self, value: Value, margins: ArrayLike, fill: float = 0) -> Value:
        margins = np.asarray(margins)
        if not margins.any():
            return value
        if value.dtype is DType.FLOAT32 and fill == 0:
            return self.add("PAD", (value, self.constant(margins)))
        return self.add("PADV2", (value, self.constant(margins), self.like(value, [fill])))

    def reduce(self, kind: str, value: Value, axes: Sequence[int]) -> Value:
        """The axes are kept, so that the operator works in any layout."""
        return self.add(kind, (value, self.constant(axes)), attrs.ReducerOptions(keep_dims=True))


def _moved(op: Op, array: Array) -> Array:
    dtype = DType(array.dtype.name)
    source, result = (Value("", TensorType(v.shape, dtype)) for v in (op.input(0), op.output))
    trial = Op(op.kind, (source, *op.inputs[1:]), (result,), op.attrs)
    return evaluated(trial, [array, *(value.data if value else None for value in op.inputs[1:])])


def top_k(builder: GraphBuilder, x: Value, count: int) -> tuple[Value, ...]:
    """The one operator here that has two results: the largest elements, and their positions."""
    k, shape = builder.constant(count), (*x.shape[:-1], count)
    types = replace(x.type, shape=shape), TensorType(shape, DType.INT32)
    results = tuple(Value(f"{k.name}/{at}", type) for at, type in enumerate(types))
    builder.function.ops.append(link(Op("TOPK_V2", (x, k), results)))
    return results
