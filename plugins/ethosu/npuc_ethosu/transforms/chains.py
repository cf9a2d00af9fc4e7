"""Joins elementwise kernels to the kernel before them, where the NPU can hand a result on.

The result then takes no memory, and a convolution's MACs work while the output unit does the rest.
A chain is one kernel to the scheduler, so it can be part of a cascade like any other.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from npuc.ir import SourceOp
from npuc.target import Memory, Target
from npuc_ethosu.arch import BRICK_DEPTH, Architecture
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Kernel, Operation, Program, Tensor, View
from npuc_ethosu.ir.shape import Ports, kernel_shape

# A chain makes the NPU forget where its inputs are: these many bytes of commands say it again.
_RESTATED_BYTES = 56
_WORTH_SAVING_BYTES = 1024  # for size, a smaller tensor is not saved at any cost in cycles


def form_chains(program: Program, target: Target, npu: Architecture, for_size: bool) -> Program:
    """The last transform: no other knows of chains."""
    if npu.limits.max_chain_length == 1 or not npu.permits.chains:
        return program
    if for_size and not npu.permits.allows(Setting.STRIPED_CHAIN):
        return program  # a chain would end every cascade that reaches it
    costs = _Costs(target, npu)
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
            is_large = _size_bytes(first.ofm) >= _WORTH_SAVING_BYTES
            if (for_size and is_large) or costs(chain) < costs(first) + costs(kernel):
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


def _size_bytes(view: View) -> int:
    return math.prod(view.shape) * view.dtype.size_bytes


class _Costs:
    """The cycles of a whole kernel, and of fetching the commands that it needs as a chain."""

    def __init__(self, target: Target, npu: Architecture) -> None:
        layout, self._npu = target.layout, npu
        self._fast = target.memories[layout.cache or layout.arena]
        self._arena = target.memories[layout.arena]
        self._constants = target.memories[layout.constants]

    def __call__(self, kernel: Kernel) -> float:
        own = kernel.reads[: len(kernel.reads) - len(kernel.chain_operands)]
        shape = kernel_shape(
            kernel,
            ifm_bricks=_is_bricked(own[0]),
            ifm2_bricks=_is_bricked(own[-1]),
            ofm_bricks=_is_bricked(kernel.ofm),
            chain_bricks=map(_is_bricked, kernel.chain_operands),
        )
        ifm, ifm2, ofm, *chained = map(
            self._memory, (own[0], own[-1], kernel.ofm, *kernel.chain_operands)
        )
        ports = Ports(ifm, ofm, self._fast, ifm2, chain=tuple(chained))
        cycles = self._npu.best_block_config(shape, ports)[1].cycles
        restated = _RESTATED_BYTES * (len(kernel.reads) + 1) if kernel.chain else 0
        return cycles + restated / self._constants.bytes_per_cycle

    def _memory(self, view: View) -> Memory:
        if view.tensor.value and view.tensor.data is None:
            return self._arena
        return self._fast if view.tensor.data is None else self._constants


def _is_bricked(view: View) -> bool:
    tensor = view.tensor
    return tensor.value is None and tensor.data is None and tensor.shape.depth % BRICK_DEPTH == 0
