"""Schedules and encodes a region: dense layers, and the copies that the host put round them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from npuc.backend import (
    Artifact,
    Candidate,
    Command,
    ConstantPool,
    Context,
    Cost,
    LateRefusalError,
    Probe,
    Refusal,
    Request,
)
from npuc.ir import Array, Function, Op, Value
from npuc.ir.fixedpoint import activation_range, quantize_multiplier
from npuc.memory import Buffer, plan, whole
from npuc_matrix.engine import Instruction, Opcode


def schedule(region: Function, request: Request, context: Context) -> Candidate:
    """One step for each operator, and one buffer for each value, in the memory of its device."""
    first = dict.fromkeys(region.params, 0)
    last: dict[Value, int] = {}
    for step, op in enumerate(region.ops):
        first[op.output] = step
        last[op.input(0)] = last[op.output] = step
    last.update(dict.fromkeys(region.results, len(region.ops) - 1))
    buffers = tuple(_buffer(value, step, last[value] + 1) for value, step in first.items())
    _check_room(region, buffers, request.free_bytes["local"])
    values = {value: index for index, value in enumerate(first)}
    costs = [_cost(op, context) for op in region.ops]
    cycles, flash_bytes = sum(c.cycles for c in costs), sum(c.flash_bytes for c in costs)
    return Candidate(buffers, values, len(region.ops), cycles, flash_bytes)


def generate(
    region: Function,
    candidate: Candidate,
    offsets: Sequence[int],
    constants: ConstantPool,
    context: Context,
) -> Artifact:
    address = {value: offsets[index] for value, index in candidate.values.items()}
    program = {op: _encode(op, address, constants) for op in region.ops}
    return Artifact(
        payload=b"".join(map(bytes, program.values())),
        cycles=candidate.cycles,
        costs=tuple(_cost(op, context) for op in region.ops),
        commands=lambda: [_describe(op, step) for op, step in program.items()],
        probes=tuple(
            Probe(index, op.output.source, offset=0, stride_y=0, stride_x=step.units)
            for index, (op, step) in enumerate(program.items())
            if step.opcode == Opcode.DENSE and op.output.source
        ),
    )


def _buffer(value: Value, start: int, end: int) -> Buffer:
    size_bytes = value.type.size_bytes
    return Buffer(value.name, size_bytes, str(value.device.memory), whole(size_bytes, start, end))


def _check_room(region: Function, buffers: Sequence[Buffer], free_bytes: int | None) -> None:
    """Only now is it known what must be in local memory at once. The largest layer gives way."""
    needed = plan(buffers).sizes["local"]
    if free_bytes is not None and needed > free_bytes:
        layers = [op for op in region.ops if op.kind == "FULLY_CONNECTED"]
        op = max(layers, key=lambda op: op.input(0).type.size_bytes + op.output.type.size_bytes)
        reason = f"its region needs {needed} bytes of local memory, and there are {free_bytes}"
        raise LateRefusalError(Refusal(op, "local-memory", reason, str(needed), str(free_bytes)))


def _cost(op: Op, context: Context) -> Cost:
    memories, layout = context.target.memories, context.target.layout
    if op.kind == "COPY":
        cycles = op.output.type.size_bytes / memories[layout.arena].bytes_per_cycle
        return Cost(op.sources, math.ceil(cycles), layout.arena)
    units, depth = op.input(1).shape
    flash_bytes = units * (depth + 12)
    cycles, bound = max(
        (op.output.type.elements * depth / context.options.macs, "MACs"),
        (flash_bytes / memories[layout.constants].bytes_per_cycle, layout.constants),
    )
    return Cost(op.sources, math.ceil(cycles), bound, flash_bytes)


def _encode(op: Op, address: dict[Value, int], constants: ConstantPool) -> Instruction:
    source, result = op.input(0), op.output
    if op.kind == "COPY":
        opcode = Opcode.LOAD if result.device.memory == "local" else Opcode.STORE
        return Instruction(opcode, address[source], address[result], result.type.size_bytes)
    weights = np.asarray(op.input(1).data)
    units, depth = weights.shape
    return Instruction(
        Opcode.DENSE,
        address[source],
        address[result],
        depth,
        result.type.elements // units,
        units,
        constants.add(weights.tobytes()),
        constants.add(_table(op, weights).tobytes()),
        result.zero_point,
        *activation_range(op.attrs.fused_activation_function, result.type),
    )


def _table(op: Op, weights: Array) -> Array:
    """The bias takes in the input's zero point, which the engine does not know of."""
    source, bias, quantization = op.input(0), op.optional(2), op.input(1).type.quantization
    assert quantization is not None
    scales = source.scale * np.array(quantization.scales)
    if not quantization.per_channel:  # TFLite Micro then multiplies the two in single precision.
        scales = scales.astype(np.float32)
    table = np.empty((len(weights), 3), "<i4")
    table[:, 0] = (np.asarray(bias.data) if bias else 0) - source.zero_point * weights.sum(axis=1)
    table[:, 1:] = [quantize_multiplier(float(scale) / op.output.scale) for scale in scales]
    return table


def _describe(op: Op, step: Instruction) -> Command:
    size = f"{step.rows}x{step.depth} to {step.units}" if step.units else f"{step.depth} bytes"
    text = f"{Opcode(step.opcode).name} {size}, {step.source:#x} -> {step.target:#x}"
    return Command(text, op.sources, step._asdict())
