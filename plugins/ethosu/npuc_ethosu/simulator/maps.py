"""Where the elements of a feature map, or the bytes of a transfer, lie in a region."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from npuc_ethosu.simulator.sizes import Size

BRICK = 16
INTERNAL = 8  # in place of a region's number, 0 to 7: the NPU's own memory

Box = tuple[range, range, range]


class Element(NamedTuple):
    signed: bool
    size_bytes: int

    @property
    def limits(self) -> tuple[int, int]:
        values = 1 << 8 * self.size_bytes
        return (-values // 2, values // 2 - 1) if self.signed else (0, values - 1)

    def __str__(self) -> str:
        return f"{'' if self.signed else 'u'}int{8 * self.size_bytes}"


UINT8, INT8, INT16, INT32 = Element(False, 1), Element(True, 1), Element(True, 2), Element(True, 4)


class Lattice(NamedTuple):
    """Items at `address` plus multiples of `strides`. The last stride is the size of an item."""

    region: int
    address: int
    counts: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def bounds(self) -> tuple[int, int]:
        """The lowest address, and one past the highest."""
        low, high = self.address, self.address + self.strides[-1]
        for count, stride in zip(self.counts, self.strides, strict=True):
            if stride < 0:
                low += (count - 1) * stride
            else:
                high += (count - 1) * stride
        return low, high


def extent(region: int, address: int, size_bytes: int) -> Lattice:
    return Lattice(region, address, (size_bytes,), (1,))


class Tile(NamedTuple):
    rows: range
    columns: range
    address: int


class Piece(NamedTuple):
    """A part of a feature map with one set of strides: rows, columns, bricks and channels."""

    place: tuple[slice, slice, slice]
    lattice: Lattice


class FeatureMap(NamedTuple):
    """`brick_stride` is None in the NHWC layout."""

    region: int
    element: Element
    zero_point: int
    size: Size
    tiles: tuple[Tile, ...]
    row_stride: int
    column_stride: int
    brick_stride: int | None

    def pieces(self, box: Box | None = None) -> Iterator[Piece]:
        """The parts of `box`, which starts at a whole brick, or else of the whole map."""
        rows, columns, channels = box or map(range, self.size)
        strides = (
            self.row_stride,
            self.column_stride,
            self.brick_stride or 0,
            self.element.size_bytes,
        )
        for tile in self.tiles:
            ys, xs = _common(rows, tile.rows), _common(columns, tile.columns)
            if not ys or not xs:
                continue
            address = tile.address + (ys.start - tile.rows.start) * self.row_stride
            address += (xs.start - tile.columns.start) * self.column_stride
            for first, offset, bricks, lanes in self._channel_runs(channels):
                last = first + bricks * lanes
                place = slice(ys.start, ys.stop), slice(xs.start, xs.stop), slice(first, last)
                counts = len(ys), len(xs), bricks, lanes
                yield Piece(place, Lattice(self.region, address + offset, counts, strides))

    def lattices(self, box: Box | None = None) -> list[Lattice]:
        return [piece.lattice for piece in self.pieces(box)]

    def _channel_runs(self, channels: range) -> Iterator[tuple[int, int, int, int]]:
        """The first channel, its offset, a number of bricks, and the channels in each."""
        first = channels.start
        if self.brick_stride is None:
            yield first, first * self.element.size_bytes, 1, len(channels)
            return
        whole, rest = divmod(len(channels), BRICK)
        if whole:
            yield first, first // BRICK * self.brick_stride, whole, BRICK
        if rest:
            yield channels.stop - rest, (first // BRICK + whole) * self.brick_stride, 1, rest


def _common(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))
