"""Stands in for Arm's driver and the NPU: takes a payload and base addresses, and runs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from npuc.backend import Invocation
from npuc.errors import InputError
from npuc.ir import Array
from npuc.ir.attrs import CustomOptions
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.simulator.faults import CommandError, SimulationError
from npuc_ethosu.simulator.footprints import AddressSpace, Region
from npuc_ethosu.simulator.generations import machine_for
from npuc_ethosu.simulator.machine import MAX_WORK, Step
from npuc_ethosu.simulator.maps import INTERNAL
from npuc_ethosu.simulator.memory import Bytes, Memory

_CUSTOM_OPTIONS = b"\x01\x04\x01"  # the integer 1, as a FlexBuffer
_MAX_REGIONS = 8
_FAST_SCRATCH = 2
_BASE_ALIGNMENT = 16
_MEMORY_SPACING = 1 << 40
_INTERNAL_ORIGIN = -(1 << 20)


def execute(invocation: Invocation) -> None:
    """Run an `ethos-u` operator as TFLite Micro's kernel hands it to the driver."""
    run_payload(*driver_call(invocation), observe=invocation.observe, progress=invocation.progress)


def driver_call(invocation: Invocation) -> tuple[bytes, list[Bytes]]:
    """The payload of an `ethos-u` operator, and the bytes behind each base address."""
    operands = [array for array in invocation.inputs if array is not None]
    if len(operands) < 4 or len(operands) < len(invocation.inputs):
        raise InputError("an ethos-u operator lacks its payload, constants or scratch tensors")
    if invocation.op.attrs_as(CustomOptions).options != _CUSTOM_OPTIONS:
        raise InputError("an ethos-u operator has custom options that TFLite Micro refuses")
    payload, *regions = (_bytes_of(array) for array in (*operands, *invocation.outputs))
    _, _, scratch, fast_scratch, *_ = invocation.op.inputs
    if fast_scratch is not scratch:
        # The file puts it over the scratch tensor, and counts on the driver to move it.
        size_bytes = regions[_FAST_SCRATCH].size
        regions[_FAST_SCRATCH] = np.random.default_rng(0).integers(0, 256, size_bytes, np.uint8)
    return payload.tobytes(), regions[:_MAX_REGIONS]


def run_payload(
    payload: bytes,
    regions: Sequence[Bytes],
    *,
    observe: Callable[[int, Array], None] | None = None,
    progress: Callable[[float], None] | None = None,
) -> None:
    """Run a driver payload on `regions`, the bytes behind each base address, in place.

    Regions may be views of one buffer. `observe` gets the index of each kernel operation and its
    OFM, by row, column and channel; `progress` gets the fraction done. A stream that breaks a rule
    of the hardware raises SimulationError, and bytes that are no stream raise InputError.
    """
    steps, internal_bytes = checked_steps(payload, regions)
    memory = Memory(regions, internal_bytes)
    kernels, done, total = 0, 0, sum(step.work for step in steps)
    for step in steps:
        try:
            ofm = step.run(memory)
        except CommandError as fault:
            raise fault.at(step.name, step.word) from None
        if observe and ofm is not None:
            observe(kernels, ofm)
        kernels += step.is_kernel
        done += step.work
        if progress:
            progress(done / total)


def checked_steps(payload: bytes, regions: Sequence[Bytes]) -> tuple[tuple[Step, ...], int]:
    """The steps of a stream that breaks no rule, and the size of the NPU's own memory."""
    if len(regions) > _MAX_REGIONS:
        raise SimulationError(f"the driver takes {_MAX_REGIONS} base addresses, not {len(regions)}")
    return _checked(payload, _place(regions))


def listing(payload: bytes) -> list[str]:
    """Each line starts with the index of its word. A fault ends the listing, as its last line."""
    parsed = parse_payload(payload)
    lines = []
    try:
        for word, name, fields in machine_for(parsed).listing(parsed.stream):
            lines.append(f"{word:6}  {name:12}  {fields}".rstrip())
    except SimulationError as error:
        lines.append(f"error: {error}")
    return lines


@lru_cache(maxsize=64)
def _checked(payload: bytes, regions: tuple[Region, ...]) -> tuple[tuple[Step, ...], int]:
    """A stream is checked only once."""
    parsed = parse_payload(payload)
    machine = machine_for(parsed)
    internal = Region(_INTERNAL_ORIGIN, machine.internal_bytes)
    space = AddressSpace({**dict(enumerate(regions)), INTERNAL: internal}, machine.internal_name)
    steps, total_work = [], 0
    for step in machine.steps(parsed.stream, space):
        try:
            total_work += step.work
            if total_work > MAX_WORK:
                raise CommandError("the stream asks for more work than the simulator's limit")
            step.check()
        except CommandError as fault:
            raise fault.at(step.name, step.word) from None
        steps.append(step)
    return tuple(steps), machine.internal_bytes


def _bytes_of(array: Array) -> Bytes:
    return array.reshape(-1).view(np.uint8)


def _place(regions: Sequence[Bytes]) -> tuple[Region, ...]:
    """Origins that keep the overlaps between regions, but not their addresses in this process."""
    pointers = [region.ctypes.data for region in regions]
    origins = [0] * len(regions)
    memory_start = memory_end = memory_origin = 0
    for index in sorted(range(len(regions)), key=lambda index: (pointers[index], index)):
        if pointers[index] >= memory_end:
            memory_start, memory_origin = pointers[index], index * _MEMORY_SPACING
        memory_end = max(memory_end, pointers[index] + regions[index].size)
        origins[index] = memory_origin + pointers[index] - memory_start
        if origins[index] % _BASE_ALIGNMENT:
            raise SimulationError(
                f"the driver refuses base address {index} of an ethos-u operator, "
                f"which is not aligned to {_BASE_ALIGNMENT} bytes"
            )
    return tuple(Region(origin, data.size) for origin, data in zip(origins, regions, strict=True))
