"""Computes a tensor again for its late readers, so that only its thinner input is kept meanwhile.

Such a tensor is a U-Net's skip connection, or the expansion that a detector's head reads too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from npuc_ethosu.ir.program import Kernel, Program, Tensor
from npuc_ethosu.transforms.simplify import redirected, simplify
from npuc_ethosu.transforms.tiles import operand_bytes

_THIN_SHARE = 0.5  # of the tensor, that its inputs may take
_LARGE_SHARE = 0.1  # of the largest kernel's operands, that must be saved
_LEAST_GAP = 5  # kernels between two readers. Across fewer, a cascade keeps only a few rows anyway.


class _Repeat(NamedTuple):
    """The kernel `writer` runs again for those `readers`."""

    writer: int
    readers: list[int]


def recomputed(program: Program) -> Program | None:
    """None if no tensor is worth it."""
    repeats = list(_repeats(program.kernels))
    if not repeats:
        return None
    kernels = list(program.kernels)
    before: dict[int, list[Kernel]] = defaultdict(list)
    for writer, readers in repeats:
        old = kernels[writer].ofm.tensor
        new = Tensor(f"{old.name} (again)", old.shape, old.dtype)
        before[readers[0]].append(_moved(kernels[writer], old, new))
        for index in readers:
            kernels[index] = _moved(kernels[index], old, new)
    kernels = [each for index, kernel in enumerate(kernels) for each in (*before[index], kernel)]
    # Where the late reader was a copy, the second kernel can now write to its destination.
    return Program(simplify(kernels, for_size=True), program.tensors)


def _repeats(kernels: list[Kernel]) -> Iterator[_Repeat]:
    writers: dict[Tensor, list[int]] = defaultdict(list)
    readers: dict[Tensor, list[int]] = defaultdict(list)
    for index, kernel in enumerate(kernels):
        writers[kernel.ofm.tensor].append(index)
        for tensor in dict.fromkeys(view.tensor for view in kernel.reads):
            readers[tensor].append(index)
    least_bytes = _LARGE_SHARE * max(map(operand_bytes, kernels), default=0)
    for index, kernel in enumerate(kernels):
        tensor = kernel.ofm.tensor
        if tensor.value or len(writers[tensor]) > 1 or len(readers[tensor]) < 2:
            continue
        size_bytes = tensor.size_bytes
        kept_bytes = operand_bytes(kernel) - size_bytes
        is_settled = all(w < index for view in kernel.reads for w in writers[view.tensor])
        gap, resumed = max((b - a, b) for a, b in pairwise(readers[tensor]))
        if (
            is_settled
            and gap > _LEAST_GAP
            and kept_bytes <= min(_THIN_SHARE * size_bytes, size_bytes - least_bytes)
        ):
            yield _Repeat(index, [reader for reader in readers[tensor] if reader >= resumed])


def _moved(kernel: Kernel, old: Tensor, new: Tensor) -> Kernel:
    moved = redirected(kernel, old, lambda view: view._replace(tensor=new))
    assert moved is not None
    return moved
