"""Constant operands of elementwise kernels, which are prefetched as if they were weights.

One that is broadcast is read again for every block, in pieces far shorter than a burst.
"""

from __future__ import annotations

import math

from npuc_ethosu.arch import ALIGNMENT, EncodedWeights, round_up
from npuc_ethosu.ir.program import Kernel, Tensor


def loadable_operand(kernel: Kernel) -> Tensor | None:
    """A kernel has one load, and a single element is not worth it."""
    if not kernel.operation.is_elementwise:
        return None
    constants = [view for view in kernel.reads if view.tensor.data is not None]
    largest = max(constants, key=lambda view: math.prod(view.shape), default=None)
    return largest.tensor if largest and math.prod(largest.shape) > 1 else None


def operand_load_bytes(tensor: Tensor) -> int:
    return round_up(tensor.size_bytes, ALIGNMENT)


def as_weights(tensor: Tensor) -> EncodedWeights:
    assert tensor.data is not None
    data = tensor.data.astype(tensor.dtype.numpy).tobytes()
    return EncodedWeights(data.ljust(operand_load_bytes(tensor), b"\0"), (), ())
