"""Decides which operators the NPU takes, by lowering each on trial."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from npuc.backend import Claim, Context, Refusal
from npuc.ir import Function, Op
from npuc_ethosu.hardware import Accelerator, accelerator
from npuc_ethosu.lower import islands
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.catalogue import FLOAT, lower_operator
from npuc_ethosu.lower.rules import UnsupportedError

__all__ = ["annotate"]


def annotate(function: Function, context: Context) -> Iterator[Claim | Refusal]:
    npu = accelerator(context.options.accelerator)
    for island in islands.find(function):
        if _objection(island, npu) is None:
            yield Claim(tuple(island), "float-island")
    for op in function.ops:
        yield _objection([op], npu) or Claim((op,))


def _objection(ops: Sequence[Op], npu: Accelerator) -> Refusal | None:
    """Why these operators cannot be a region of their own."""
    b = Builder(npu)
    for op in ops:
        try:
            lower_operator(op, b)
            if op is ops[-1]:
                for value in op.outputs:
                    FLOAT.require(value.dtype.numpy.kind != "f", value.dtype)
                    b.check_storable(value)
        except UnsupportedError as error:
            return error.rule.refusal(op, error.found)
    return None
