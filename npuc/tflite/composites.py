"""Replaces each STABLEHLO_COMPOSITE with the subgraph that spells it in plain operators."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import NamedTuple

from npuc import limits
from npuc.ir import DType, Function, Module, Op, Rewriter, SourceOp, SourceTensor, Value, constant
from npuc.ir.analyses import all_values
from npuc.ir.attrs import ReshapeOptions
from npuc.ir.functions import remove_functions
from npuc.ir.rewriter import twin
from npuc.tflite.faults import RECURSION, DamagedError, UnsupportedError

COMPOSITE = "STABLEHLO_COMPOSITE"


class _Numbers(NamedTuple):
    """Inlined operators and tensors are numbered on from the last of the calling subgraph."""

    subgraph: int
    ops: Iterator[int]
    tensors: Iterator[int]


def inline_composites(module: Module, decompositions: Mapping[Op, int]) -> None:
    """`decompositions` gives the position of each composite's subgraph."""
    functions = module.functions
    for callee in decompositions.values():
        if not 0 < callee < len(functions):
            raise DamagedError(f"a composite calls subgraph {callee} of {len(functions)}")
    calls = {
        index: [decompositions[op] for op in function.ops if op in decompositions]
        for index, function in enumerate(functions)
    }
    try:
        order = list(TopologicalSorter(calls).static_order())
    except CycleError:
        raise UnsupportedError(RECURSION) from None
    room = limits.OPERATORS
    for index in filter(calls.get, order):
        function = functions[index]
        room -= sum(len(functions[callee].ops) for callee in calls[index])
        if room < 0:
            raise UnsupportedError(
                f"its composites add up to over the limit of {limits.OPERATORS:,} operators"
            )
        last = max((v.source.position for v in all_values(function) if v.source), default=0)
        last_op = max(source.position for op in function.ops for source in op.sources)
        numbers = _Numbers(index, count(last_op + 1), count(last + 1))
        with Rewriter(function) as rw:
            for op in function.ops:
                if op in decompositions:
                    rw.replace([op], _expansion(op, functions[decompositions[op]], numbers))
    remove_functions(module, decompositions.values())


def _expansion(call: Op, body: Function, numbers: _Numbers) -> list[Op]:
    for given, taken in ((call.operands, body.params), (call.outputs, body.results)):
        if [value.dtype for value in given] != [value.dtype for value in taken]:
            raise DamagedError(f"a composite does not have the types of its subgraph {body.name!r}")
    prefix = f"{call.output.name}/" if call.outputs else ""
    values: dict[Value, Value] = {}
    ops: list[Op] = []

    def inner(value: Value) -> Value:
        if value not in values:
            values[value] = twin(value)
            values[value].name = prefix + value.name
            values[value].source = SourceTensor(numbers.subgraph, next(numbers.tensors))
        return values[value]

    # The runtime copies bytes in and out, so either side keeps its own scale.
    for param, argument in zip(body.params, call.operands, strict=True):
        if param.type.quantization == argument.type.quantization:
            values[param] = argument
        elif argument.is_constant:
            inner(param).data = argument.data
            inner(param).type = replace(argument.type, quantization=param.type.quantization)
        else:
            ops.append(_copy(argument, inner(param)))
    copies = []
    for result, output in zip(body.results, call.outputs, strict=True):
        is_alike = result.type.quantization == output.type.quantization
        if result.producer and result not in values and is_alike:
            values[result] = output
        else:
            copies.append(_copy(inner(result), output))
    for op in body.ops:
        inputs = tuple(value and inner(value) for value in op.inputs)
        outputs, intermediates = (tuple(map(inner, v)) for v in (op.outputs, op.intermediates))
        ops.append(Op(op.kind, inputs, outputs, op.attrs, op.version, intermediates))
    for op in ops + copies:
        name = op.output.name if op.outputs else ""
        op.sources = (SourceOp(numbers.subgraph, next(numbers.ops), op.kind, name),)
    return ops + copies


def _copy(source: Value, target: Value) -> Op:
    open_axes = target.type.open_axes[:1]
    sizes = [-1 if axis in open_axes else size for axis, size in enumerate(target.shape)]
    shape = constant(f"{target.name}/shape", sizes, DType.INT32)
    return Op("RESHAPE", (source, shape), (target,), ReshapeOptions())
