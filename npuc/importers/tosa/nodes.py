"""What the translation of one node has to work with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from npuc.importers.building import GraphBuilder
from npuc.importers.tosa.file import Node
from npuc.ir import Array, DType, TensorType, Value, tosa
from npuc.ir.shapes import MalformedError, axis_of, require, sized
from npuc.ir.tosa import TosaOptions
from npuc.tflite.flatbuffer import Table


class NotImportedError(Exception):
    """A sound node that npuc cannot take. The message follows its kind, as "on int64" does."""


class Call(NamedTuple):
    """A node, with its inputs as the IR has them. A bool is an int8 that holds 0 or 1."""

    g: GraphBuilder
    node: Node
    inputs: Sequence[Value]

    @property
    def x(self) -> Value:
        return self.inputs[0]

    @property
    def result(self) -> TensorType:
        """The type that the file declares for the output."""
        return TensorType(self.node.outputs[0].shape, self.node.outputs[0].dtype)

    @property
    def attributes(self) -> Table:
        if self.node.attributes is None:
            raise MalformedError("has no attributes")
        return self.node.attributes

    @property
    def axis(self) -> int:
        return axis_of(self.attributes.scalar("axis"), len(self.x.shape))

    def vector(self, field: str, count: int) -> tuple[int, ...]:
        numbers = self.attributes.numbers(field)
        require(len(numbers) == count, f"has {len(numbers)} numbers in its {field}, not {count}")
        return numbers

    def constant(self, index: int, count: int) -> Array:
        """An input that the integer profile wants constant, as a vector."""
        value = self.inputs[index]
        sized(value, count)
        if value.data is None:
            raise NotImportedError("with a parameter that is computed at run time")
        return value.data.ravel()

    def integers(self, index: int, count: int) -> list[int]:
        return [int(number) for number in self.constant(index, count)]

    def number(self, index: int) -> int:
        return self.integers(index, 1)[0]

    def add(
        self, name: str, *inputs: Value | int, dtype: DType | None = None, **stages: Any
    ) -> Value:
        """One of the operators of `npuc.ir.tosa`. A number takes the type of the other input."""
        first = next(each for each in inputs if isinstance(each, Value))
        values = [self.g.constant(x, first.dtype) if isinstance(x, int) else x for x in inputs]
        like = TensorType((), dtype or first.dtype)
        return self.g.add(tosa.kind(name), values, TosaOptions(**stages), like)


class Translation(NamedTuple):
    """How nodes of some kinds are imported.

    `inputs` has a letter for each input: x for one of the type of the first x, and - for any other.
    A last * repeats the x. `types` lists what x may be, each as "int8" if the output is alike, and
    otherwise as "int8>int32".
    """

    kinds: str
    inputs: str
    types: str
    run: Callable[[Call], Value]


NUMBERS = "int8 int16 int32"
ANY = f"bool {NUMBERS}"
