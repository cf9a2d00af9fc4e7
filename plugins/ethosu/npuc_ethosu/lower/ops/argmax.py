"""The greatest or least element along some axes, and its position."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from npuc.ir import Array, DType, Op
from npuc_ethosu.arch import BRICK_DEPTH, round_up
from npuc_ethosu.ir.program import Activation, OperandScales, Operation, Rounding, Scale, Window
from npuc_ethosu.lower.builder import Builder
from npuc_ethosu.lower.ops import index_arithmetic
from npuc_ethosu.lower.ops.reduction import as_rows, is_global_pool, pool_globally, reduced_axes
from npuc_ethosu.lower.patterns.windows import WINDOW_SIZE, Filter, reduce_rows
from npuc_ethosu.lower.rules import MATCHING_TYPES, Lowering, Rule, integers, require_one_type
from npuc_ethosu.lower.strided import Strided

_GREATEST, _LEAST = Filter(Operation.MAX_POOL), Filter(Operation.MIN_POOL)
_MAX_POSITIONS = 32767
_KEYED_POSITIONS = 128  # fit beside 8 bits of value in an int16
MANY_ROWS = 128  # enough to pay for the weights that interleave them
_SHORT_ROW = 32
_BUNDLES_ACROSS = 8
_WORTH_TRANSPOSING = 8  # rows, and elements in each
_LONGEST_LONE_SEARCH = 256  # beyond which an arg-max on one channel loses to the pools
_BAND_ELEMENTS, _MOST_BANDS = 16384, 16

POSITIONS = Rule(
    "arg-length",
    "the length of the axis",
    f"at most {_MAX_POSITIONS}",
    "search the rows and the columns separately",
)


def reduce_max(b: Builder, rows: Strided, target: Strided, action: Filter = _GREATEST) -> None:
    """The maxima of [outer, reduced, inner], as [outer, inner], or the minima with that pool."""
    rows, target = rows.raw, target.raw
    outer, count, inner = rows.shape
    longest = _SHORT_ROW if outer >= MANY_ROWS else 2 * _SHORT_ROW
    if rows.strides[1] == inner and count > (longest if inner == 1 else b.limits.max_extent):
        rows = _folded(b, rows, action)
    if not _runs_along_depth(rows):
        reduce_rows(b, action, rows, target)
        return
    if _should_transpose(b, rows) and target.strides[0] == 1:
        for columns, maxima in _transposed_bands(b, rows, target.pick(1, 0)):
            reduce_rows(b, action, columns, maxima)
        return
    for bundles, maxima in _bundles(rows, target):
        lanes = maxima.shape[1]
        terms = _interleaved(b, bundles, rows.dtype) if lanes > 1 else bundles.transposed((0, 2, 1))
        reduce_rows(b, action, terms, maxima)


def _runs_along_depth(rows: Strided) -> bool:
    """A pool works on many channels at once, so this is where it is slowest."""
    return rows.shape[2] == 1 and rows.strides[1] == 1


def _is_small_or_for_speed(b: Builder, rows: Strided) -> bool:
    """Whether it is no loss that a transposition or an arg-max cannot be part of a cascade."""
    return not b.for_size or rows.elements <= _BAND_ELEMENTS


def _should_transpose(b: Builder, rows: Strided) -> bool:
    outer, count, _ = rows.shape
    pays = outer >= _WORTH_TRANSPOSING and (count >= _WORTH_TRANSPOSING or outer < MANY_ROWS)
    return b.can(Operation.TRANSPOSE) and pays and count > 2 and _is_small_or_for_speed(b, rows)


def _transposed_bands(
    b: Builder, rows: Strided, results: Strided
) -> Iterator[tuple[Strided, Strided]]:
    """Some rows at a time as channels, [1, reduced, rows], with their results as [1, rows]."""
    outer, count, _ = rows.shape
    band = round_up(max(_BAND_ELEMENTS // count, outer // _MOST_BANDS, 1), BRICK_DEPTH)
    for first in range(0, outer, band := min(band, b.limits.max_extent)):
        length = min(band, outer - first)
        columns = b.packed(rows.cut(0, first, length).transposed((2, 1, 0)))
        yield columns, results.cut(0, first, length).reshaped(1, length)


def _folded(b: Builder, rows: Strided, action: Filter) -> Strided:
    """Shorter rows with the same maxima. The folds overlap, to end exactly where a row does."""
    outer, count, inner = rows.shape
    step = min(range(16, 8, -1), key=lambda step: step + count % step)
    folds, length = count // step, step + count % step
    folded = rows._replace(
        shape=(outer, folds, length * inner), strides=(rows.strides[0], step * inner, 1)
    )
    parts = b.temporary((outer, 1, length * inner), rows.dtype)
    reduce_rows(b, action, folded, parts.reshaped(outer, length * inner))
    return parts.reshaped(outer, length, inner)


def _bundles(rows: Strided, target: Strided) -> Iterator[tuple[Strided, Strided]]:
    """Rows as [bundles, lanes, reduced], and their results as [bundles, lanes].

    Many short rows go several to a bundle, and those left over go one by one. They come in bands,
    so that what is made of them needs little memory.
    """
    outer, count, _ = rows.shape
    lanes = 16 if count <= 6 else 8 if count <= 24 else 4
    unit = lanes * _BUNDLES_ACROSS
    is_dense = (rows.strides[0], target.strides[0]) == (count, 1)
    pays = is_dense and outer >= MANY_ROWS and count <= _SHORT_ROW
    bundled = outer - outer % unit if pays else 0
    band = -(-max(_BAND_ELEMENTS // count, outer // _MOST_BANDS) // unit) * unit
    for start, end, width in (0, bundled, lanes), (bundled, outer, 1):
        for first in range(start, end, band):
            length = min(band, end - first)
            yield (
                rows.cut(0, first, length).reshaped(length // width, width, count),
                target.cut(0, first, length).reshaped(length // width, width),
            )


def _interleaved(
    b: Builder, bundles: Strided, dtype: DType, gain: int = 1, offsets: Array | int = 0
) -> Strided:
    """[bundles, lanes, reduced] as [bundles, reduced, lanes], times `gain` plus `offsets`."""
    length, lanes, count = bundles.shape
    across = _BUNDLES_ACROSS if length % _BUNDLES_ACROSS == 0 else length
    picks = np.arange(lanes * count).reshape(lanes, count).T.ravel()
    result = b.temporary((length // across, across, count * lanes), dtype)
    b.mix(
        bundles.reshaped(length // across, across, 1, lanes * count),
        result,
        gain * np.eye(len(picks), dtype=np.int16)[picks],
        np.broadcast_to(offsets, count).repeat(lanes),
    )
    return result.reshaped(length, count, lanes)


def _mirror(b: Builder, source: Strided, target: Strided | None = None) -> Strided:
    """Reverses the order of a type's values, for hardware that finds only the maximum."""
    target = target or b.temporary(source.shape, source.dtype)
    return b.binary(Operation.SUB, sum(source.dtype.limits), source.raw, target.raw)


def extreme(op: Op, b: Builder) -> None:
    require_one_type(op.input(0), op.output)
    source, target, axes = b.place(op.input(0)), b.write(op.output), reduced_axes(op)
    maxima, is_least = target, op.kind in ("REDUCE_MIN", "REDUCE_ALL")
    action = _LEAST if is_least and b.can(Operation.MIN_POOL) else _GREATEST
    if mirrors := is_least and action is _GREATEST:
        source, maxima = _mirror(b, source), b.temporary(target.shape, target.dtype)
    # Vela's min pools run along one axis only.
    if action is _GREATEST and is_global_pool(b, source, axes):
        pool_globally(b, action, source.raw, maxima.raw)
    else:
        rows = as_rows(b, source, axes)
        reduce_max(b, rows, maxima.reshaped(rows.shape[0], rows.shape[2]), action)
    if mirrors:
        _mirror(b, maxima, target)


def _position(op: Op, b: Builder) -> None:
    wide = op.output.dtype in (DType.INT32, DType.INT64)
    MATCHING_TYPES.require(wide, f"{op.input(0).dtype}, {op.output.dtype}")
    integers(op.input(1), 1)
    source = b.place(op.input(0)).raw
    rows = as_rows(b, _mirror(b, source) if op.kind == "ARG_MIN" else source, reduced_axes(op))
    outer, count, _ = rows.shape
    POSITIONS.require(count <= _MAX_POSITIONS, count)
    if _can_search(b, rows):
        index_arithmetic.write_found(b, op.output, count, partial(_search, b, rows))
        return
    fits_keys = rows.dtype.size_bytes == 1 and count <= _KEYED_POSITIONS
    by_keys = fits_keys and _runs_along_depth(rows) and outer >= MANY_ROWS
    origin, distances = _search_keys(b, rows) if by_keys else _search_marks(b, rows)
    index_arithmetic.write_positions(b, op.output, count, origin, distances)


def _can_search(b: Builder, rows: Strided) -> bool:
    """Whether the NPU has an arg-max of its own, and enough channels to keep it busy."""
    outer, count, inner = rows.shape
    if not (b.can(Operation.ARG_MAX) and _is_small_or_for_speed(b, rows)):
        return False
    if _runs_along_depth(rows):
        return _should_transpose(b, rows) or outer * count <= _LONGEST_LONE_SEARCH
    return max(outer, inner) <= b.limits.max_extent


def _search(b: Builder, rows: Strided, positions: Strided) -> None:
    outer, count, inner = rows.shape
    parts: Iterable[tuple[Strided, Strided]] = [(rows, positions.reshaped(outer, inner))]
    if _runs_along_depth(rows) and _should_transpose(b, rows):
        parts = _transposed_bands(b, rows, positions)
    for source, target in parts:
        ofm = target.reshaped(target.shape[0], 1, target.shape[1]).view()
        b.emit(Operation.ARG_MAX, source.view(), ofm, None, window=Window(width=count))


def _search_keys(b: Builder, rows: Strided) -> tuple[int, Strided]:
    """A number, and how far before it each row's first maximum lies.

    A key is 128 times the value plus that distance, so the greatest key holds both.
    """
    outer, count, _ = rows.shape
    origin = _KEYED_POSITIONS // 2 - 1
    best = b.temporary((outer, 1), DType.INT16)
    for bundles, maxima in _bundles(rows, best):
        keys = _interleaved(b, bundles, DType.INT16, _KEYED_POSITIONS, origin - np.arange(count))
        reduce_max(b, keys, maxima)
    best = best.reshaped(outer)
    values, distances = (b.temporary((outer,), DType.INT16) for _ in range(2))
    b.unary(best, values, Scale(1, _KEYED_POSITIONS.bit_length() - 1), rounding=Rounding.NATURAL)
    weighted = OperandScales(right=Scale(_KEYED_POSITIONS))
    return origin, b.binary(Operation.SUB, best, values, distances, operand_scales=weighted)


def _search_marks(b: Builder, rows: Strided) -> tuple[int, Strided]:
    """As `_search_keys`, by marking each maximum with its distance from the end."""
    outer, count, inner = rows.shape
    maxima = b.temporary((outer, inner), rows.dtype)
    reduce_max(b, rows, maxima)
    distances = np.arange(count, 0, -1)[:, None]
    maxima = maxima.reshaped(outer, 1, inner)
    if inner == 1:
        rows, maxima, distances = rows.pick(2, 0), maxima.pick(2, 0), distances[:, 0]
    mark_type = DType.UINT8 if count < 256 else DType.INT16
    flags, marks = (b.temporary(rows.shape, mark_type) for _ in range(2))
    if mark_type is DType.UINT8:  # 1 at a maximum, and 0 elsewhere
        b.binary(Operation.SUB, rows, maxima, flags.centered(1), clamp=Activation(0, 1))
        b.binary(Operation.MUL, flags, b.constant(distances, mark_type), marks)
    else:  # 0 at a maximum, and -32768 elsewhere, which needs no 16-bit zero point
        b.binary(Operation.SUB, rows, maxima, flags, Scale(2**15))
        b.binary(Operation.ADD, flags, b.constant(distances, mark_type), marks)
    best = b.temporary((outer, inner), mark_type)
    reduce_max(b, marks.reshaped(outer, count, inner), best)
    return count, best.reshaped(outer * inner)


LOWERINGS = (
    Lowering(
        ("REDUCE_MAX", "REDUCE_MIN"),
        extreme,
        "Any axes: a max pool.",
        (WINDOW_SIZE,),
        quantized=False,
    ),
    Lowering(
        ("ARG_MAX", "ARG_MIN"),
        _position,
        "Any axis, to int32 or int64: max pools and a few elementwise operations. The U85 has an"
        " arg-max of its own.",
        (POSITIONS,),
        quantized=False,
    ),
)
