"""The engine's instructions, and a model of it that `npuc run` and `npuc verify` use."""

from __future__ import annotations

import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from npuc import InputError
from npuc.backend import Invocation
from npuc.ir import Array

_WORDS = struct.Struct("<11i")
_LOCAL_BYTES = 1 << 20  # the most that the engine can address


class Opcode(IntEnum):
    LOAD = 0  # `depth` bytes from the arena to local memory
    STORE = 1  # and back
    DENSE = 2


class Instruction(NamedTuple):
    """DENSE works in local memory, and streams `weights` and `table` from the constants.

    The table has three int32 for each unit: a bias, a multiplier and an exponent.
    """

    opcode: int
    source: int
    target: int
    depth: int
    rows: int = 1
    units: int = 0
    weights: int = 0
    table: int = 0
    zero_point: int = 0
    low: int = 0
    high: int = 0

    def __bytes__(self) -> bytes:
        return _WORDS.pack(*self)


def execute(invocation: Invocation) -> None:
    """Run the payload. The operator's real inputs and outputs are parts of the arena."""
    payload, constants, arena = (np.asarray(array) for array in invocation.inputs[:3])
    local = np.random.default_rng(0).integers(256, size=_LOCAL_BYTES, dtype=np.uint8)
    try:
        for index, words in enumerate(_WORDS.iter_unpack(payload.tobytes())):
            step = Instruction(*words)
            source = arena if step.opcode == Opcode.LOAD else local
            target = arena if step.opcode == Opcode.STORE else local
            data = source[step.source :][: step.rows * step.depth].view(np.int8)
            if Opcode(step.opcode) is Opcode.DENSE:
                data = _dense(step, data.reshape(step.rows, step.depth), constants)
                if invocation.observe:
                    invocation.observe(index, data[np.newaxis])
            target[step.target :][: data.size] = data.ravel().view(np.uint8)
    except (struct.error, ValueError) as error:
        raise InputError(f"the matrix engine's program is damaged: {error}") from error


def _dense(step: Instruction, rows: Array, constants: Array) -> Array:
    weights = constants[step.weights :][: step.units * step.depth].view(np.int8)
    table = constants[step.table :][: step.units * 12].view("<i4").astype(np.int64)
    bias, multiplier, exponent = table.reshape(step.units, 3).T
    sums = rows.astype(np.int64) @ weights.reshape(step.units, step.depth).T + bias
    # TFLite rounds twice: after the multiplication, and after the shift.
    product = ((sums << np.maximum(exponent, 0)) * multiplier + (1 << 30)) >> 31
    shift = np.maximum(-exponent, 0)
    scaled = np.sign(product) * ((np.abs(product) + (1 << shift >> 1)) >> shift)
    result: Array = np.clip(scaled + step.zero_point, step.low, step.high).astype(np.int8)
    return result
