"""The state of one walk: how each tensor of the float function is held in the new one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from npuc.importers.building import GraphBuilder
from npuc.importers.onnx.graph import FLOAT, PICKING, Graph, quantized
from npuc.ir import Array, DType, Op, SourceOp, TensorType, Value, attrs, constant

# The error allowed before the last rounding, in steps. Below one, two roundings differ by one at
# most. Nothing is wider than 16 bits, so there the allowance is a quarter of an 8-bit step.
_ALLOWED_STEPS = {DType.INT8: 0.9, DType.INT16: 64}
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_ROUNDING_STEPS = 0.75  # as TFLite rounds twice
_SCALES = 1e-30, 1e30


class Held(NamedTuple):
    """Quantized integers that are within `error` of a float tensor."""

    value: Value
    error: float = 0.0

    @property
    def bound(self) -> float:
        """No real value is larger."""
        low, high = self.value.dtype.limits
        return self.value.scale * max(high - self.value.zero_point, self.value.zero_point - low)


class Table(NamedTuple):
    """A float tensor that has `reals[i]` wherever the 8-bit `key` has its i-th value."""

    key: Value
    reals: Array


def wide(bound: float) -> TensorType:
    """The 16-bit type that just holds `bound`."""
    return quantized(DType.INT16, float(np.clip(np.nan_to_num(bound) / 32767, *_SCALES)))


def same_type(a: TensorType, b: TensorType) -> bool:
    return (a.dtype, a.quantization) == (b.dtype, b.quantization)


class Conversion(GraphBuilder):
    def __init__(
        self,
        graph: Graph,
        wanted: Mapping[Value, TensorType],
        stay_float: set[Op],
        may_widen: bool,
    ) -> None:
        super().__init__()
        self.exact, self.wanted = graph.exact, wanted
        self.stay_float, self.may_widen = stay_float, may_widen
        self.held: dict[Value, Held] = {}
        self.copies: dict[Value, Value] = {}  # in their own types
        self.tables: dict[Value, Table] = {}
        self.blamed: set[Op] = set()
        self._named: set[Value] = set()
        self._converted: dict[tuple[Value, TensorType], Value] = {}
        self._origins: dict[Value, Value] = {}

    def begin_at(self, value: Value) -> None:
        self.begin(SourceOp(0, 0, "", f"{value.name}/q"))

    def named(self, value: Value, original: Value) -> Value:
        if value.producer and value not in self._named:
            value.name = original.name
            self._named.add(value)
        return value

    def plain(self, value: Value) -> Value:
        """A tensor in its own type."""
        if value.data is not None:
            return self.copies.setdefault(value, Value(value.name, value.type, value.data))
        if value not in self.copies:
            if self.held[value].error:
                self._blame(value, spare_layers=True)
            floats = self.add("DEQUANTIZE", (self.held[value].value,), like=FLOAT)
            self.copies[value] = self.named(floats, value)
        return self.copies[value]

    def operand(self, value: Value) -> Held:
        """A computed float in integers. All values of a table are known, and so is its bound."""
        if value in self.held:
            return self.held[value]
        type = wide(float(np.abs(self.tables[value].reals).max()))
        stored = self.converted(self.plain(value), type)
        return Held(stored, stored.scale / 2)

    def stored_as(self, value: Value, type: TensorType) -> Value:
        """A float tensor, constant or not, quantized to a type that the file asks for."""
        if value.data is not None:
            return self.rounded(value.data, type)
        if value not in self.held:
            return self.converted(self.plain(value), type)
        self._check(value, self.held[value].error, type)
        return self.converted(self.held[value].value, type)

    def rounded(self, reals: Array, type: TensorType) -> Value:
        assert type.quantization is not None
        steps = np.rint(np.nan_to_num(reals / np.float64(type.quantization.scale)))
        stored = np.clip(steps + type.quantization.zero_point, *type.dtype.limits)
        return constant(self._name(), stored, type.dtype, type.quantization)

    def converted(self, value: Value, type: TensorType) -> Value:
        """The same real values in another quantized type."""
        type = replace(type, shape=value.shape)
        origin = self._origins.get(value, value)
        if type in (value.type, origin.type):
            return value if type == value.type else origin
        if (value, type) not in self._converted:
            result = self._converted[value, type] = self.add("QUANTIZE", (value,), like=type)
            if value.dtype is DType.UINT8 and result.scale == value.scale:
                self._origins[result] = value
        return self._converted[value, type]

    def relabelled(self, value: Value, type: TensorType) -> Value:
        """The same stored values, with another meaning. It costs nothing."""
        type = replace(type, shape=value.shape)
        op = value.producer
        if op and op.kind == "RESHAPE" and op.input(0).type == type:
            return op.input(0)
        if value.type == type:
            return value
        if value.data is not None:
            return Value(value.name, type, value.data)
        return self.add(
            "RESHAPE", (value, self.constant(value.shape)), attrs.ReshapeOptions(), type
        )

    def widened(self, held: Held) -> Held:
        """In 16 bits with a zero point of 0. From 8 bits that is exact."""
        value = held.value
        if value.dtype is DType.INT8:
            return held._replace(
                value=self.converted(value, quantized(DType.INT16, value.scale / 128))
            )
        if not value.zero_point:
            return held
        value = self.converted(value, wide(held.bound))
        return Held(value, held.error + value.scale / 2)

    def result_type(self, op: Op, operands: Sequence[Held], bound: float) -> TensorType:
        """The type that the file asks for, if the operands have its width; otherwise 16 bits."""
        wanted = self.wanted.get(op.output)
        if wanted is None:
            return wide(bound)
        if wanted.dtype is DType.INT16 or all(e.value.dtype is DType.INT8 for e in operands):
            return wanted
        return wide(min(bound, Held(Value("", wanted)).bound))

    def finish(self, op: Op, held: Held) -> None:
        """Notes the result of `op`, in the type that the file asks for if it does."""
        if op.output.dtype is not DType.FLOAT32:
            self.copies[op.output] = self.named(held.value, op.output)
            return
        self.held[op.output] = held
        self.quantize_if_wanted(op.output)

    def inexact(self, op: Op, value: Value, error: float) -> Held:
        """A result with `error` before its rounding. Only the file's own rounding is no error."""
        is_final = op.output in self.wanted and same_type(value.type, self.wanted[op.output])
        return Held(value, error if is_final else error + _ROUNDING_STEPS * value.scale)

    def quantize_if_wanted(self, value: Value) -> None:
        if value in self.wanted:
            self.held[value] = Held(self.stored_as(value, self.wanted[value]))

    def _check(self, value: Value, error: float, type: TensorType) -> None:
        assert type.quantization is not None
        if not error <= _ALLOWED_STEPS[type.dtype] * type.quantization.scale:
            self._blame(value, spare_layers=False)

    def _blame(self, value: Value, spare_layers: bool) -> None:
        """Marks the operators whose errors add up in `value`.

        Before a float there is no step to keep within. A layer with quantized inputs is then worth
        its error, which is that of 16 bits, and the rest is not.
        """
        pending, seen = [value], {value}
        while pending:
            op = pending.pop().producer
            if op is None or op in self.blamed:
                continue
            inexact = [v for v in op.operands if v in self.held and self.held[v].error]
            adds_error = not inexact or op.kind not in (*PICKING, "RELU")
            is_spared = spare_layers and op.kind in WEIGHTED and not inexact
            if adds_error and not is_spared:
                self.blamed.add(op)
            pending += [each for each in inexact if each not in seen]
            seen.update(inexact)
