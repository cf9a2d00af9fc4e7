"""Copies between a slow arena and the cache, for inputs and outputs that are read in small pieces.

Slow memory is quick only in long bursts. A copy of whole rows gets those, where a transpose, or a
kernel that takes some channels of each pixel at a time, does not.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from npuc.target import Memory
from npuc_ethosu.arch import Architecture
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
from npuc_ethosu.ir.shape import Ports, kernel_shape
from npuc_ethosu.ir.views import whole_view

_WORTH_COPYING = 1.25  # the least that a copy must save, as a multiple of its own cycles


def copy_rows(source: View, target: View, like: Kernel, clamp: Activation | None = None) -> Kernel:
    """Copies views of dense rows."""
    height, width, depth = target.shape
    row = Size(height, 1, width * depth)
    source, target = (view._replace(shape=row, stride_x=row.depth) for view in (source, target))
    return copy_pixels(source, target, like, clamp)


def copy_pixels(
    source: View, target: View, like: Kernel, clamp: Activation | None = None
) -> Kernel:
    """The quickest way is a maximum with the least value."""
    source, target = source._replace(zero_point=0), target._replace(zero_point=0)
    least, most = source.dtype.limits
    clamp = clamp or Activation(least, most)
    return Kernel(
        Operation.MAX, source, target, clamp, Scalar(least, source.dtype), sources=like.sources
    )


def through_cache(program: Program, arena: Memory, cache: Memory, npu: Architecture) -> Program:
    outside = set(program.tensors.values())
    users: dict[Tensor, list[Kernel]] = {}
    for kernel in program.kernels:
        for tensor in dict.fromkeys(view.tensor for view in (*kernel.reads, kernel.ofm)):
            if tensor in outside and _can_copy(tensor, npu):
                users.setdefault(tensor, []).append(kernel)

    def cycles(kernel: Kernel, slow: Collection[Tensor]) -> int:
        ifm, ifm2, ofm = (
            arena if view.tensor in slow else cache
            for view in (kernel.ifm, kernel.reads[-1], kernel.ofm)
        )
        _, cost = npu.best_block_config(kernel_shape(kernel), Ports(ifm, ofm, cache, ifm2))
        return cost.cycles

    twins: dict[Tensor, Tensor] = {}
    before: dict[int, list[Kernel]] = {}
    after: dict[int, list[Kernel]] = {}
    for tensor, kernels in users.items():
        twin = replace(tensor, name=f"{tensor.name} (cached)", value=None, source=None)
        writers = [kernel for kernel in kernels if kernel.ofm.tensor is tensor]
        ends = (
            (whole_view(twin), whole_view(tensor))
            if writers
            else (whole_view(tensor), whole_view(twin))
        )
        neighbour = writers[-1] if writers else kernels[0]
        copy = copy_rows(*ends, neighbour)
        saved = sum(cycles(kernel, [tensor]) - cycles(kernel, []) for kernel in kernels)
        if saved > _WORTH_COPYING * cycles(copy, [tensor]):
            twins[tensor] = twin
            (after if writers else before).setdefault(id(neighbour), []).append(copy)

    def moved(view: View) -> View:
        return view._replace(tensor=twins.get(view.tensor, view.tensor))

    kernels = []
    for kernel in program.kernels:
        ifm2 = moved(kernel.ifm2) if isinstance(kernel.ifm2, View) else kernel.ifm2
        kernels += before.get(id(kernel), ())
        kernels.append(kernel._replace(ifm=moved(kernel.ifm), ifm2=ifm2, ofm=moved(kernel.ofm)))
        kernels += after.get(id(kernel), ())
    return Program(kernels, program.tensors)


def _can_copy(tensor: Tensor, npu: Architecture) -> bool:
    height, width, depth = tensor.shape
    return (
        tensor.data is None
        and not (tensor.value and tensor.value.is_variable)
        and tensor.dtype.size_bytes <= 2
        and tensor.dtype.numpy.kind in "iu"
        and max(height, width * depth) <= npu.limits.max_extent
    )
