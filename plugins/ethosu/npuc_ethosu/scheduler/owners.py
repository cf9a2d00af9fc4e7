"""Whom each buffer of a schedule serves, for the report."""

from __future__ import annotations

from collections.abc import Iterable

from npuc.memory import Owner
from npuc_ethosu.ir.program import Kernel, Tensor
from npuc_ethosu.scheduler.schedule import Run


def tensor_owners(kernels: Iterable[Kernel]) -> dict[Tensor, Owner]:
    """Of each tensor that a kernel writes. Only the last member of a chain writes to memory."""
    owners: dict[Tensor, Owner] = {}
    for kernel in kernels:
        tensor, writer = kernel.ofm.tensor, (kernel.chain or (kernel,))[-1]
        if tensor not in owners:
            owners[tensor] = Owner(writer.sources, tensor.source)
    return owners


def weights_owner(run: Run) -> Owner:
    """Of the buffer that a run's weights, or its constant operand, are loaded into."""
    members = run.kernel.chain or (run.kernel,)
    readers = (each for each in members if any(view.tensor is run.operand for view in each.reads))
    return Owner(next(readers, members[0]).sources, is_weights=True)
