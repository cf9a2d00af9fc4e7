"""A streamed input, as a stage that writes its rows.

The CPU does that work, between two calls of the driver. To the search it is one more kernel, each
of whose stripes costs a call. So the input gets a rolling buffer as any other tensor does.
"""

from __future__ import annotations

from typing import NamedTuple

from npuc.backend import Streamed
from npuc.ir import DType
from npuc_ethosu.arch import ALIGNMENT, KernelCost
from npuc_ethosu.arch.layouts import dense_row_bytes
from npuc_ethosu.ir.program import (
    Activation,
    Kernel,
    Operation,
    Program,
    Scalar,
    Size,
    Tensor,
    View,
)
from npuc_ethosu.ir.views import whole_view

# From one stream's last command to the next one's first. docs/streaming.md has its source.
DRIVER_CALL_CYCLES = 2_000


class _Blocks(NamedTuple):
    block: Size


NO_BLOCKS = _Blocks(Size(1, 1, 1))  # in place of the source's block configuration


class _Staging(Tensor):
    """The CPU's own bytes, which stand in for the parameter."""


def with_source(program: Program, streamed: Streamed) -> Program:
    """The parameter's tensor becomes an inner one, which a first kernel writes."""
    tensor = program.tensors[streamed.param]
    shape = Size(1, 1, max(streamed.staging_bytes, ALIGNMENT))
    staging = _Staging(f"{tensor.name} (staging)", shape, DType.UINT8, streamed.param)
    rows = whole_view(tensor)
    if dense_row_bytes(tensor) % streamed.row_bytes:  # A stripe must be whole rows of the caller's.
        size = streamed.param.type.elements
        rows = View(tensor, Size(1, 1, size), 0, size, size, tensor.dtype)
    each_row = whole_view(staging)._replace(
        shape=shape._replace(height=rows.shape.height), stride_y=0
    )
    source = Kernel(Operation.MAX, each_row, rows, Activation(0, 0), Scalar(0, DType.UINT8))
    return Program([source, *program.kernels], {**program.tensors, streamed.param: staging})


def is_source(kernel: Kernel) -> bool:
    return isinstance(kernel.ifm.tensor, _Staging)


def source_cost(constants: str) -> KernelCost:
    """The NPU is stopped, so no load makes progress: as if the constants' memory were busy."""
    cycles = DRIVER_CALL_CYCLES
    return KernelCost(cycles, 0.0, {constants: cycles}, "driver", 0.0, cycles, 0.0, 1)
