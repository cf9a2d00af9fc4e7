"""Replaces kernels with equivalent sequences, where the cost model prefers those."""

from __future__ import annotations

from collections import Counter
from functools import partial

from npuc.target import Target
from npuc_ethosu.arch import COMMAND_BYTES, Architecture
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.unconfirmed import has_pool_zero_point
from npuc_ethosu.ir.program import Kernel, Program
from npuc_ethosu.transforms.cache_copies import through_cache
from npuc_ethosu.transforms.costs import Costs
from npuc_ethosu.transforms.global_sums import (
    as_convolution,
    is_global_sum,
    is_large_sum_of_bytes,
    quicker_sums,
    rows_first,
)
from npuc_ethosu.transforms.restraint import cheapest
from npuc_ethosu.transforms.strips import strips_first
from npuc_ethosu.transforms.thin_convolutions import thin_convolution_alternatives


def choose_alternatives(
    program: Program, target: Target, npu: Architecture, for_size: bool
) -> Program:
    """With `for_size`, expect each kernel to be cut into many stripes."""
    costs = Costs(target, npu)
    if target.layout.cache:
        program = through_cache(program, costs.arena, costs.fast, npu)
    readers = Counter(view.tensor for kernel in program.kernels for view in kernel.reads)

    def cycles(sequence: list[Kernel], is_rough: bool = False) -> float:
        total = 0.0
        for kernel in sequence:
            height, _, depth = kernel.ofm.shape
            flash_bytes = COMMAND_BYTES * (height if for_size else 1)
            if weights := kernel.weights:
                encoded = (
                    weights.values.size if is_rough else npu.estimate_weights(kernel).size_bytes
                )
                flash_bytes += encoded + npu.scale_bytes(depth)
            total += costs.cycles(kernel) + costs.load_cycles(flash_bytes)
        return total

    choices = []
    for kernel in program.kernels:
        alternatives = list(thin_convolution_alternatives(kernel, npu.limits))
        if is_global_sum(kernel):
            alternatives = list(quicker_sums(kernel, npu.limits))
            if for_size and kernel.ifm.dtype.size_bytes == readers[kernel.ifm.tensor] == 1:
                choices.append([list(rows_first(kernel))])
                continue
        is_doubted = has_pool_zero_point(kernel) and not npu.permits.trusts(Setting.POOL_ZERO_POINT)
        if is_doubted or (not for_size and is_large_sum_of_bytes(kernel)):
            alternatives += filter(None, [as_convolution(kernel, npu.limits)])
        if not for_size:  # whose rows would all have to exist at once
            alternatives += filter(None, [strips_first(kernel, npu.limits)])
        choices.append([[kernel], *alternatives])
    rough_cycles = partial(cycles, is_rough=True)
    kernels = cheapest(choices, cycles, rough_cycles, npu.permits, for_size=for_size)
    return Program(kernels, program.tensors)
