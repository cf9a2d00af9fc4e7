"""Turns the float operators between DEQUANTIZE and QUANTIZE into integer ones.

One walk builds a new function. Where the file gives a result no scale, it is held in 16 bits, with
a bound on the error that this adds. If that could move a later quantized tensor by more than one
step, the operators concerned are marked to stay float, and the walk is made again.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from npuc.importers.onnx.graph import PICKING, Graph, top_k
from npuc.importers.onnx.integers import arithmetic, layers, normalization, selection, tables
from npuc.importers.onnx.integers.conversion import Conversion, Held
from npuc.ir import DType, Function, Op, TensorType, Value

_RULES: dict[str, Callable[[Conversion, Op], Held | None]] = {
    **arithmetic.RULES,
    **layers.RULES,
    **selection.RULES,
    normalization.NORMALIZE: normalization.in_integers,
}
# Quantizing before one of these gives what quantizing after it does.
_COMMUTING = PICKING | {*selection.RULES} - {"ARG_MAX", "ARG_MIN"}
_MOST_WALKS = 5


def to_integers(graph: Graph) -> Function:
    wanted = _wanted_types(graph.function)
    stay_float: set[Op] = set()
    for walk in range(1, _MOST_WALKS + 1):
        conversion = Conversion(graph, wanted, stay_float, may_widen=walk < _MOST_WALKS)
        _walk(conversion, graph.function)
        if conversion.blamed <= stay_float:
            break
        stay_float = stay_float | conversion.blamed
    return conversion.function


def _wanted_types(function: Function) -> dict[Value, TensorType]:
    """The floats that every reader quantizes alike, at once or after moving and clamping them."""
    asked: dict[Value, set[TensorType | None]] = {value: {None} for value in function.results}
    wanted = {}
    for op in reversed(function.ops):
        types = asked.get(op.output, {None})
        type = next(iter(types)) if len(types) == 1 else None
        if op.kind == "QUANTIZE":
            type = replace(op.output.type, shape=())
        elif type and op.output.dtype is DType.FLOAT32:
            wanted[op.output] = type
        passed = type if op.kind == "QUANTIZE" or op.kind in _COMMUTING else None
        for value in op.operands:
            if value.dtype is DType.FLOAT32:
                asked.setdefault(value, set()).add(passed)
    for value in function.params:
        if len(types := asked.get(value, set())) == 1 and (type := next(iter(types))):
            wanted[value] = type
    return wanted


def _walk(c: Conversion, source: Function) -> None:
    for value in source.params:
        c.begin_at(value)
        c.copies[value] = Value(value.name, _input_type(value))
        c.function.params.append(c.copies[value])
        c.quantize_if_wanted(value)
    for op in source.ops:
        c.begin_at(op.output)
        if op.kind == "DEQUANTIZE":
            c.held[op.output] = Held(c.relabelled(c.plain(op.input(0)), op.input(0).type))
        elif op.kind == "QUANTIZE":
            c.copies[op.output] = c.named(c.stored_as(op.input(0), op.output.type), op.output)
        elif not _convert(c, op):
            _copy(c, op)
    c.function.results = [c.plain(value) for value in source.results]


def _input_type(value: Value) -> TensorType:
    """An integer input gets the scale with which it is first dequantized."""
    reader = value
    while value.type.quantization and reader.users:
        op = next(iter(reader.users))
        if op.kind == "DEQUANTIZE":
            return replace(reader.type, shape=value.shape)
        if op.output.dtype is not value.dtype:
            break
        reader = op.output
    return value.type


def _convert(c: Conversion, op: Op) -> bool:
    floats = [v for v in op.operands if v.dtype is DType.FLOAT32 and v.data is None]
    if op in c.stay_float or op.kind not in _RULES or not (floats or op.kind == "GATHER"):
        return False
    if not all(value in c.held or value in c.tables for value in floats):
        return False
    is_direct = all(value in c.held for value in floats) and (
        op.output in c.wanted or selection.is_exact(c, op)
    )
    if not is_direct and (tables.is_table(c, op) or not c.may_widen):
        return False
    held = _RULES[op.kind](c, op)
    if held is not None:
        c.finish(op, held)
    return held is not None


def _copy(c: Conversion, op: Op) -> None:
    """The operator as it is. Stored integers that it moves keep the scale that they now have."""
    if op.kind == normalization.NORMALIZE:
        result = normalization.in_floats(c, op)
    elif op.kind == "TOPK_V2":
        result, positions = top_k(c, c.plain(op.input(0)), op.output.shape[-1])
        c.copies[op.outputs[1]] = positions
    else:
        inputs = [value and c.plain(value) for value in op.inputs]
        type, first = op.output.type, inputs[0]
        if type.quantization and first and first.type.quantization:
            is_relabel = type.quantization != op.input(0).type.quantization
            if op.kind == "RESHAPE" and is_relabel:
                c.copies[op.output] = c.relabelled(first, type)
                return
            type = replace(type, quantization=first.type.quantization)
            inputs = [v and (c.relabelled(v, type) if v.type.quantization else v) for v in inputs]
        result = c.add(op.kind, inputs, op.attrs, type)
    c.copies[op.output] = c.named(result, op.output)
    tables.extend(c, op)
    c.quantize_if_wanted(op.output)
