"""Replaces kernels with equivalent sequences, where the cost model prefers those."""

from __future__ import annotations

from collections import Counter

from npuc.target import Target
from npuc_ethosu.arch import COMMAND_BYTES
from npuc_ethosu.arch.u55.blocks import best_blocking
from npuc_ethosu.arch.u55.costs import Ports, kernel_shape
from npuc_ethosu.arch.u55.hardware import BRICK_DEPTH, Accelerator
from npuc_ethosu.arch.u55.weights import estimate_bytes, scale_bytes
from npuc_ethosu.ir.program import Kernel, Program, View
from npuc_ethosu.transforms.cache_copies import through_cache
from npuc_ethosu.transforms.global_sums import columns_first, is_global_sum, rows_first
from npuc_ethosu.transforms.thin_convolutions import thin_convolution_alternatives


def choose_alternatives(
    program: Program, target: Target, npu: Accelerator, for_size: bool
) -> Program:
    """With `for_size`, expect each kernel to be cut into many stripes."""
    fast = target.memories[target.layout.cache or target.layout.arena]
    rate = target.memories[target.layout.constants].bytes_per_cycle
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
            blocking, cost = best_blocking(shape, Ports(ifm, ofm, fast), npu)
            total += cost.cycles
            flash_bytes = 0
            if kernel.weights:
                flash_bytes = estimate_bytes(kernel, 0, depth, blocking.part_kernel_first, npu)
                flash_bytes += scale_bytes(depth, npu)
            total += (flash_bytes + COMMAND_BYTES * (height if for_size else 1)) / rate
        return total

    kernels = []
    for kernel in program.kernels:
        alternatives = list(thin_convolution_alternatives(kernel))
        if is_global_sum(kernel):
            alternatives = [columns_first(kernel)]
            if for_size and readers[kernel.ifm.tensor] == 1:
                kernels += rows_first(kernel)
                continue
        kernels += min([[kernel], *alternatives], key=cycles) if alternatives else [kernel]
    return Program(kernels, program.tensors)


def _is_bricked(view: View) -> bool:
    return view.tensor.value is None and view.tensor.shape.depth % BRICK_DEPTH == 0
