"""Lowers a region of TFLite operators to hardware kernels, one family of operators a module."""

from __future__ import annotations

from typing import Any

from npuc.backend import LateRefusalError
from npuc.ir import Function
from npuc_ethosu.arch import Architecture
from npuc_ethosu.ir.program import Program
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.catalogue import lower_operator
from npuc_ethosu.lower.rules import UnsupportedError

__all__ = ["lower"]


def lower(
    region: Function,
    npu: Architecture,
    *,
    for_size: bool = False,
    cache: dict[Any, Any] | None = None,
) -> Program:
    """The kernels of a region whose operators were all claimed.

    With `for_size`, kernels that need less memory or can run in stripes go before the fastest. An
    operator that was claimed on its own is refused late if its input turns out to be a view so
    scattered that it breaks a rule.
    """
    b = Builder(npu, set(region.results), for_size=for_size, cache=cache)
    for value in region.params:
        b.boundary(value)
    try:
        for op in region.ops:
            lower_operator(op, b)
        for value in dict.fromkeys(region.results):
            if value not in b.program.tensors:
                op = value.producer or op
                b.begin(value.name, op.sources)
                b.copy(b.place(value), b.boundary(value))
    except UnsupportedError as error:
        raise LateRefusalError(error.rule.refusal(op, error.found)) from error
    return b.program
