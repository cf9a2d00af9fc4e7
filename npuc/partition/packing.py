"""Gives a region one input buffer and one output buffer, of which its tensors are views.

A pack is the window of the arena that spans its members, wherever the planner put them. So it
takes no copy and no memory, its members keep their own types, lifetimes and alignment, and one
tensor may be a member of any number of packs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from npuc.ir import DType, Function, Module, Op, TensorType, Value
from npuc.ir.attrs import PackIoOptions, RegionOptions
from npuc.ir.operators import PACK_IO, REGION, UNPACK_IO
from npuc.ir.rewriter import clone_function
from npuc.partition.records import Pack, Region


def packs(
    inputs: Sequence[Value], outputs: Sequence[Value], offsets: Mapping[Value, int]
) -> tuple[Pack, Pack] | None:
    """A region's two packs, unless it has one input and one output as it is."""
    planned = [value for value in inputs if value in offsets]
    if len(planned) <= 1 and len(outputs) <= 1:
        return None
    return _window(planned, offsets), _window(outputs, offsets)


def with_packs(module: Module, regions: Sequence[Region]) -> Module:
    """A compiled module, with each custom operator spelt out as the call of a packed region."""
    spelt = {region.call: _spell_out(region) for region in regions}
    functions = []
    for function in module.functions:
        ops = [new for op in function.ops for new in (spelt[op][0] if op in spelt else [op])]
        functions.append(clone_function(replace(function, ops=ops))[0])
    bodies = [body for _, body in spelt.values()]
    return replace(module, functions=functions, regions=bodies, offsets={})


def _window(members: Sequence[Value], offsets: Mapping[Value, int]) -> Pack:
    low = min((offsets[value] for value in members), default=0)
    high = max((offsets[value] + value.type.size_bytes for value in members), default=0)
    return Pack(low, high - low, tuple((value, offsets[value] - low) for value in members))


def _spell_out(region: Region) -> tuple[list[Op], Function]:
    """The operators that call a region, and its body. Passed constants stay outside the packs."""
    body, call = region.function, region.call
    if region.packs is None:
        options = RegionOptions(body)
        return [replace(call, kind=REGION, inputs=region.inputs, attrs=options)], body
    param_of = dict(zip(region.inputs, body.params, strict=True))
    members = [value for value, _ in region.packs[0].members]
    constants = [value for value in region.inputs if value.data is not None]
    given, taken = (PackIoOptions(tuple(at for _, at in pack.members)) for pack in region.packs)
    packed_in, packed_out = (
        Value(f"{region.name}_{side}", TensorType((pack.size_bytes,), DType.UINT8))
        for side, pack in zip(("input", "output"), region.packs, strict=True)
    )
    ops = [
        Op(UNPACK_IO, (packed_in,), tuple(param_of[value] for value in members), given),
        *body.ops,
        Op(PACK_IO, tuple(body.results), (packed_out,), taken),
    ]
    params = [packed_in, *(param_of[value] for value in constants)]
    body = clone_function(replace(body, params=params, results=[packed_out], ops=ops))[0]
    arguments = (packed_in, *constants)
    return [
        Op(PACK_IO, tuple(members), (packed_in,), given),
        replace(
            call, kind=REGION, inputs=arguments, outputs=(packed_out,), attrs=RegionOptions(body)
        ),
        Op(UNPACK_IO, (packed_out,), region.outputs, taken),
    ], body
