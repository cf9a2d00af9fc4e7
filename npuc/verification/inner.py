"""Compares the tensors inside a compiled model with the source's, one call at a time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from npuc.backend import Probe
from npuc.emit.provenance import Provenance
from npuc.ir import Array, Module, Op, SourceOp, SourceTensor, Value
from npuc.verification.result import Difference, difference

# A loop makes its body's tensors anew each time round, and only so many are kept.
_MOST_ROUNDS = 64


class _Record(NamedTuple):
    order: int
    operator: SourceOp
    array: Array


class InnerTensors:
    """Give `record` to the source's session, and the two `check`s to the compiled model's.

    A file that another compiler wrote, or that was made from another source, shows nothing.
    """

    def __init__(self, source: Module, stored: Provenance | None) -> None:
        self._tensors: dict[Value, SourceTensor] = {}
        self._probes: dict[tuple[Op, int], list[Probe]] = defaultdict(list)
        self._wanted: set[tuple[int, int]] = set()
        if stored is not None and not source.offsets:
            self._tensors = stored.tensors
            for op, probes in stored.probes.items():
                for probe in probes:
                    self._probes[op, probe.observation].append(probe)
                    self._wanted.add(probe.tensor[:2])
            self._wanted |= {tensor[:2] for tensor in stored.tensors.values()}
        self.compared: set[tuple[int, int]] = set()
        self.start_call()

    def start_call(self) -> None:
        self._records: dict[tuple[int, int], list[_Record]] = defaultdict(list)
        self._recorded = 0
        self._rounds: Counter[Hashable] = Counter()
        self._flattened: dict[tuple[SourceTensor, int], Array] = {}
        self._differences: dict[tuple[int, SourceOp], Difference] = {}

    def first_fault(self) -> tuple[SourceOp, Difference] | None:
        """Of this call, the difference that comes first as the source runs."""
        faults = [key for key, found in self._differences.items() if found.differing]
        return (min(faults)[1], self._differences[min(faults)]) if faults else None

    def record(self, value: Value, array: Array) -> None:
        if value.source and value.producer and value.source[:2] in self._wanted:
            records = self._records[value.source[:2]]
            if len(records) < _MOST_ROUNDS:
                self._recorded += 1
                records.append(_Record(self._recorded, value.producer.sources[0], array.copy()))

    def check_result(self, value: Value, array: Array) -> None:
        if value in self._tensors and array.size:
            whole = Probe(0, self._tensors[value], 0, 0, 0)
            self._check(value, whole, array.reshape(1, 1, -1))

    def check_observation(self, op: Op, index: int, array: Array) -> None:
        for probe in self._probes.get((op, index), ()):
            self._check((op, probe), probe, array)

    def _check(self, key: Hashable, probe: Probe, found: Array) -> None:
        turn = self._rounds[key]
        self._rounds[key] += 1
        records = self._records.get(probe.tensor[:2], ())
        if turn >= len(records):
            return
        order, operator, array = records[turn]
        if (probe.tensor, turn) not in self._flattened:
            self._flattened[probe.tensor, turn] = _kept(array, probe.tensor.channels)
        expected = _window(self._flattened[probe.tensor, turn], probe, found.shape)
        if expected is None:
            return
        self.compared.add(probe.tensor[:2])
        if found.itemsize == expected.itemsize:
            # An NPU copies bytes without regard to their sign.
            found = found.view(expected.dtype)
        new = difference(expected, found)
        old = self._differences.get((order, operator), Difference(0, 0, 0))
        self._differences[order, operator] = Difference(
            old.differing + new.differing,
            old.compared + new.compared,
            max(old.largest, new.largest),
        )


def _kept(array: Array, channels: tuple[int, ...] | None) -> Array:
    if channels is None or not array.size:
        return array.ravel()
    return np.atleast_1d(array).take(channels, axis=-1, mode="clip").ravel()


def _window(flat: Array, probe: Probe, shape: tuple[int, ...]) -> Array | None:
    """What `probe` names in the flattened tensor, or None if that is not within it."""
    height, width, depth = shape
    reaches = (height - 1) * probe.stride_y, (width - 1) * probe.stride_x
    first = probe.offset + sum(min(reach, 0) for reach in reaches)
    last = probe.offset + sum(max(reach, 0) for reach in reaches) + depth - 1
    if first < 0 or last >= len(flat):
        return None
    strides = (probe.stride_y * (height > 1), probe.stride_x * (width > 1), 1)
    return np.lib.stride_tricks.as_strided(
        flat[probe.offset :], shape, [stride * flat.itemsize for stride in strides]
    )
