"""Puts in order what the interpreters overlook, so that later stages need not know of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from npuc.ir import Function, Op, Quantization, Rewriter, SourceOp, Value
from npuc.ir.attrs import DepthwiseConv2DOptions
from npuc.ir.operators import OPERATORS
from npuc.ir.rewriter import link, twin

Warn = Callable[[str], None]

# The axis of the output channels in each kind's filter. Kernels take scales to run along it.
_CHANNEL_AXES = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3, "TRANSPOSE_CONV": 0, "FULLY_CONNECTED": 0}


def name_positions(
    entries: Sequence[tuple[str, Value | None]], values: Sequence[Value]
) -> tuple[tuple[tuple[str, int], ...], list[str]]:
    """A signature's names with their positions among `values`, and the names that are stale.

    Tools that edit a graph seldom mend its signatures. A lone stale name gets the lone value
    that has no name, and others are dropped.
    """
    places: dict[Value | None, int] = {v: place for place, v in reversed(list(enumerate(values)))}
    stale = [name for name, value in entries if value not in places]
    named = {value for _, value in entries}
    free = [place for value, place in places.items() if value not in named]
    fits = len(stale) == len(free) == 1
    found = (
        (name, places[value] if value in places else free[0])
        for name, value in entries
        if fits or value in places
    )
    return tuple(found), stale


def assign_once(function: Function, warn: Warn) -> None:
    """Give each write to a tensor a value of its own. Readers see the latest, as at run time."""
    last = {value: position for position, value in enumerate(function.params)}
    for position, value in enumerate(function.params):
        if last[value] != position:
            warn(f"the tensor {value.name!r} is two inputs, of which only the last is read")
            function.params[position] = Value(value.name, value.type)
    latest = {value: value for value in function.params}
    written = [value for op in function.ops for value in op.outputs]
    if len({*latest, *written}) == len(latest) + len(written):
        return
    for value in (*latest, *written):
        value.producer, value.users = None, {}
    for op in function.ops:
        op.inputs = tuple(value and latest.get(value, value) for value in op.inputs)
        outputs = []
        for value in op.outputs:
            new = value
            if value in latest:
                new = twin(value)
                new.source = None
            latest[value] = new
            outputs.append(new)
        op.outputs = tuple(outputs)
        link(op)
    function.results = [latest.get(value, value) for value in function.results]


def give_own_sources(function: Function) -> None:
    """Where one operator became several, the last stands for it, and the rest get new numbers."""
    positions = [source.position for op in function.ops for source in op.sources]
    fresh, taken = count(max(positions, default=0) + 1), set()
    for op in reversed(function.ops):
        source = op.sources[-1]
        if source in taken:
            source = SourceOp(source.subgraph, next(fresh), op.kind, op.output.name)
        taken.add(source)
        op.sources = (source,)


def scale_each_row(weights: Value) -> None:
    """Only LiteRT runs int2 dense layers, and npuc rounds as it does for per-channel int4."""
    scaling, rows = weights.type.quantization, sum(weights.shape[:1])
    if scaling and not scaling.per_channel and not scaling.zero_point and rows:
        by_row = Quantization(scaling.scales * rows, (0,) * rows)
        weights.type = replace(weights.type, quantization=by_row)


def mend_operator(op: Op, rw: Rewriter, warn: Warn) -> None:
    if op.kind not in OPERATORS:
        return
    roles = OPERATORS[op.kind].inputs
    inputs = list(op.inputs)
    while len(inputs) > len(roles) and inputs[-1] is None:
        inputs.pop()
    for position, (role, value) in enumerate(zip(roles, inputs, strict=False)):
        if role.type == "bias" and role.optional and value and not value.type.elements:
            inputs[position] = None
    if tuple(inputs) != op.inputs:
        rw.set_inputs(op, inputs)
    if op.kind in _CHANNEL_AXES and (x := op.optional(0)) and (filter := op.optional(1)):
        _mend_channel_axis(filter, _CHANNEL_AXES[op.kind], rw, warn)
        if op.kind == "DEPTHWISE_CONV_2D" and len(x.shape) == len(filter.shape) == 4:
            _mend_multiplier(op, rw, warn)


def _mend_channel_axis(filter: Value, axis: int, rw: Rewriter, warn: Warn) -> None:
    scaling = filter.type.quantization
    if not scaling or not scaling.per_channel or scaling.axis == axis or len(filter.users) > 1:
        return
    if filter.shape[axis : axis + 1] == (len(scaling.scales),):
        warn(f"the scales of {filter.name!r} are taken along axis {axis}, as kernels take them")
        rw.set_type(filter, replace(filter.type, quantization=replace(scaling, axis=axis)))


def _mend_multiplier(op: Op, rw: Rewriter, warn: Warn) -> None:
    """LiteRT ignores the attribute, so some converters leave it 0 or 1."""
    options = op.attrs_as(DepthwiseConv2DOptions)
    multiplier, left_over = divmod(op.input(1).shape[3], op.input(0).shape[3] or 1)
    if multiplier and not left_over and multiplier != options.depth_multiplier:
        warn(
            f"the filter {op.input(1).name!r} has a depth multiplier of {multiplier}, "
            f"which is used instead of the {options.depth_multiplier} declared"
        )
        rw.set_attrs(op, options._replace(depth_multiplier=multiplier))
