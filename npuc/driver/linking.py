"""Generates each region's code, and puts it in the module as a custom operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from npuc.backend import Artifact, ConstantPool, LateRefusalError, Operand
from npuc.driver.choice import Choice
from npuc.driver.state import separated_inputs
from npuc.ir import DType, Module, Op, TensorType, Value
from npuc.ir.attrs import CustomOptions
from npuc.ir.operators import CUSTOM_PREFIX
from npuc.ir.rewriter import clone_function, constant
from npuc.partition import Partition
from npuc.partition.outlining import Outlined, RegionsRefusedError
from npuc.partition.packing import packs
from npuc.partition.records import Region
from npuc.partition.state import is_guard

# A runtime gives an empty tensor no address, and a driver wants one for each.
_LEAST_BYTES = 16


def link(
    partition: Partition, choice: Choice, holders: Mapping[Value, Value]
) -> tuple[Module, list[Region]]:
    """A new module as the compiled file holds it, and its regions. `partition` is left as it is.

    `holders` gives the tensor that stands for each variable that is not in the plan.
    """
    artifacts, pools = _generate(partition.regions, choice)
    shared = {
        name: _shared([r for r in partition.regions if r.backend.name == name], pool, choice)
        for name, pool in pools.items()
    }
    offsets = {value: choice.plan.offsets[slot] for value, slot in choice.timeline.tensors.items()}
    offsets |= {v: 0 for operands in shared.values() for v in operands.values() if v.data is None}
    placed = {region.backend.name: region for region in partition.regions if region.weight_homes}
    moved = {name: _moved(region, pools[name]) for name, region in placed.items()}
    outlined = {region.call: region for region in partition.regions}
    calls = {
        call: _custom(
            region,
            artifacts[call],
            shared[region.backend.name],
            holders,
            moved.get(region.backend.name, ()),
        )
        for call, region in outlined.items()
    }
    module = replace(partition.module, functions=[], regions=[], offsets={})
    regions = []
    for function in partition.module.functions:
        kept = [op for op in function.ops if not (is_guard(op) and op.input(0) in holders)]
        ops = [calls.get(op, op) for op in kept]
        linked, twins = clone_function(replace(function, ops=ops))
        module.functions.append(linked)
        module.offsets.update({new: offsets[old] for old, new in twins.items() if old in offsets})
        regions += [
            _region(outlined[old], new, artifacts[old], module.offsets, choice)._replace(
                weight_bytes=_moved_bytes(outlined[old], pools)
            )
            for old, new in zip(kept, linked.ops, strict=True)
            if old in outlined
        ]
    return module, regions


def _generate(
    regions: Sequence[Outlined], choice: Choice
) -> tuple[dict[Op, Artifact], dict[str, ConstantPool]]:
    artifacts, refused = {}, []
    pools = {region.backend.name: ConstantPool() for region in regions}
    for region in regions:
        function, call, backend = region.function, region.call, region.backend
        offsets = [choice.plan.offsets[slot] for slot in choice.timeline.slots[call]]
        try:
            schedule = choice.schedules[call]
            artifacts[call] = backend.codegen(function, schedule, offsets, pools[backend.name])
        except LateRefusalError as late:
            refused.append((region, late.refusals))
    if refused:
        raise RegionsRefusedError(refused)
    return artifacts, pools


def _shared(
    regions: Sequence[Outlined], pool: ConstantPool, choice: Choice
) -> dict[Operand, Value]:
    """The operands that are the same in all of one backend's operators."""
    backend = regions[0].backend
    layout = backend.context.target.layout

    def scratch(name: str, memory: str) -> Value:
        """It spans all that the backend touches, which keeps the runtime's own buffers out."""
        buffers, offsets = choice.timeline.buffers, choice.plan.offsets
        slots = (slot for region in regions for slot in choice.timeline.slots[region.call])
        ends = [offsets[s] + buffers[s].size_bytes for s in slots if buffers[s].memory == memory]
        return Value(
            f"{backend.name}_{name}", TensorType((max([_LEAST_BYTES, *ends]),), DType.UINT8)
        )

    constants = _pooled(f"{backend.name}_constants", pool)
    arena = cache = scratch("scratch", layout.arena)
    if layout.cache is not None and layout.cache in backend.reaches:
        cache = scratch("scratch_fast", layout.cache)
    return {"constants": constants, "arena": arena, "cache": cache}


def _moved_bytes(region: Outlined, pools: Mapping[str, ConstantPool]) -> dict[str, int]:
    listed = region.backend.context.target.weight_memories if region.weight_homes else ()
    return {
        each.memory: pools[region.backend.name].elsewhere[each.memory].size_bytes for each in listed
    }


def _moved(region: Outlined, pool: ConstantPool) -> list[Value]:
    """The weights in each further memory. An unused one keeps its place, and so its port."""
    names = (each.memory for each in region.backend.context.target.weight_memories)
    return [_pooled(f"{region.backend.name}_{name}", pool.elsewhere[name]) for name in names]


def _pooled(name: str, pool: ConstantPool) -> Value:
    return _blob(name, bytes(pool).ljust(_LEAST_BYTES, b"\0"))


def _blob(name: str, data: bytes) -> Value:
    return constant(name, np.frombuffer(data, np.uint8), DType.UINT8)


def _custom(
    region: Outlined,
    artifact: Artifact,
    shared: Mapping[Operand, Value],
    holders: Mapping[Value, Value],
    moved: Sequence[Value],
) -> Op:
    backend = region.backend.backend
    operands = {**shared, "payload": _blob(region.function.name, artifact.payload)}
    inputs = separated_inputs(region.call, holders)
    return replace(
        region.call,
        kind=f"{CUSTOM_PREFIX}{backend.custom_code}",
        inputs=(*(operands[name] for name in backend.convention.operands), *moved, *inputs),
        attrs=CustomOptions(artifact.custom_options),
    )


def _region(
    region: Outlined, call: Op, artifact: Artifact, offsets: Mapping[Value, int], choice: Choice
) -> Region:
    inputs = tuple(call.operands[len(region.backend.backend.convention.operands) :])
    return Region(
        region.function.name,
        region.backend.name,
        region.function,
        call,
        inputs,
        call.outputs,
        packs(inputs, call.outputs, offsets) if region.backend.packs_io else None,
        artifact,
        choice.timeline.steps[region.call],
    )
