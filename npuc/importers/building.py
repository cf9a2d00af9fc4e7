"""What importers share: writing a function operator by operator, and refusing operators."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from npuc.backend import ModelFile
from npuc.errors import InputError
from npuc.ir import DType, Function, Module, Op, SourceOp, TensorType, Value, attrs, constant
from npuc.ir.checks import check_operands, check_size, infer_shapes
from npuc.ir.cut_advice import cut_avoiding
from npuc.ir.cuts import apply_cut
from npuc.ir.rewriter import link
from npuc.ir.shapes import require

_MOST_NODES, _MOST_REASONS, _MOST_LETTERS = 3, 40, 80
_NOT_IMPORTED = " (not imported)"


class GraphBuilder:
    """Appends operators to `function`. One that makes no sense raises `MalformedError`.

    `begin` says which operator of the file the next ones stand for. They are named after it.
    """

    def __init__(self, name: str = "main") -> None:
        self.function = Function(name)
        self._source = SourceOp(0, 0, "", "")
        self._count = 0

    def begin(self, source: SourceOp) -> None:
        self._source, self._count = source, 0

    def _name(self) -> str:
        self._count += 1
        return f"{self._source.name}/{self._count}"

    def constant(self, data: ArrayLike, dtype: DType = DType.INT32) -> Value:
        return constant(self._name(), data, dtype)

    def add(
        self,
        kind: str,
        inputs: Sequence[Value | None],
        options: Any = None,
        like: TensorType | None = None,
    ) -> Value:
        """The output is `like` that type, or the first input, in the shape that it must have."""
        output = Value(self._name(), like or next(filter(None, inputs)).type)
        op = Op(kind, tuple(inputs), (output,), options, sources=(self._source,))
        check_operands(op)
        if shapes := infer_shapes(op):
            output.type = replace(output.type, shape=shapes[0])
        check_size(output.shape, output.dtype)
        self.function.ops.append(link(op))
        return output

    def stand_in(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> Op:
        """Holds the place of an operator that cannot be imported, for `refuse_operators`."""
        kind, options = f"CUSTOM:{self._source.kind}{_NOT_IMPORTED}", attrs.CustomOptions()
        op = Op(kind, tuple(inputs), tuple(outputs), options, sources=(self._source,))
        self.function.ops.append(link(op))
        return op

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        type = replace(value.type, shape=tuple(shape))
        fits = min(shape, default=0) >= 0 and type.elements == value.type.elements
        require(fits, f"cannot give the shape {list(shape)} to {list(value.shape)}")
        check_size(type.shape, type.dtype)
        if value.data is not None and _is_plain_constant(value):
            return constant(self._name(), value.data.reshape(shape), type.dtype, type.quantization)
        return self.add("RESHAPE", (value, self.constant(shape)), attrs.ReshapeOptions(), type)

    def transpose(self, value: Value, order: Sequence[int]) -> Value:
        is_order = sorted(order) == list(range(len(value.shape)))
        if value.data is not None and _is_plain_constant(value) and is_order:
            data = value.data.transpose(order)
            return constant(self._name(), data, value.dtype, value.type.quantization)
        return self.add("TRANSPOSE", (value, self.constant(order)))

    def slice(self, value: Value, axis: int, start: int, count: int, step: int = 1) -> Value:
        """`count` positions along one axis, `step` apart."""
        begin, size, steps = [0] * len(value.shape), list(value.shape), [1] * len(value.shape)
        begin[axis], size[axis], steps[axis] = start, count, step
        if step == 1:
            return self.add("SLICE", (value, self.constant(begin), self.constant(size)))
        size[axis] = start + (count - 1) * step + 1
        bounds = map(self.constant, (begin, size, steps))
        return self.add("STRIDED_SLICE", (value, *bounds), attrs.StridedSliceOptions())

    def pad(self, value: Value, margins: ArrayLike, fill: int) -> Value:
        """`margins` has a pair for each axis, and `fill` is a stored value."""
        stored = constant(self._name(), [fill], value.dtype, value.type.quantization)
        return self.add("PADV2", (value, self.constant(margins), stored))

    def concatenate(self, values: Sequence[Value], axis: int) -> Value:
        return self.add("CONCATENATION", values, attrs.ConcatenationOptions(axis))


def _is_plain_constant(value: Value) -> bool:
    quantization = value.type.quantization
    return value.is_constant and not (quantization and quantization.per_channel)


def is_stand_in(op: Op) -> bool:
    return op.kind.endswith(_NOT_IMPORTED)


def refuse_operators(module: Module, file: ModelFile, reasons: Mapping[Op, str]) -> None:
    """Applies the user's cut, and names all the stand-ins that it leaves in one message.

    A reason follows the operator's kind, as "in floating point" does. It may be empty.
    """
    apply_cut(module, file.cut)
    left = [op for op in module.main.ops if op in reasons]
    if not left:
        return
    nodes: defaultdict[str, list[str]] = defaultdict(list)
    for op in left:
        _, position, kind, name = op.sources[0]
        label = f"{kind[:_MOST_LETTERS]} {reasons[op]}".rstrip()
        node = f"node {position} {name[:_MOST_LETTERS]!r}"
        nodes[label if label.isprintable() else repr(label)].append(node)
    listed = [f"{label} ({_some(each, _MOST_NODES, ', ')})" for label, each in nodes.items()]
    # A stand-in with no reason reads a result of unknown shape, so no cut may keep it either.
    cut = cut_avoiding(module, set(filter(is_stand_in, module.main.ops)))
    advice = (
        f"to leave them out, add {cut}" if cut else "no cut avoids them, so change the model there"
    )
    raise InputError(f"cannot import {file.name}: {_some(listed, _MOST_REASONS, '; ')}; {advice}")


def _some(items: Sequence[str], most: int, separator: str) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return separator.join(items[:most]) + more
