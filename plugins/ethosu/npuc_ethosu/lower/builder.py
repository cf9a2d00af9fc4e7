"""Keeps track of where each value lies while a program is written."""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from npuc.ir import Array, Op, Value
from npuc_ethosu.arch import Architecture, Limits
from npuc_ethosu.ir.program import (
    Tensor,
)
from npuc_ethosu.lower.emitter import Emitter
from npuc_ethosu.lower.strided import Strided, dense, size_of, storage_type

_Result = TypeVar("_Result")


class Padded(NamedTuple):
    """`inner` with a border of `fill`, `before` elements wide at the start of each axis."""

    inner: Strided
    before: tuple[int, ...]
    fill: int


class Lookup(NamedTuple):
    """A function of the integers in `root`: `entries` has its result for each, the least first.

    If the function changes with the position, `entries` has a row for each table, and `choice`,
    which is broadcast, gives each element's row. Only floats and bools are recorded so, or with a
    16-bit root.
    """

    root: Value
    entries: Array
    choice: Array | None = None

    @property
    def tables(self) -> Array:
        return np.atleast_2d(self.entries)

    @property
    def choices(self) -> Array:
        return np.zeros((), np.intp) if self.choice is None else self.choice


class Index(NamedTuple):
    """Integers of a known range. `place` holds them in at most 32 bits.

    They are a function of `root`, such as the result of an ARG_MAX, and `entries` has its result
    for each of the root's values. With no root, `entries` has just the least and the greatest.
    """

    root: Value | None
    entries: Array
    place: Strided


class Builder(Emitter):
    """Writes the program of a region. The `exposed` values are seen from outside it.

    `padded`, `lookups`, `indices` and `masks` give other ways to obtain a value. A reader that uses
    them may leave the kernels that compute the value itself dead, which simplification then drops.
    """

    def __init__(
        self,
        npu: Architecture,
        exposed: Container[Value] = (),
        *,
        for_size: bool = False,
        cache: dict[Any, Any] | None = None,
    ) -> None:
        super().__init__(npu, for_size=for_size)
        self._cache = {} if cache is None else cache
        self.padded: dict[Value, Padded] = {}
        self.lookups: dict[Value, Lookup] = {}
        self.indices: dict[Value, Index] = {}
        self.masks: dict[Value, Strided] = {}  # bools as -1 and 0
        self.exposed = exposed
        self._places: dict[Value, Strided] = {}

    def remembered(self, op: Op, make: Callable[[Op, Limits], _Result]) -> _Result:
        """What `make` works out from an operator's types and constants alone.

        An operator is lowered on trial, and its copy in a region once for each goal. They share
        this, by a `cache` that lasts for the compile.
        """
        values = [value for value in (*op.inputs, *op.outputs) if value]
        facts = [op.attrs, *(value.type for value in values), *(value.data for value in values)]
        key = make, op.kind, *map(id, facts)
        if key not in self._cache:
            self._cache[key] = make(op, self.limits), facts  # which keeps their ids their own
        result: _Result = self._cache[key][0]
        return result

    def place(self, value: Value) -> Strided:
        """The value as it lies, perhaps transposed. One that is not computed here is an input."""
        if value not in self._places:
            if value.data is None:
                self._places[value] = self.boundary(value)
            else:
                dtype = storage_type(value.dtype)
                self._places[value] = self.constant(value.data, dtype, value.zero_point)
        return self._places[value]

    def is_only_tabulated(self, value: Value) -> bool:
        """Whether the value is in `lookups`, and has no place."""
        return value in self.lookups and value not in self._places

    def read(self, value: Value) -> Strided:
        """The value with its channels side by side, as kernels need them."""
        if not self.place(value).has_dense_depth:
            self.bind(value, self.packed(self.place(value)))
        return self.place(value)

    def write(self, value: Value) -> Strided:
        """New room for the value."""
        if value in self.exposed:
            self._places[value] = self.boundary(value)
        else:
            size, dtype = size_of(value.shape), storage_type(value.dtype)
            tensor = Tensor(value.name, size, dtype, source=value.source)
            self._places[value] = dense(tensor, value.shape, value.zero_point)
        return self._places[value]

    def aligned(self, values: Sequence[Value], result: Value) -> tuple[list[Strided], Strided]:
        """The operands of an elementwise operator, and new room for its result.

        If they are transposed alike, all are given in the order in which they lie, and the result
        is left transposed too. That saves both transposes around it in a channels-first model.
        """
        rank = len(result.shape)
        places = [self.place(value) for value in values]
        spread = [place.broadcast(result.shape) for place in places]
        lead = next((each for each in places if each.shape == result.shape), None)
        if lead and not lead.has_dense_depth:
            order = sorted(range(rank), key=lambda a: (lead.shape[a] > 1, -lead.strides[a]))
            if {each.strides[order[-1]] for each in spread} in ({1}, {0, 1}):
                shape = tuple(result.shape[axis] for axis in order)
                target = self.temporary(shape, storage_type(result.dtype), result.zero_point)
                self.bind(result, target.transposed(map(order.index, range(rank))))
                places = [p.reshaped(*(1,) * (rank - len(p.shape)), *p.shape) for p in places]
                return [place.transposed(order) for place in places], target
        return [self.read(value) for value in values], self.write(result)

    def bind(self, value: Value, place: Strided) -> None:
        """Says that the value's elements are already at `place`, in order."""
        if place.shape != value.shape:
            place = self.reshape(place, *value.shape)
        self._places[value] = place.centered(value.zero_point)

    def check_storable(self, value: Value) -> None:
        """Raises if the value is a view that would take too many kernels to copy."""
        place = self.place(value)
        if place != dense(place.tensor, value.shape, value.zero_point):
            self.packed(place)

    def boundary(self, value: Value) -> Strided:
        """The tensor through which the value enters or leaves the region."""
        tensors = self.program.tensors
        if value not in tensors:
            size, dtype = size_of(value.shape), storage_type(value.dtype)
            tensors[value] = Tensor(value.name, size, dtype, value, source=value.source)
        return dense(tensors[value], value.shape, value.zero_point)
