"""fold-constants: compute at compile time what does not depend on the model's inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from npuc.errors import InputError
from npuc.ir import Array, DeviceRewriter, Module, Op, has_effect, is_dynamic, rewrite
from npuc.ir.analyses import free_values
from npuc.registry.execution import evaluate

# Folding moves a tensor from SRAM to flash. That pays for dequantized weights, which are four
# times their source, but not for a FILL or TILE that makes much from little.
_MOST_GROWTH = 4
_ALWAYS_SMALL_BYTES = 4096


def fold_constants(module: Module) -> bool:
    room = FlashRoom(module)

    def fold(op: Op, rw: DeviceRewriter) -> None:
        """A pinned operator runs where it was asked to, and a result must lie in the arena."""
        if rw.device_of(op).backend is None and not any(map(rw.is_result, op.outputs)):
            arrays = constant_outputs(op, room)
            if arrays is not None:
                rw.fold(op, arrays)

    return rewrite(module, fold)


class FlashRoom:
    """The bytes that a pass may add to the constants in all, as growths multiply along a chain."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._spent_bytes = 0

    @cached_property
    def _bytes(self) -> int:
        functions = self._module.functions
        constants = (v for f in functions for v in free_values(f) if v.data is not None)
        small_bytes = _ALWAYS_SMALL_BYTES * sum(len(function.ops) for function in functions)
        return _MOST_GROWTH * sum(value.type.size_bytes for value in constants) + small_bytes

    def take(self, op: Op) -> bool:
        """Make room for the outputs of `op`, if they are worth it."""
        made, read = (sum(v.type.size_bytes for v in side) for side in (op.outputs, op.operands))
        freed = sum(value.type.size_bytes for value in set(op.operands) if len(value.users) == 1)
        is_modest = made <= max(_ALWAYS_SMALL_BYTES, _MOST_GROWTH * read)
        if not is_modest or self._spent_bytes + made - freed > self._bytes:
            return False
        self._spent_bytes += made - freed
        return True


def constant_outputs(op: Op, room: FlashRoom) -> list[Array] | None:
    """The outputs of `op`, if they are known now and are worth keeping in flash."""
    if op.kind in ("SHAPE", "RANK") and not is_dynamic(op):
        shape = op.input(0).shape
        return [np.array(shape if op.kind == "SHAPE" else len(shape), op.output.dtype.numpy)]
    if any(value.data is None for value in op.operands) or has_effect(op) or is_dynamic(op):
        return None
    if not room.take(op):
        return None
    return try_evaluate(op, [value.data if value else None for value in op.inputs])


def try_evaluate(op: Op, inputs: Sequence[Array | None]) -> list[Array] | None:
    """The outputs of `op`, unless no plugin can compute them: then it is left to the board."""
    try:
        return evaluate(op, inputs)
    except InputError:
        return None
