"""How far a kernel operation may run ahead of the one before it.

With BLOCKDEP b, job i of an operation may read while the j-th last block of the previous one is
still unwritten, for all i + j < b. A job is one OFM block or, where channels are summed, one slice
of its input channels.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Protocol

from npuc_ethosu.simulator.footprints import AddressSpace, Footprint
from npuc_ethosu.simulator.maps import Box, FeatureMap
from npuc_ethosu.simulator.operations import Axis, Window
from npuc_ethosu.simulator.sizes import Size, ceil_div


class Kernel(Protocol):
    """What the model needs to know of a kernel operation. `inputs` are those in memory."""

    @property
    def ifm(self) -> FeatureMap: ...

    @property
    def inputs(self) -> tuple[FeatureMap, ...]: ...

    @property
    def ofm(self) -> FeatureMap: ...

    @property
    def window(self) -> Window: ...

    @property
    def block(self) -> Size: ...

    @property
    def sums_channels(self) -> bool: ...

    @property
    def slice_depth(self) -> int: ...

    @property
    def block_dependency(self) -> int: ...


def safe_block_dependency(op: Kernel, previous: Kernel, space: AddressSpace) -> int:
    """The largest BLOCKDEP, up to the operation's own, under which it reads nothing stale."""
    safe = op.block_dependency
    unwritten = [
        space.footprint("the OFM", previous.ofm.lattices(block))
        for block in islice(_blocks(previous, backwards=True), safe)
    ]
    for i, job in enumerate(islice(_jobs(op), safe)):
        reads = [_job_footprint(ifm, op, job, space) for ifm in op.inputs]
        for j, block in enumerate(unwritten):
            if i + j < safe and any(block.meets(read) for read in reads):
                safe = i + j
    return safe


def _split(total: int, step: int, backwards: bool = False) -> Iterator[range]:
    starts = range(0, total, step)
    for start in reversed(starts) if backwards else starts:
        yield range(start, min(start + step, total))


def _blocks(op: Kernel, backwards: bool = False) -> Iterator[Box]:
    size, block = op.ofm.size, op.block
    for rows in _split(size.height, block.height, backwards):
        for columns in _split(size.width, block.width, backwards):
            for channels in _split(size.depth, block.depth, backwards):
                yield rows, columns, channels


def _jobs(op: Kernel) -> Iterator[Box]:
    """The box of the IFM that each job reads. It may reach into the padding."""
    factor = 2 if op.window.upscale else 1
    for rows, columns, channels in _blocks(op):
        rows = _under(rows, op.window.rows, factor)
        columns = _under(columns, op.window.columns, factor)
        if op.sums_channels:
            for channel_slice in _split(op.ifm.size.depth, op.slice_depth):
                yield rows, columns, channel_slice
        else:
            yield rows, columns, channels


def _under(outputs: range, axis: Axis, upscale: int) -> range:
    start = outputs[0] * axis.stride - axis.pad_before
    stop = outputs[-1] * axis.stride - axis.pad_before + axis.span
    return range(start // upscale, ceil_div(stop, upscale))


def _job_footprint(ifm: FeatureMap, op: Kernel, job: Box, space: AddressSpace) -> Footprint:
    rows, columns, channels = (
        wanted if size == full else range(1)  # a broadcast axis
        for wanted, size, full in zip(job, ifm.size, op.ifm.size, strict=True)
    )
    return space.footprint("the IFM", ifm.lattices((rows, columns, channels)))
