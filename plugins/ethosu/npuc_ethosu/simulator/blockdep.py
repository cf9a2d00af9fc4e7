"""How far a kernel operation may run ahead of the one before it.

With BLOCKDEP b, job i of an operation may read while the j-th last block of the previous one is
still unwritten, for all i + j < b. A job is one OFM block or, where channels are summed, one slice
of its input channels.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from npuc_ethosu.simulator.accesses import Accesses
from npuc_ethosu.simulator.faults import CommandError
from npuc_ethosu.simulator.footprints import AddressSpace
from npuc_ethosu.simulator.maps import Box, FeatureMap, Lattice
from npuc_ethosu.simulator.operations import Axis, Window
from npuc_ethosu.simulator.queues import InFlight
from npuc_ethosu.simulator.sizes import Size, ceil_div

Job = list[tuple[FeatureMap, Box]]  # what it reads


def reads_previous_ofm(accesses: Accesses, previous: InFlight, inputs: Collection[str]) -> bool:
    """Kernel operations read and write in order, so only a read after a write can race.

    BLOCKDEP holds back the reads that `inputs` names, and no others.
    """
    written = previous.accesses.writes.get("the OFM")
    fresh = [name for name, read in accesses.reads.items() if written and read.meets(written)]
    for name in fresh:
        if name not in inputs:
            raise CommandError(f"a KERNEL_WAIT is missing: {name} is the OFM of {previous}")
    return bool(fresh)


def check_block_dependency(
    dependency: int,
    jobs: Iterable[Job],
    previous: InFlight,
    last_blocks: Iterable[list[Lattice]],
    space: AddressSpace,
) -> None:
    """`last_blocks` are those of the previous operation's OFM, from the last backwards."""
    safe = dependency
    unwritten = [space.footprint("the OFM", block) for block in islice(last_blocks, safe)]
    for i, job in enumerate(islice(jobs, safe)):
        reads = [space.footprint("the IFM", ifm.lattices(box)) for ifm, box in job]
        for j, block in enumerate(unwritten):
            if i + j < safe and any(block.meets(read) for read in reads):
                safe = i + j
    if safe < dependency:
        raise CommandError(
            f"BLOCKDEP is {dependency}, but above {safe} it may read "
            f"what {previous} has not yet written"
        )


def blocks(size: Size, block: Size, backwards: bool = False) -> Iterator[Box]:
    for rows in split(size.height, block.height, backwards):
        for columns in split(size.width, block.width, backwards):
            for channels in split(size.depth, block.depth, backwards):
                yield rows, columns, channels


def split(total: int, step: int, backwards: bool = False) -> Iterator[range]:
    starts = range(0, total, step)
    for start in reversed(starts) if backwards else starts:
        yield range(start, min(start + step, total))


def under(block: Box, window: Window) -> Box:
    """The box of the IFM that a block's windows cover. It may reach into the padding."""
    rows, columns, channels = block
    factor = 2 if window.upscale else 1
    return _under(rows, window.rows, factor), _under(columns, window.columns, factor), channels


def broadcast(box: Box, size: Size, full: Size) -> Box:
    """The part of an input of `size` that stands for `box` of a `full` one."""
    rows, columns, channels = (
        wanted if length == whole else range(1)
        for wanted, length, whole in zip(box, size, full, strict=True)
    )
    return rows, columns, channels


def _under(outputs: range, axis: Axis, upscale: int) -> range:
    start = outputs[0] * axis.stride - axis.pad_before
    stop = outputs[-1] * axis.stride - axis.pad_before + axis.span
    return range(start // upscale, ceil_div(stop, upscale))
