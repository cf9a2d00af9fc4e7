"""fold-constants: compute at compile time what does not depend on the model's inputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from npuc.errors import InputError
from npuc.ir import Array, DeviceRewriter, Module, Op, has_effect, is_dynamic, rewrite

# Folding moves a tensor from SRAM to flash. That pays for dequantized weights, which are four
# times their source, but not for a FILL or TILE that makes much from little.
_MOST_GROWTH = 4
_ALWAYS_SMALL_BYTES = 4096


def fold_constants(module: Module) -> bool:
    return rewrite(module, _fold)


def _fold(op: Op, rw: DeviceRewriter) -> None:
    """A pinned operator runs where it was asked to, and a result must lie in the arena."""
    if rw.device_of(op).backend is None and not any(map(rw.is_result, op.outputs)):
        arrays = constant_outputs(op)
        if arrays is not None:
            rw.fold(op, arrays)


def constant_outputs(op: Op) -> list[Array] | None:
    """The outputs of `op`, if they are known now and are worth keeping in flash."""
    if op.kind in ("SHAPE", "RANK") and not is_dynamic(op):
        shape = op.input(0).shape
        return [np.array(shape if op.kind == "SHAPE" else len(shape), op.output.dtype.numpy)]
    if any(value.data is None for value in op.operands) or has_effect(op) or is_dynamic(op):
        return None
    made, read = (sum(v.type.size_bytes for v in side) for side in (op.outputs, op.operands))
    if made > max(_ALWAYS_SMALL_BYTES, _MOST_GROWTH * read):
        return None
    return try_evaluate(op, [value.data if value else None for value in op.inputs])


def try_evaluate(op: Op, inputs: Sequence[Array | None]) -> list[Array] | None:
    """The outputs of `op`, unless no plugin can compute them: then it is left to the board."""
    from npuc.runtime import evaluate

    try:
        return evaluate(op, inputs)
    except InputError:
        return None
