"""The graph: modules of functions of operators over values. Edit it only through a `Rewriter`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from npuc.ir.types import Array, Device, DType, Shape, TensorType

UNCONSTRAINED = Device()

_Attrs = TypeVar("_Attrs")


class SourceOp(NamedTuple):
    """An operator of the user's file. TFLite operators have no names, so `name` is its output's."""

    subgraph: int
    position: int
    kind: str
    name: str


class SourceTensor(NamedTuple):
    """A tensor of the user's file; `channels` lists those kept, if some were removed."""

    subgraph: int
    position: int
    channels: tuple[int, ...] | None = None


@dataclass(eq=False, repr=False, slots=True)
class Value:
    """A tensor. Values are told apart by identity, never by name.

    A value is a constant (it has `data`), a variable (state that operators update in place), a
    parameter of its function, or the output of `producer`. `users` lists the operators that read
    it, each once; it leaves out the function's results.
    """

    name: str
    type: TensorType
    data: Array | None = None
    is_variable: bool = False
    source: SourceTensor | None = None
    device: Device = UNCONSTRAINED
    producer: Op | None = None
    users: dict[Op, None] = field(default_factory=dict)

    @property
    def is_constant(self) -> bool:
        """A variable may have `data` too, as its first contents."""
        return self.data is not None and not self.is_variable

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def scale(self) -> float:
        """The scale of a tensor quantized as a whole; 0 if it is not quantized, as in TFLite."""
        return self.type.quantization.scale if self.type.quantization else 0.0

    @property
    def zero_point(self) -> int:
        return self.type.quantization.zero_point if self.type.quantization else 0

    def __repr__(self) -> str:
        return f"<Value {self.name!r} {self.dtype}{list(self.shape)}>"


@dataclass(eq=False, repr=False, slots=True)
class Op:
    """An operator.

    `kind` is TFLite's name for a builtin (`CONV_2D`) or `CUSTOM:<code>`. `attrs` is the frozen
    record from `npuc.ir.attrs` that the operator table gives for that kind. An optional input that
    is left out is None. `sources` are the user's operators that this one stands for.
    """

    kind: str
    inputs: tuple[Value | None, ...]
    outputs: tuple[Value, ...]
    attrs: Any = None
    version: int = 1
    intermediates: tuple[Value, ...] = ()
    sources: tuple[SourceOp, ...] = ()
    device: Device = UNCONSTRAINED

    def input(self, index: int) -> Value:
        """An input that the operator table requires, so the verifier has seen it."""
        value = self.inputs[index]
        assert value is not None
        return value

    def attrs_as(self, record: type[_Attrs]) -> _Attrs:
        """`attrs`, typed as the record that this kind of operator has."""
        if not isinstance(self.attrs, record):
            raise TypeError(f"{self.kind} has no {record.__name__}")
        return self.attrs

    @property
    def activation(self) -> str:
        """The fused activation, such as "RELU6". It is "NONE" for a kind that cannot have one."""
        name: str = getattr(self.attrs, "fused_activation_function", "NONE")
        return name

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def operands(self) -> list[Value]:
        """The inputs that are present."""
        return [value for value in self.inputs if value is not None]

    @property
    def output(self) -> Value:
        return self.outputs[0]

    def __repr__(self) -> str:
        return f"<Op {self.kind} {[value.name for value in self.outputs]}>"


@dataclass(eq=False, repr=False)
class Function:
    """A TFLite subgraph, or a region outlined for `backend`. `ops` is in execution order."""

    name: str
    params: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    backend: str | None = None


class Signature(NamedTuple):
    """A named entry point: names for positions among a function's parameters and results."""

    key: str
    function: int
    inputs: tuple[tuple[str, int], ...]
    outputs: tuple[tuple[str, int], ...]


@dataclass(eq=False, repr=False)
class Module:
    """A model. Control flow refers to `functions` by position; the first is the default entry.

    `offsets` is the arena plan of a compiled file, and is empty for a source model.
    """

    name: str
    functions: list[Function] = field(default_factory=list)
    regions: list[Function] = field(default_factory=list)
    signatures: list[Signature] = field(default_factory=list)
    metadata: list[tuple[str, bytes]] = field(default_factory=list)
    description: str = ""
    offsets: dict[Value, int] = field(default_factory=dict)

    @property
    def main(self) -> Function:
        return self.functions[0]
