"""What a kernel is likely to cost, before the scheduler has chosen its layouts and stripes."""

from __future__ import annotations

from collections.abc import Mapping

from npuc.target import Memory, Target
from npuc_ethosu.arch import BRICK_DEPTH, Architecture
from npuc_ethosu.ir.program import Kernel, Tensor, View
from npuc_ethosu.ir.shape import Ports, kernel_shape


class Costs:
    """Kernels run whole, with their weights and every inner tensor in the fast memory."""

    def __init__(self, target: Target, npu: Architecture) -> None:
        layout, self._npu = target.layout, npu
        self.fast = target.memories[layout.cache or layout.arena]
        self.arena = target.memories[layout.arena]
        self._constants = target.memories[layout.constants]

    def cycles(
        self, kernel: Kernel, bricks: Mapping[Tensor, bool] | None = None, weight_bytes: int = 0
    ) -> int:
        """An inner tensor is in bricks if those need no padding, unless `bricks` says otherwise."""

        def is_bricked(view: View) -> bool:
            tensor = view.tensor
            is_inner = tensor.value is None and tensor.data is None
            return is_inner and (bricks or {}).get(tensor, tensor.shape.depth % BRICK_DEPTH == 0)

        own = kernel.reads[: len(kernel.reads) - len(kernel.chain_operands)]
        shape = kernel_shape(
            kernel,
            ifm_bricks=is_bricked(own[0]),
            ifm2_bricks=is_bricked(own[-1]),
            ofm_bricks=is_bricked(kernel.ofm),
            weight_bytes=weight_bytes,
            chain_bricks=map(is_bricked, kernel.chain_operands),
        )
        ifm, ifm2, ofm, *chained = map(
            self._memory, (own[0], own[-1], kernel.ofm, *kernel.chain_operands)
        )
        ports = Ports(ifm, ofm, self.fast, ifm2, chain=tuple(chained))
        return self._npu.best_block_config(shape, ports)[1].cycles

    def load_cycles(self, size_bytes: float) -> float:
        """To read that much from where the constants and the commands are."""
        return size_bytes / self._constants.bytes_per_cycle

    def _memory(self, view: View) -> Memory:
        if view.tensor.data is not None:
            return self._constants
        return self.arena if view.tensor.value else self.fast
