"""Replaces kernels with equivalent sequences, where the cost model prefers those."""

from __future__ import annotations

from collections import Counter

from npuc.target import Target
from npuc_ethosu.arch import BRICK_DEPTH, COMMAND_BYTES, Architecture
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.unconfirmed import has_pool_zero_point
from npuc_ethosu.ir.program import Kernel, Program, View
from npuc_ethosu.ir.shape import Ports, kernel_shape
from npuc_ethosu.transforms.cache_copies import through_cache
from npuc_ethosu.transforms.global_sums import (
    as_convolution,
    columns_first,
    is_global_sum,
    rows_first,
)
from npuc_ethosu.transforms.restraint import cheapest
from npuc_ethosu.transforms.thin_convolutions import thin_convolution_alternatives


def choose_alternatives(
    program: Program, target: Target, npu: Architecture, for_size: bool
) -> Program:
    """With `for_size`, expect each kernel to be cut into many stripes."""
    fast = target.memories[target.layout.cache or target.layout.arena]
    constants = target.memories[target.layout.constants]
    rate = constants.bytes_per_cycle
    arena = target.memories[target.layout.arena]
    if target.layout.cache:
        program = through_cache(program, arena, fast, npu)
    readers = Counter(view.tensor for kernel in program.kernels for view in kernel.reads)

    def cycles(sequence: list[Kernel]) -> float:
        total = 0.0
        for kernel in sequence:
            height, _, depth = kernel.ofm.shape
            shape = kernel_shape(
                kernel, ifm_bricks=_is_bricked(kernel.ifm), ofm_bricks=_is_bricked(kernel.ofm)
            )
            ifm, ofm = (arena if view.tensor.value else fast for view in (kernel.ifm, kernel.ofm))
            ifm = ifm if kernel.ifm.tensor.data is None else constants
            _, cost = npu.best_block_config(shape, Ports(ifm, ofm, fast))
            total += cost.cycles
            flash_bytes = 0
            if kernel.weights:
                flash_bytes = npu.estimate_weights(kernel).size_bytes + npu.scale_bytes(depth)
            total += (flash_bytes + COMMAND_BYTES * (height if for_size else 1)) / rate
        return total

    choices = []
    for kernel in program.kernels:
        alternatives = list(thin_convolution_alternatives(kernel, npu.limits))
        if is_global_sum(kernel):
            alternatives = [columns_first(kernel, npu.limits)]
            if for_size and readers[kernel.ifm.tensor] == 1:
                choices.append([list(rows_first(kernel))])
                continue
        if has_pool_zero_point(kernel) and not npu.permits.trusts(Setting.POOL_ZERO_POINT):
            alternatives += filter(None, [as_convolution(kernel, npu.limits)])
        choices.append([[kernel], *alternatives])
    return Program(cheapest(choices, cycles, npu.permits, for_size=for_size), program.tensors)


def _is_bricked(view: View) -> bool:
    return view.tensor.value is None and view.tensor.shape.depth % BRICK_DEPTH == 0
