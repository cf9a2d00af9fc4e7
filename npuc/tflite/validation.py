"""Checks a module fresh from a file, so that later stages can trust it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError

from npuc import limits
from npuc.ir import Function, Module, Op, Rewriter, Value, callees
from npuc.ir.analyses import is_compiled
from npuc.ir.attrs import SoftmaxOptions
from npuc.ir.checks import (
    LimitError,
    OperandTypeError,
    check_operands,
    check_quantization,
    fit_output,
    infer_shapes,
)
from npuc.ir.operators import OPERATORS
from npuc.ir.shapes import MalformedError, require, sized
from npuc.ir.types import DType, Shape, TensorType
from npuc.ir.visitor import callers_first
from npuc.tflite import schema
from npuc.tflite.detection import DETECTION, detection_shapes
from npuc.tflite.faults import RECURSION, DamagedError, UnsupportedError
from npuc.tflite.growing_slices import update_in_place
from npuc.tflite.matmuls import as_dense_layers, has_channel_scales
from npuc.tflite.repairs import Warn, give_own_sources, mend_operator


def validate(module: Module, warn: Warn | None = None) -> None:
    """Also fills in the sizes that a converter left as placeholders but that follow from others.

    With `warn`, a source model is mended where the interpreters would run it all the same.
    """
    if not module.functions or not module.main.results:
        raise UnsupportedError("it has no outputs")
    compiled = is_compiled(module)
    if compiled or schema.NPUC_METADATA in dict(module.metadata):
        warn = None
    for index, function in enumerate(module.functions):
        with Rewriter(function) as rw:
            suffix = f" of subgraph {index}" if index else ""
            _FunctionChecker(module, rw, suffix, compiled, warn).check()
        if warn:
            update_in_place(function)
            give_own_sources(function)
    _check_calls(module)
    for value, offset in module.offsets.items():
        if offset + value.type.size_bytes > limits.ARENA_BYTES:
            raise UnsupportedError(
                f"its memory plan puts {value.name!r} at byte {offset:,}, "
                f"over the limit of {limits.ARENA_BYTES:,} bytes"
            )


class _FunctionChecker:
    """A `compiled` model is only ever run, so it may take the liberties that runtimes allow.

    Vendors' compilers list state among a region's outputs, let two regions write parts of one
    tensor, and drop a reshape before a CPU operator without mending that operator's shapes.
    """

    def __init__(
        self, module: Module, rw: Rewriter, suffix: str, compiled: bool, warn: Warn | None
    ) -> None:
        self._warn = warn
        self._compiled = compiled
        self._module = module
        self._rw = rw
        self._suffix = suffix
        params = rw.function.params
        self._defined = set(params)
        # A placeholder batch size is one that the model takes. Other placeholders mean nothing.
        self._unsettled = {value for value in params if any(value.type.open_axes)}

    def check(self) -> None:
        function = self._rw.function
        if len(self._defined) < len(function.params):
            raise DamagedError(f"one tensor is two inputs{self._suffix}")
        for position, op in enumerate(function.ops):
            try:
                self._check_links(op)
                for each in self._mended(op):
                    _check_attrs(each)
                    check_operands(each)
                    self._settle_shapes(each)
                if callees(op):
                    _check_call(op, self._module.functions)
            except MalformedError as error:
                kind = op.kind if op.kind.isprintable() else repr(op.kind)
                is_sound = isinstance(error, LimitError | OperandTypeError)
                fault = UnsupportedError if is_sound else DamagedError
                raise fault(f"operator {position}{self._suffix} ({kind}) {error}") from None
        for value in function.results:
            if not self._is_defined(value):
                raise DamagedError(f"nothing computes the output {value.name!r}{self._suffix}")

    def _mended(self, op: Op) -> list[Op]:
        if self._warn is None:
            return [op]
        mend_operator(op, self._rw, self._warn)
        if not has_channel_scales(op):
            return [op]
        ops = as_dense_layers(op)
        if ops != [op]:
            self._rw.replace([op], ops)
        return ops

    def _is_defined(self, value: Value) -> bool:
        return value in self._defined or value.data is not None or value.is_variable

    def _check_links(self, op: Op) -> None:
        for value in op.operands:
            if self._is_defined(value):
                continue
            if value.producer is not None:
                raise MalformedError(f"reads {value.name!r} before it is written, as in a cycle")
            # Compiled operators name the arena through operands that nothing writes.
            require(op.kind not in OPERATORS, f"reads {value.name!r}, which nothing writes")
        may_rewrite = self._compiled and op.kind not in OPERATORS
        for value in op.outputs:
            if self._is_defined(value) and not (may_rewrite and value in self._module.offsets):
                raise MalformedError(f"writes {value.name!r}, which has its contents already")
            self._defined.add(value)

    def _settle_shapes(self, op: Op) -> None:
        if op.kind == DETECTION:
            for value, shape in zip(op.outputs, detection_shapes(op), strict=False):
                self._rw.set_type(value, replace(value.type, shape=shape, open_axes=()))
            return
        shapes = infer_shapes(op) if self._unsettled.isdisjoint(op.operands) else None
        if shapes is None:
            self._unsettled.update(value for value in op.outputs if value.type.open_axes)
        for value, shape in zip(op.outputs, shapes or (), strict=False):
            is_reshaped = self._compiled and math.prod(shape) == value.type.elements
            if shape != value.shape and not is_reshaped:
                self._rw.set_type(value, self._fitted(op, value, shape))

    def _fitted(self, op: Op, value: Value, shape: Shape) -> TensorType:
        """LiteRT computes every shape afresh, so a converter's may have gone stale unnoticed."""
        try:
            type = replace(value.type, shape=fit_output(op, value, shape))
        except MalformedError as error:
            if self._warn is None:
                raise
            self._warn(f"the {op.kind} {value.name!r} {error}; the computed shape is used")
            type = replace(value.type, shape=shape, open_axes=())
        check_quantization(type)
        return type


def _check_attrs(op: Op) -> None:
    for field, value in op.attrs._asdict().items() if op.attrs else ():
        if isinstance(value, float):
            require(math.isfinite(value), f"has the {field} {value}")
        if field.startswith(("stride_", "dilation_", "filter_")) and value > limits.WINDOW:
            raise LimitError(f"has the {field} {value:,}, over the limit of {limits.WINDOW:,}")
    if op.kind == "SOFTMAX" and (beta := op.attrs_as(SoftmaxOptions).beta) < 0:
        raise LimitError(f"has the beta {beta}, under the limit of 0")
    filter = op.optional(1) if op.kind.endswith(("CONV_2D", "TRANSPOSE_CONV")) else None
    if filter and op.kind in OPERATORS and max(filter.shape[1:3], default=0) > limits.WINDOW:
        raise LimitError(f"has a window over the limit of {limits.WINDOW:,}")


def _check_call(op: Op, functions: Sequence[Function]) -> None:
    for index in callees(op):
        require(0 < index < len(functions), f"calls subgraph {index} of {len(functions)}")
    called = [functions[index] for index in callees(op)]
    arguments = op.operands[op.kind == "IF" :]
    for function in called:
        _check_passing(arguments, function.params)
    if op.kind == "IF":
        sized(op.input(0), 1)
    if op.kind == "WHILE":
        verdicts = called.pop(0).results
        require([v.dtype for v in verdicts] == [DType.BOOL], "needs a condition that gives a bool")
        sized(verdicts[0], 1)
        _check_passing(op.outputs, called[0].params)
    for function in called:
        _check_passing(function.results, op.outputs)


def _check_passing(given: Sequence[Value], taken: Sequence[Value]) -> None:
    """The runtime copies the bytes of each value to its counterpart."""
    require(len(given) == len(taken), f"passes {len(given)} tensors where {len(taken)} are taken")
    for a, b in zip(given, taken, strict=True):
        fits = a.type.elements == b.type.elements or a.type.open_axes or b.type.open_axes
        if a.dtype is not b.dtype or not fits:
            raise MalformedError(f"passes {a.dtype}{list(a.shape)} as {b.dtype}{list(b.shape)}")


def _check_calls(module: Module) -> None:
    try:
        order = callers_first(module)
    except CycleError:
        raise UnsupportedError(RECURSION) from None
    depths: dict[int, int] = {}
    lengths: dict[int, int] = {}
    for index in reversed(order):
        ops = module.functions[index].ops
        called = [callee for op in ops for callee in callees(op)]
        depths[index] = max((depths[callee] + 1 for callee in called), default=0)
        lengths[index] = len(ops) + sum(lengths[callee] for callee in called)
        if depths[index] > limits.NESTING:
            raise UnsupportedError(
                f"its control flow nests over the limit of {limits.NESTING} deep"
            )
        if lengths[index] > limits.OPERATORS:
            raise UnsupportedError(
                f"its calls add up to over the limit of {limits.OPERATORS:,} operators"
            )
