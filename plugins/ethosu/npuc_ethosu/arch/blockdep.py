"""How far a kernel operation may run ahead of the one before it.

Blocks pass through one pipeline in order, so an operation's writes come after all the reads and
writes of the one before. Only its first reads can overtake: with BLOCKDEP b, its fetch i may happen
while block j from the end of the previous operation is unwritten, for i + j < b.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice

from npuc_ethosu.arch.footprints import (
    Box,
    Lattice,
    lattices,
    lattices_meet,
    spans,
    spans_meet,
)
from npuc_ethosu.arch.jobs import FeatureMap, KernelJob
from npuc_ethosu.ir.program import Operation, Size, Upscale


def geometry(job: KernelJob) -> Hashable:
    """All that `block_dependency` reads of a job. Stripes and repeated blocks have few of these."""
    kernel, maps = job.kernel, (job.ifm, job.ifm2, job.ofm, job.chain_operands)
    dtypes = [view.dtype for view in (*kernel.reads, kernel.ofm)]
    return maps, job.padding, job.block_config, kernel.operation, kernel.window, *dtypes


def block_dependency(previous: KernelJob, job: KernelJob, limit: int, slice_depth: int) -> int:
    """The greatest BLOCKDEP with which `job` reads nothing that `previous` has yet to write.

    It is at most `limit`. A sum over depth fetches `slice_depth` input channels at a time.
    """
    if _broadcasts_output_of(previous, job) or previous.kernel.operation.moves:
        return 0
    if job.kernel.operation.is_whole and job.kernel.operation is not Operation.MATMUL:
        return 0
    ofm, block = previous.ofm, previous.block_config.block
    count = _block_count(ofm.shape, block)
    writes = [
        lattices(ofm, previous.kernel.ofm.dtype.size_bytes, _block(ofm.shape, block, index))
        for index in range(count - 1, max(count - 1 - limit, -1), -1)
    ]
    # Each input counts its own fetches, so a chain's operands are taken to be read at the earliest.
    inputs = [_fetches(job, slice_depth)] if job.ifm.region == ofm.region else []
    inputs += [
        _operand_fetches(job, operand, view.dtype.size_bytes)
        for operand, view in job.operands
        if operand.region == ofm.region and not _holds_weights(job, operand)
    ]
    for fetches in inputs:
        limit = _first_clash(fetches, writes, limit)
    return limit


def _first_clash(fetches: Iterator[list[Lattice]], writes: list[list[Lattice]], limit: int) -> int:
    """The least i + j for which fetch i meets block j from the end, if that is below `limit`."""
    for fetch, reads in enumerate(islice(fetches, limit)):
        for from_end, written in enumerate(writes[: limit - fetch]):
            if lattices_meet(reads, written):
                limit = fetch + from_end
                break
        if limit <= fetch + 1:
            break
    return limit


def _broadcasts_output_of(previous: KernelJob, job: KernelJob) -> bool:
    """Arm's compiler always waits then, so nothing shows when a broadcast operand is fetched."""
    return any(
        spans_meet(
            spans(operand, view.dtype.size_bytes),
            spans(previous.ofm, previous.kernel.ofm.dtype.size_bytes),
        )
        for operand, view in job.operands
        if operand.shape != job.ofm.shape or _holds_weights(job, operand)
    )


def _holds_weights(job: KernelJob, operand: FeatureMap) -> bool:
    return operand is job.ifm2 and job.kernel.operation is Operation.MATMUL


def _block_count(shape: Size, block: Size) -> int:
    rows, columns = -(-shape.height // block.height), -(-shape.width // block.width)
    return rows * columns * -(-shape.depth // block.depth)


def _block(shape: Size, block: Size, index: int) -> Box:
    """Blocks run depth first, then along x, then y."""
    index, layer = divmod(index, -(-shape.depth // block.depth))
    row, column = divmod(index, -(-shape.width // block.width))
    top, left, front = row * block.height, column * block.width, layer * block.depth
    return Box(
        top,
        min(top + block.height, shape.height),
        left,
        min(left + block.width, shape.width),
        front,
        min(front + block.depth, shape.depth),
    )


def _fetches(job: KernelJob, slice_depth: int) -> Iterator[list[Lattice]]:
    """What each fetch reads of the IFM: one for a block, or for each slice of a sum's block."""
    kernel, shape, block = job.kernel, job.ofm.shape, job.block_config.block
    element_bytes, depth = kernel.ifm.dtype.size_bytes, job.ifm.shape.depth
    for index in range(_block_count(shape, block)):
        box = _block(shape, block, index)
        area = _under_windows(job, box)
        is_real = area[0] < area[1] and area[2] < area[3]
        ranges: Iterable[tuple[int, int]] = [(box.front, box.back)]
        if kernel.operation.sums_depth:
            ranges = ((n, min(n + slice_depth, depth)) for n in range(0, depth, slice_depth))
        for channels in ranges:
            yield lattices(job.ifm, element_bytes, Box(*area, *channels)) if is_real else []


def _operand_fetches(
    job: KernelJob, operand: FeatureMap, element_bytes: int
) -> Iterator[list[Lattice]]:
    shape, block = job.ofm.shape, job.block_config.block
    for index in range(_block_count(shape, block)):
        box = _broadcast(_block(shape, block, index), operand.shape)
        yield lattices(operand, element_bytes, box)


def _broadcast(box: Box, shape: Size) -> Box:
    top, bottom = (0, 1) if shape.height == 1 else box[0:2]
    left, right = (0, 1) if shape.width == 1 else box[2:4]
    front, back = (0, 1) if shape.depth == 1 else box[4:6]
    return Box(top, bottom, left, right, front, back)


def _under_windows(job: KernelJob, box: Box) -> tuple[int, int, int, int]:
    """The input rows and columns that the windows of an output box cover."""
    window, padding, (height, width, _) = job.kernel.window, job.padding, job.ifm.shape
    top = box.top * window.stride_y - padding.top
    bottom = (box.bottom - 1) * window.stride_y + window.span_y - padding.top
    left = box.left * window.stride_x - padding.left
    right = (box.right - 1) * window.stride_x + window.span_x - padding.left
    if window.upscale is not Upscale.NONE:
        top, bottom, left, right = top // 2, (bottom + 1) // 2, left // 2, (right + 1) // 2
    return max(top, 0), min(bottom, height), max(left, 0), min(right, width)
