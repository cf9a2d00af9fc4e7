"""The bytes that a job, or one block of it, touches."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from npuc_ethosu.arch.jobs import DmaJob, FeatureMap, Job
from npuc_ethosu.arch.units import BRICK_DEPTH

Span = tuple[int, int, int]  # a region, a first byte, and the byte after the last
Axis = tuple[int, int]  # a count and a stride in bytes


class Box(NamedTuple):
    """Half-open ranges of a feature map's elements."""

    top: int
    bottom: int
    left: int
    right: int
    front: int
    back: int


class Lattice(NamedTuple):
    """Runs of `run_bytes`, repeated along each axis, that lie from `start` to `end`."""

    start: int
    end: int
    run_bytes: int
    axes: tuple[Axis, ...]


class Footprint(NamedTuple):
    """Spans that cover what a job reads and what it writes."""

    reads: list[Span]
    writes: list[Span]

    def conflicts(self, other: Footprint) -> bool:
        return (
            spans_meet(self.writes, other.reads)
            or spans_meet(self.reads, other.writes)
            or spans_meet(self.writes, other.writes)
        )


class JobQueue:
    """The jobs that may still be running. Starting one more than it holds waits for its oldest."""

    def __init__(self, depth: int) -> None:
        self._running: deque[Footprint] = deque(maxlen=depth)

    def start(self, touched: Footprint) -> None:
        self._running.append(touched)

    def wait_until(self, outstanding: int) -> bool:
        """Leave that many running, and say whether this takes a wait command."""
        must_wait = len(self._running) > outstanding
        while len(self._running) > outstanding:
            self._running.popleft()
        return must_wait

    def wait_for(self, touched: Footprint) -> int | None:
        """Wait for the newest job that conflicts, if any, and return how many stay running."""
        for outstanding, other in enumerate(reversed(self._running)):
            if touched.conflicts(other):
                self.wait_until(outstanding)
                return outstanding
        return None


def spans_meet(first: list[Span], second: list[Span]) -> bool:
    for region, start, end in first:
        for other_region, other_start, other_end in second:
            if start < other_end and other_start < end and region == other_region:
                return True
    return False


def footprint(job: Job) -> Footprint:
    """It leaves out what a kernel operation does to the table memory."""
    if isinstance(job, DmaJob):
        (region, start, size), (to_region, to_start, _) = job.source, job.destination
        return Footprint([(region, start, start + size)], [(to_region, to_start, to_start + size)])
    kernel = job.kernel
    reads = spans(job.ifm, kernel.ifm.dtype.size_bytes)
    for feature_map, view in job.operands:
        reads += spans(feature_map, view.dtype.size_bytes)
    reads += [(region, start, start + size) for region, start, size in job.weights + job.scales]
    return Footprint(reads, spans(job.ofm, kernel.ofm.dtype.size_bytes))


def spans(feature_map: FeatureMap, element_bytes: int) -> list[Span]:
    return list(_spans(feature_map, element_bytes))


@lru_cache(maxsize=1024)  # rolling buffers and repeated blocks use the same few places
def _spans(feature_map: FeatureMap, element_bytes: int) -> Iterable[Span]:
    height, width, depth = feature_map.shape
    tiles = lattices(feature_map, element_bytes, Box(0, height, 0, width, 0, depth))
    return [(feature_map.region, tile.start, tile.end) for tile in tiles]


def lattices(feature_map: FeatureMap, element_bytes: int, box: Box) -> list[Lattice]:
    """The bytes of a box, in one part or, if it wraps, two. Bricks count whole."""
    top, bottom, left, right, front, back = box
    if feature_map.bricks:
        brick_bytes = BRICK_DEPTH * element_bytes
        first = front // BRICK_DEPTH
        offset = first * feature_map.stride_c + left * brick_bytes
        run_bytes = (right - left) * brick_bytes
        inner = -(-back // BRICK_DEPTH) - first, feature_map.stride_c
    else:
        offset = left * feature_map.stride_x + front * element_bytes
        run_bytes = (back - front) * element_bytes
        inner = right - left, feature_map.stride_x
    wrap, stride = feature_map.wrap_rows, feature_map.stride_y
    tiles = []
    if top < wrap:
        start = feature_map.address + top * stride + offset
        tiles.append(_lattice(start, run_bytes, inner, (min(bottom, wrap) - top, stride)))
    if bottom > wrap:
        top = max(top, wrap)
        start = feature_map.wrap_address + (top - wrap) * stride + offset
        tiles.append(_lattice(start, run_bytes, inner, (bottom - top, stride)))
    return tiles


def _lattice(start: int, run_bytes: int, inner: Axis, outer: Axis) -> Lattice:
    end = start + run_bytes
    for count, stride in inner, outer:
        if stride < 0:
            start += (count - 1) * stride
        else:
            end += (count - 1) * stride
    return Lattice(start, end, run_bytes, (inner, outer))


def lattices_meet(first: list[Lattice], second: list[Lattice]) -> bool:
    """Whether they share a byte, exactly: interleaved rows or channels do not."""
    for one in first:
        for other in second:
            if one.start < other.end and other.start < one.end:
                low, high = (one, other) if one.start <= other.start else (other, one)
                shifted = _bits(low.run_bytes, low.axes) >> high.start - low.start
                if shifted & _bits(high.run_bytes, high.axes):
                    return True
    return False


@lru_cache(maxsize=256)
def _bits(run_bytes: int, axes: tuple[Axis, ...]) -> int:
    """A lattice as an integer with one bit for each byte from its start."""
    bits = (1 << run_bytes) - 1
    for count, stride in axes:
        done = 1
        while done < count:
            more = min(done, count - done)
            bits |= bits << more * abs(stride)
            done += more
    return bits
