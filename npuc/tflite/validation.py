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
from npuc.ir.checks import check_operands, fit_output, infer_shapes
from npuc.ir.operators import OPERATORS
from npuc.ir.shapes import MalformedError, require, sized
from npuc.ir.types import DType
from npuc.ir.visitor import callers_first
from npuc.tflite.detection import DETECTION, detection_shapes
from npuc.tflite.faults import DamagedError, UnsupportedError


def validate(module: Module) -> None:
    """Also fills in the sizes that a converter left as placeholders but that follow from others."""
    if not module.functions or not module.main.results:
        raise DamagedError("it has no outputs")
    compiled = is_compiled(module)
    for index, function in enumerate(module.functions):
        with Rewriter(function) as rw:
            suffix = f" of subgraph {index}" if index else ""
            _FunctionChecker(module, rw, suffix, compiled).check()
    _check_calls(module)
    for value, offset in module.offsets.items():
        if offset + value.type.size_bytes > limits.ARENA_BYTES:
            raise DamagedError(f"its memory plan puts {value.name!r} at byte {offset:,}")


class _FunctionChecker:
    """A `compiled` model is only ever run, so it may take the liberties that runtimes allow.

    Vendors' compilers list state among a region's outputs, let two regions write parts of one
    tensor, and drop a reshape before a CPU operator without mending that operator's shapes.
    """

    def __init__(self, module: Module, rw: Rewriter, suffix: str, compiled: bool) -> None:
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
                _check_attrs(op)
                check_operands(op)
                self._settle_shapes(op)
                if callees(op):
                    _check_call(op, self._module.functions)
            except MalformedError as error:
                kind = op.kind if op.kind.isprintable() else repr(op.kind)
                raise DamagedError(f"operator {position}{self._suffix} ({kind}) {error}") from None
        for value in function.results:
            if not self._is_defined(value):
                raise DamagedError(f"nothing computes the output {value.name!r}{self._suffix}")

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
                self._rw.set_type(value, replace(value.type, shape=fit_output(op, value, shape)))


def _check_attrs(op: Op) -> None:
    for field, value in op.attrs._asdict().items() if op.attrs else ():
        if isinstance(value, float):
            require(math.isfinite(value), f"has the {field} {value}")
    if op.kind == "SOFTMAX":
        beta = op.attrs_as(SoftmaxOptions).beta
        require(beta >= 0, f"has the beta {beta}")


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
        raise DamagedError(
            "its subgraphs call each other in a circle, and recursion is not allowed"
        ) from None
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
