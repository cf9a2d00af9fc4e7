"""Checks that a graph is well formed. It runs after each pass, in time linear in the graph."""

from __future__ import annotations

from npuc.ir.attrs import RegionOptions
from npuc.ir.checks import check_operands, fit_output, infer_shapes
from npuc.ir.graph import Module, Op, Value
from npuc.ir.operators import OPERATORS, REGION, callees, operator
from npuc.ir.shapes import MalformedError, require
from npuc.ir.types import DType


class InvalidGraphError(Exception):
    """A pass has broken the graph: a bug in that pass. The reader has refused bad files before."""


def verify(module: Module) -> None:
    """Raise InvalidGraphError unless links, order, operands, attributes and shapes are sound."""
    for function in module.functions + module.regions:
        defined = set(function.params)
        ops = set(function.ops)
        where = "a parameter"
        try:
            require(len(ops) == len(function.ops), "or an operator is listed twice")
            for value in function.params:
                require(value.producer is None, "has a producer")
                _check_users(value, ops)
            for op in function.ops:
                where = op.kind
                _check_links(op, defined, ops)
                _check_op(op, module)
            where = "its return"
            for value in function.results:
                _check_defined(value, defined)
        except MalformedError as error:
            raise InvalidGraphError(f"in function {function.name!r}, {where} {error}") from None


def _check_links(op: Op, defined: set[Value], ops: set[Op]) -> None:
    # Compiled operators name the arena through operands that nothing defines.
    takes_scratch = op.kind not in OPERATORS
    for value in op.operands:
        if op not in value.users:
            raise MalformedError(f"is not among the users of {value.name!r}")
        if value.producer is not None or not takes_scratch:
            _check_defined(value, defined)
    for value in op.outputs:
        if value.producer is not op or value in defined or value.data is not None:
            raise MalformedError(f"is not alone in defining {value.name!r}")
        defined.add(value)
        _check_users(value, ops)


def _check_users(value: Value, ops: set[Op]) -> None:
    if not ops.issuperset(value.users):
        raise MalformedError(f"gives {value.name!r} to an operator that is not in the function")


def _check_defined(value: Value, defined: set[Value]) -> None:
    if value.data is not None:
        is_raw = value.dtype in (DType.STRING, DType.VARIANT)
        if not is_raw and (value.data.shape, value.data.dtype) != (value.shape, value.dtype.numpy):
            raise MalformedError(f"reads {value.name!r}, whose data is not of its type")
    elif value not in defined and not value.is_variable:
        raise MalformedError(f"reads {value.name!r} before it is defined")


def _check_op(op: Op, module: Module) -> None:
    record = operator(op.kind).attrs or type(None)
    if not isinstance(op.attrs, record):
        raise MalformedError(f"has {type(op.attrs).__name__} for attributes, not {record.__name__}")
    check_operands(op)
    if not any(value.type.open_axes for value in op.operands):
        for value, shape in zip(op.outputs, infer_shapes(op) or (), strict=False):
            fit_output(op, value, shape)
    for index in callees(op):
        require(0 <= index < len(module.functions), f"calls function {index}, which does not exist")
    if op.kind == REGION:
        _check_region_call(op)


def _check_region_call(op: Op) -> None:
    region = op.attrs_as(RegionOptions).function
    for given, taken in ((op.operands, region.params), (op.outputs, region.results)):
        same = [value.type for value in given] == [value.type for value in taken]
        require(same, f"does not have the types of {region.name}")
