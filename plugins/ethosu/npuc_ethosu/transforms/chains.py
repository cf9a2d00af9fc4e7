"""Joins elementwise kernels to the kernel before them, where the NPU can hand a result on.

The result then takes no memory, and a convolution's MACs work while the output unit does the rest.
A chain is one kernel to the scheduler, so it can be part of a cascade like any other.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial

from npuc.ir import SourceOp
from npuc.target import Target
from npuc_ethosu.arch import Architecture
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Kernel, Operation, Program, Tensor
from npuc_ethosu.transforms.costs import Costs

# A chain makes the NPU forget where its inputs are: these many bytes of commands say it again.
_RESTATED_BYTES = 56
_WORTH_SAVING_BYTES = 1024  # for size, a smaller tensor is not saved at any cost in cycles


def form_chains(program: Program, target: Target, npu: Architecture, for_size: bool) -> Program:
    """The last transform: no other knows of chains."""
    if npu.limits.max_chain_length == 1 or not npu.permits.chains:
        return program
    if for_size and not npu.permits.allows(Setting.STRIPED_CHAIN):
        return program  # a chain would end every cascade that reaches it
    cycles = partial(_cycles, costs=Costs(target, npu))
    readers = Counter(view.tensor for kernel in program.kernels for view in kernel.reads)
    writers: dict[Tensor, list[int]] = defaultdict(list)
    for index, kernel in enumerate(program.kernels):
        writers[kernel.ofm.tensor].append(index)
    kernels = dict(enumerate(program.kernels))
    for index, kernel in enumerate(program.kernels):
        # The latest producer is tried first, as its inputs then live no longer than they did.
        for before in sorted(_producers(kernel, readers, writers), reverse=True):
            first = kernels[before]
            is_stale = any(
                before < n <= index for view in first.reads for n in writers[view.tensor]
            )
            if is_stale or not (chain := _joined(first, kernel, npu)):
                continue
            is_large = first.ofm.size_bytes >= _WORTH_SAVING_BYTES
            if (for_size and is_large) or cycles(chain) < cycles(first) + cycles(kernel):
                del kernels[before]
                kernels[index] = chain
                break
    return Program(list(kernels.values()), program.tensors)


def _producers(
    kernel: Kernel, readers: Counter[Tensor], writers: dict[Tensor, list[int]]
) -> Iterator[int]:
    """The kernels that write a tensor for this one alone."""
    for view in kernel.reads if kernel.operation.is_elementwise else ():
        tensor = view.tensor
        if tensor.value is None and readers[tensor] == len(writers[tensor]) == 1:
            yield writers[tensor][0]


def _joined(first: Kernel, member: Kernel, npu: Architecture) -> Kernel | None:
    """`first`, which may be a chain already, followed by `member`."""
    result, limits = first.ofm, npu.limits
    (handed,) = (view for view in member.reads if view.tensor is result.tensor)
    members = (*(first.chain or (first,)), member)
    chain = first._replace(ofm=member.ofm, chain=members, sources=_sources(first, member))
    tables = {npu.table_data(each) for each in members} - {None}
    fits = (
        handed._replace(zero_point=result.zero_point) == result
        and result.shape == member.ofm.shape
        and _can_lead(first, member)
        and len(members) <= limits.max_chain_length
        and len(chain.reads) <= limits.max_chain_inputs
        and len(tables) <= 1  # a job has one slot
    )
    return chain if fits else None


def _can_lead(first: Kernel, member: Kernel) -> bool:
    """A chain may overwrite what a later member reads, so that is none of a product's operands."""
    if first.operation is Operation.MATMUL:
        return not {view.tensor for view in first.reads} & {view.tensor for view in member.reads}
    return not first.operation.is_whole


def _sources(first: Kernel, member: Kernel) -> tuple[SourceOp, ...]:
    return tuple(dict.fromkeys(first.sources + member.sources))


def _cycles(kernel: Kernel, costs: Costs) -> float:
    """With the time to fetch the further commands of a chain."""
    restated = _RESTATED_BYTES * (len(kernel.reads) + 1) if kernel.chain else 0
    return costs.cycles(kernel) + costs.load_cycles(restated)
