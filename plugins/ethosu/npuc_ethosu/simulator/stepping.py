"""A stream taken apart, for the host to run one operation at a time or to cut short."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import partial
from typing import Any

from numpy.typing import NDArray

from npuc.backend import Invocation
from npuc.c import Cut, Operation, Stepping, Write
from npuc_ethosu.arch.payload import build_payload, parse_payload
from npuc_ethosu.simulator.driver import checked_steps, driver_call
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.machine import Step
from npuc_ethosu.simulator.maps import BRICK, FeatureMap, Lattice
from npuc_ethosu.simulator.memory import Bytes, Memory

_MEMORIES = {1: "arena", 2: "cache"}
# DMA_WAIT 0, KERNEL_WAIT 0 and STOP, which are the same words in every generation. A cut may leave
# the load of a later operation's weights in flight.
_ENDING = struct.pack("<6H", 0x011, 0, 0x012, 0, 0x000, 0xFFFF)
_WORK_PER_STEP = 150_000


def stepping(invocation: Invocation) -> Stepping:
    payload, regions = driver_call(invocation)
    steps, internal_bytes = checked_steps(payload, regions)
    stream = _Stream(payload, _RecordingMemory(regions, internal_bytes))
    operations = [
        Operation(partial(stream.run, step), step.work + _WORK_PER_STEP, partial(stream.cut, step))
        for step in steps
    ]
    memories = {name: regions[region] for region, name in _MEMORIES.items()}
    return Stepping(operations, memories, stream.first_words(0))


class _RecordingMemory(Memory):
    def __init__(self, regions: Sequence[Bytes], internal_bytes: int) -> None:
        super().__init__(regions, internal_bytes)
        self.writes: list[Write] = []

    def store(self, feature_map: FeatureMap, values: NDArray[Any]) -> None:
        """Nothing says whether hardware writes the unused lanes of a brick."""
        for lattice in feature_map.lattices() if feature_map.brick_stride is not None else ():
            if lattice.counts[-1] < BRICK:
                self._record(lattice._replace(counts=(*lattice.counts[:-1], BRICK)), False)
        super().store(feature_map, values)

    def _write(self, lattice: Lattice, values: NDArray[Any]) -> None:
        super()._write(lattice, values)
        self._record(lattice, True)

    def _record(self, lattice: Lattice, is_defined: bool) -> None:
        region, address, (*counts, items), (*strides, item_bytes) = lattice
        if region in _MEMORIES:
            shape = (*counts, items * item_bytes), (*strides, 1)
            self.writes.append(Write(_MEMORIES[region], address, *shape, is_defined))


class _Stream:
    def __init__(self, payload: bytes, memory: _RecordingMemory) -> None:
        self._payload = parse_payload(payload)
        self._memory = memory
        self._ends: set[int] = set()

    def run(self, step: Step) -> list[Write]:
        self._memory.writes = []
        try:
            ofm = step.run(self._memory)
        except CommandError as fault:
            raise fault.at(step.name, step.word) from None
        # An operation that only feeds the next of a chain writes nothing, and cannot be the last.
        if ofm is not None and self._memory.writes:
            self._ends.add(step.word)
        return self._memory.writes

    def cut(self, step: Step) -> Cut | None:
        return self.first_words(step.word + 1) if step.word in self._ends else None

    def first_words(self, count: int) -> Cut:
        stream = self._payload.stream[: 4 * count] + _ENDING
        head = build_payload(self._payload.accelerator, stream)[: -len(stream)]
        return Cut(head, len(head) + 4 * count, _ENDING)
