"""Drops the kernels that a program can do without: dead ones, copies, and separate activations."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from npuc_ethosu.ir.program import Kernel, Tensor, Upscale, View
from npuc_ethosu.transforms.fusion import followed_by, is_copy, is_mapping, preceded_by
from npuc_ethosu.transforms.relocation import Relocation, relocation

_Position = tuple[int, ...]  # in the program, then among the bands that a kernel was cut into
_MOST_BANDS = 8


def simplify(kernels: list[Kernel], *, for_size: bool) -> list[Kernel]:
    flow = _Flow(_live(kernels))
    for index in list(flow.kernels):
        is_whole = index in flow.kernels
        if (
            is_whole
            and is_mapping(flow.kernels[index])
            and not flow.merge_into_writers(index, for_size)
        ):
            flow.merge_into_readers(index)
    return [flow.kernels[index] for index in sorted(flow.kernels)]


def _live(kernels: list[Kernel]) -> list[Kernel]:
    needed: set[Tensor] = set()
    live = []
    for kernel in reversed(kernels):
        if kernel.ofm.tensor.value or kernel.ofm.tensor in needed:
            needed.update(view.tensor for view in kernel.reads)
            live.append(kernel)
    return live[::-1]


def _is_internal(tensor: Tensor) -> bool:
    return tensor.value is None and tensor.data is None


def _is_state(tensor: Tensor) -> bool:
    """A variable is written more than once, so its reads and writes have to stay where they are."""
    return tensor.value is not None and tensor.value.is_variable


def redirected(kernel: Kernel, old: Tensor, follow: Callable[[View], View | None]) -> Kernel | None:
    """With each view of `old` as `follow` gives it. None if it cannot give one of them."""
    changes = {}
    for field in "ifm", "ifm2", "ofm":
        view = getattr(kernel, field)
        if isinstance(view, View) and view.tensor is old:
            changes[field] = follow(view)
    return None if None in changes.values() else kernel._replace(**changes)  # type: ignore[arg-type]


def _relocated(kernel: Kernel, old: Tensor, move: Relocation) -> list[Kernel]:
    """The kernel on the new tensor, or nothing. One that took all batches at once may be cut up."""
    if whole := redirected(kernel, old, move.follow):
        return [whole]
    height, count = kernel.ofm.shape.height, move.axes[0][0]
    window = kernel.window
    is_rowwise = (window.height, window.stride_y, window.upscale) == (1, 1, Upscale.NONE)
    is_rowwise = is_rowwise and not kernel.operation.is_whole
    if not is_rowwise or height % count or count > min(_MOST_BANDS, height - 1):
        return []
    rows = height // count
    bands = (_band(kernel, first, rows) for first in range(0, height, rows))
    moved = [each for band in bands if (each := redirected(band, old, move.follow))]
    return moved if len(moved) == count else []


def _band(kernel: Kernel, first: int, rows: int) -> Kernel:
    def cut(view: View) -> View:
        if view.shape.height == 1:
            return view
        shape = view.shape._replace(height=rows)
        return view._replace(shape=shape, offset=view.offset + first * view.stride_y)

    ifm2 = cut(kernel.ifm2) if isinstance(kernel.ifm2, View) else kernel.ifm2
    return kernel._replace(ifm=cut(kernel.ifm), ifm2=ifm2, ofm=cut(kernel.ofm))


class _Flow:
    """Kernels by their original position, and who reads and writes each tensor."""

    def __init__(self, kernels: list[Kernel]) -> None:
        self.kernels: dict[_Position, Kernel] = {
            (index,): kernel for index, kernel in enumerate(kernels)
        }
        self._readers: dict[Tensor, set[_Position]] = defaultdict(set)
        self._writers: dict[Tensor, set[_Position]] = defaultdict(set)
        for index in self.kernels:
            self._link(index)

    def merge_into_writers(self, index: _Position, for_size: bool) -> bool:
        """Has the writers of a mapping's input write its output instead. Says if they could."""
        mapping = self.kernels[index]
        old, new = mapping.ifm.tensor, mapping.ofm.tensor
        if not _is_internal(old) or _is_state(new) or old is new:
            return False
        copies = is_copy(mapping)
        if len(self._readers[old]) > 1:
            # Its other readers would keep all of a larger tensor alive from now on.
            grows = math.prod(new.shape) > math.prod(old.shape)
            if not copies or (for_size and grows):
                return False
        move = relocation(mapping.ifm, mapping.ofm)
        if move is None:
            return False
        changed: dict[_Position, Kernel] = {}
        touched = self._writers[old] | self._readers[old] - {index}
        for other in touched:
            kernel: Kernel | None = self.kernels[other]
            if kernel and not copies:
                kernel = followed_by(kernel, mapping)
            if not (kernel and (bands := _relocated(kernel, old, move))):
                return False
            for number, band in enumerate(bands):
                position = (*other, number) if len(bands) > 1 else other
                changed[position] = band if copies else _credited(band, mapping)
        self._replace((index, *touched), changed)
        return True

    def merge_into_readers(self, index: _Position) -> None:
        """Has convolutions read a mapping's input, if a zero point can stand in for the mapping."""
        mapping = self.kernels[index]
        old = mapping.ofm.tensor
        if not _is_internal(old) or _is_state(mapping.ifm.tensor) or len(self._writers[old]) > 1:
            return
        if not all(self.kernels[other].weights for other in self._readers[old]):
            return
        move = relocation(mapping.ofm, mapping.ifm)
        if move is None:
            return
        changed = {}
        for other in self._readers[old]:
            reader = self.kernels[other]
            shifted = preceded_by(reader.ifm, mapping)
            if not (ifm := shifted and move.follow(shifted)):
                return
            changed[other] = _credited(reader._replace(ifm=ifm), mapping)
        self._replace((index, *changed), changed)

    def _replace(self, removed: Sequence[_Position], changed: dict[_Position, Kernel]) -> None:
        for index in removed:
            self._unlink(index)
            del self.kernels[index]
        self.kernels.update(changed)
        for index in changed:
            self._link(index)

    def _link(self, index: _Position) -> None:
        kernel = self.kernels[index]
        self._writers[kernel.ofm.tensor].add(index)
        for view in kernel.reads:
            self._readers[view.tensor].add(index)

    def _unlink(self, index: _Position) -> None:
        kernel = self.kernels[index]
        self._writers[kernel.ofm.tensor].discard(index)
        for view in kernel.reads:
            self._readers[view.tensor].discard(index)


def _credited(kernel: Kernel, absorbed: Kernel) -> Kernel:
    return kernel._replace(sources=kernel.sources + absorbed.sources)
