"""Kernels that had the same weights, as those of a batch do, get to share them again.

A transform rearranges each kernel's weights by itself, but only one object is loaded once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from npuc_ethosu.ir.program import Kernel, Program, Weights


def share_weights(program: Program) -> Program:
    seen: dict[Hashable, list[Weights]] = defaultdict(list)

    def shared(kernel: Kernel) -> Kernel:
        if (own := kernel.weights) is None:
            return kernel
        alike = seen[id(own.biases), id(own.multipliers), id(own.shifts), own.values.shape]
        for other in alike:
            if other is own:
                return kernel
            if np.array_equal(other.values, own.values):
                return kernel._replace(weights=other)
        alike.append(own)
        return kernel

    return Program(list(map(shared, program.kernels)), program.tensors)
