"""Gives convolutions the forms of `window_forms.py`, where those pay."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import product

from npuc.target import Target
from npuc_ethosu.arch import COMMAND_BYTES, Architecture
from npuc_ethosu.arch.layouts import allows_bricks
from npuc_ethosu.ir.program import Kernel, Program, Tensor
from npuc_ethosu.transforms.costs import Costs
from npuc_ethosu.transforms.window_forms import (
    edge_rows,
    one_row,
    some_rows,
    taps_inside,
    with_narrow_pixels,
)

# Each edge row is a kernel with weights of its own, which takes flash and time to compile.
# Together, those of a layer must save this share of the region's cycles.
_WORTH_SPLITTING = 0.002
# And 1% more weights in the file count as this many per cent more cycles.
_FLASH_WEIGHT = 0.05
# Edge rows end a cascade. So a layer keeps them if it has more rows than this, and its feature
# maps are more than this share of the largest layer's.
_FEW_ROWS, _SMALL_SHARE = 8, 0.5
_LEAST_TAPS = 8  # the output unit takes about as long for an element as the MAC unit for so many


def pack_windows(program: Program, target: Target, npu: Architecture, for_size: bool) -> Program:
    """With `for_size`, any layer may be in a cascade, so none is split."""
    packer = _Packer(program, target, npu)
    kernels = [packer.narrowed(kernel) for kernel in program.kernels]
    if not for_size:
        kernels = [part for kernel in kernels for part in packer.split(kernel)]
    return Program(kernels, program.tensors)


class _Packer:
    def __init__(self, program: Program, target: Target, npu: Architecture) -> None:
        self._costs, self._npu, self._kernels = Costs(target, npu), npu, program.kernels
        self._bricks: dict[Tensor, bool] = {}

    def narrowed(self, kernel: Kernel) -> Kernel:
        """Narrow pixels rule bricks out, and so may slow the input's other users down."""
        narrow = with_narrow_pixels(kernel, self._npu.limits)
        if narrow is None:
            return kernel
        tensor = kernel.ifm.tensor
        others = [user for user in self._users[tensor] if user is not kernel]

        def cycles(form: Kernel, bricks: bool) -> int:
            layouts = {tensor: bricks, form.ofm.tensor: self._may_be_bricks(form.ofm.tensor)}
            return sum(self._cycles(each, layouts) for each in (form, *others))

        before = min(cycles(kernel, bricks) for bricks in {False, self._may_be_bricks(tensor)})
        if cycles(narrow, False) >= before:
            return kernel
        self._bricks[tensor] = False
        return narrow

    def split(self, kernel: Kernel) -> list[Kernel]:
        """With as many edge rows as pay taken off its top and its bottom."""
        top, bottom = edge_rows(kernel)
        if not (top or bottom):
            return [kernel]
        height, taps = kernel.ofm.shape.height, kernel.window.height
        share = self._work(kernel) / self._total_work
        idle = sum(1 - len(taps_inside(kernel, row)) / taps for row in (*top, *bottom)) / height
        is_large = height > _FEW_ROWS and _map_bytes(kernel) > _SMALL_SHARE * self._most_map_bytes
        if is_large or share * idle < _WORTH_SPLITTING:
            return [kernel]
        whole = self._cycles(kernel, self._bricks)
        total = whole / share
        rows = {row: one_row(kernel, row) for row in (*top, *bottom)}
        price = self._byte_price(total)
        cycles = {
            row: self._cycles(part, self._bricks)
            + price * (self._weight_bytes(part) + COMMAND_BYTES)
            for row, part in rows.items()
        }
        best, least = [kernel], whole - _WORTH_SPLITTING * total
        for above, below in product(range(len(top) + 1), range(len(bottom) + 1)):
            first, last = top[:above], bottom[:below][::-1]
            inner = some_rows(kernel, range(above, height - below))
            found = self._cycles(inner, self._bricks) + sum(cycles[row] for row in (*first, *last))
            if found < least:
                best = [*(rows[row] for row in first), inner, *(rows[row] for row in last)]
                least = found
        return best

    def _byte_price(self, total_cycles: float) -> float:
        """The more of its time a region spends on loading weights, the less of a load is hidden."""
        exposed = min(self._costs.load_cycles(self._total_bytes) / total_cycles, 1) ** 2
        return self._costs.load_cycles(exposed) + _FLASH_WEIGHT * total_cycles / self._total_bytes

    def _may_be_bricks(self, tensor: Tensor) -> bool:
        if tensor not in self._bricks:
            views = [
                v for k in self._users[tensor] for v in (*k.reads, k.ofm) if v.tensor is tensor
            ]
            return allows_bricks(tensor, views)
        return self._bricks[tensor]

    def _cycles(self, kernel: Kernel, bricks: Mapping[Tensor, bool]) -> int:
        return self._costs.cycles(kernel, bricks, self._weight_bytes(kernel))

    def _weight_bytes(self, kernel: Kernel) -> int:
        """With the scales. It takes a byte for each weight, as encoding them is slow."""
        if kernel.weights is None:
            return 0
        return kernel.weights.values.size + self._npu.scale_bytes(kernel.ofm.shape.depth)

    def _work(self, kernel: Kernel) -> int:
        """Roughly in proportion to its cycles, and much quicker to find."""
        taps = kernel.window.height * kernel.window.width
        if kernel.operation.sums_depth:
            taps *= -(-kernel.ifm.shape.depth // self._npu.limits.input_lanes)
        return math.prod(kernel.ofm.shape) * max(taps, _LEAST_TAPS)

    @cached_property
    def _users(self) -> dict[Tensor, list[Kernel]]:
        users = defaultdict(list)
        for kernel in self._kernels:
            for tensor in dict.fromkeys(view.tensor for view in (*kernel.reads, kernel.ofm)):
                users[tensor].append(kernel)
        return users

    @cached_property
    def _total_work(self) -> int:
        return sum(map(self._work, self._kernels))

    @cached_property
    def _total_bytes(self) -> int:
        distinct = {kernel.weights: self._weight_bytes(kernel) for kernel in self._kernels}
        return sum(distinct.values()) + COMMAND_BYTES * len(self._kernels)

    @cached_property
    def _most_map_bytes(self) -> int:
        return max(map(_map_bytes, self._kernels))


def _map_bytes(kernel: Kernel) -> int:
    return sum(view.size_bytes for view in (kernel.ifm, kernel.ofm))
