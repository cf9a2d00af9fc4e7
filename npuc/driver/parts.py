"""Links a region whose input is streamed: a call for each of its parts, and rows between them.

The result is an ordinary module, in which the whole input lies outside the plan. So the host can
run it, to verify it and to make its self-test. Rows are no operands of the calls, which reach them
through the arena: they may lie at any byte, and a driver wants each operand aligned.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from npuc import registry
from npuc.backend import Artifact, Rows
from npuc.ir import DType, Module, Op, Value
from npuc.ir.rewriter import clone_function, constant
from npuc.partition.packing import packs
from npuc.partition.records import Region
from npuc.partition.streaming import Feed, Streaming, row_bytes
from npuc.registry.calling import ContractError


def in_parts(
    module: Module, regions: Sequence[Region], streaming: Streaming
) -> tuple[Module, list[Region], Feed]:
    main, offsets = module.main, dict(module.offsets)
    staging, conversion = main.params[0], streaming.conversion
    whole = next(region for region in regions if staging in region.inputs)
    _check_rows(whole, streaming.tensor)
    streams = [part for part in whole.artifact.parts if isinstance(part, Artifact)]
    ops = [conversion] if conversion else []
    parts: list[Region] = []
    inputs = tuple(value for value in whole.inputs if value is not staging)
    for part in whole.artifact.parts:
        if isinstance(part, Rows):
            ops.append(_slice(streaming.tensor, part))
            offsets[ops[-1].output] = part.offset
            continue
        outputs = whole.outputs if part is streams[-1] else ()
        parts.append(_part(whole, f"{whole.name}_{len(parts)}", part, inputs, outputs))
        ops.append(parts[-1].call)
    at = main.ops.index(whole.call)
    ops = [*main.ops[:at], *ops, *main.ops[at + 1 :]]
    params = [streaming.input, *main.params[1:]]
    linked, twins = clone_function(replace(main, params=params, ops=ops))
    calls = dict(zip(ops, linked.ops, strict=True))
    offsets |= {new: offsets[old] for old, new in twins.items() if old in offsets}
    feed = Feed(None, twins[streaming.tensor], conversion and calls[conversion], offsets[staging])
    functions = [linked, *module.functions[1:]]
    used = {v for f in functions for op in f.ops for v in (*op.operands, *op.outputs)}
    used.update(value for function in functions for value in function.params)
    offsets = {value: offset for value, offset in offsets.items() if value in used}

    def relinked(region: Region) -> Region:
        if region.call not in calls:
            return region
        call, own = calls[region.call], tuple(twins[value] for value in region.inputs)
        packed = packs(own, call.outputs, offsets) if region.packs else None
        return region._replace(call=call, inputs=own, outputs=call.outputs, packs=packed)

    every = [each for region in regions for each in (parts if region is whole else [region])]
    return replace(module, functions=functions, offsets=offsets), list(map(relinked, every)), feed


def _check_rows(region: Region, tensor: Value) -> None:
    start = end = 0
    for part in region.artifact.parts:
        if isinstance(part, Rows):
            is_whole = part.start % row_bytes(tensor) == part.size_bytes % row_bytes(tensor) == 0
            is_next = start <= part.start <= end < part.start + part.size_bytes
            start, end = part.start, part.start + part.size_bytes if is_whole and is_next else -1
    if end != tensor.type.size_bytes:
        raise ContractError(
            f"npuc_codegen of the backend {region.backend} does not ask for each row of "
            f"{tensor.name!r} once and in order"
        )


def _slice(tensor: Value, rows: Rows) -> Op:
    first, count = rows.start // row_bytes(tensor), rows.size_bytes // row_bytes(tensor)
    shape = (1, count, *tensor.shape[2:])
    begin = (0, first, *(0 for _ in tensor.shape[2:]))
    bounds = (constant("rows", np.array(each, np.int32), DType.INT32) for each in (begin, shape))
    result = Value(f"rows {first} to {first + count - 1}", replace(tensor.type, shape=shape))
    return Op("SLICE", (tensor, *bounds), (result,))


def _part(
    whole: Region,
    name: str,
    artifact: Artifact,
    inputs: tuple[Value, ...],
    outputs: tuple[Value, ...],
) -> Region:
    operands = registry.backends()[whole.backend].convention.operands
    shared = dict(zip(operands, whole.call.operands, strict=False))
    shared["payload"] = constant(name, np.frombuffer(artifact.payload, np.uint8), DType.UINT8)
    call = replace(whole.call, inputs=(*map(shared.get, operands), *inputs), outputs=outputs)
    return whole._replace(
        name=name,
        call=call,
        inputs=inputs,
        outputs=outputs,
        packs=whole.packs if outputs else None,
        artifact=artifact,
    )
