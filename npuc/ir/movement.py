"""Shape rules, as in `npuc.ir.shapes`, for the operators that only move elements about."""

from __future__ import annotations

import math

from npuc.ir import attrs
from npuc.ir.graph import Op
from npuc.ir.shapes import Shapes, axis_of, broadcast_shapes, integers, ranked, require, sized
from npuc.ir.types import Shape
from npuc.ir.windows import strided_positions


def _with(shape: Shape, axis: int, *sizes: int) -> Shape:
    """`shape` with `sizes` in the place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def reshape(op: Op) -> Shapes:
    """As in TFLite Micro, the output's own shape stands unless it is open or cannot be right."""
    elements, declared, target = op.input(0).type.elements, op.output.type, op.optional(1)
    if declared.elements == elements and not declared.open_axes:
        return [declared.shape]
    new_shape = op.attrs_as(attrs.ReshapeOptions).new_shape
    sizes = integers(target) if target and len(target.shape) == 1 else list(new_shape)
    if sizes is None and len(declared.open_axes) > 1:
        return None
    if not sizes:
        sizes = [-1 if axis in declared.open_axes else n for axis, n in enumerate(declared.shape)]
    known = math.prod(size for size in sizes if size != -1)
    shape = tuple(elements // max(known, 1) if size == -1 else size for size in sizes)
    fits = sizes.count(-1) < 2 and math.prod(shape) == elements
    require(fits, f"cannot give the shape {sizes} to an input of {list(op.input(0).shape)}")
    return [shape]


def squeeze(op: Op) -> Shapes:
    shape = op.input(0).shape
    axes = {axis_of(axis, len(shape)) for axis in op.attrs_as(attrs.SqueezeOptions).squeeze_dims}
    require(all(shape[axis] == 1 for axis in axes), f"cannot drop {sorted(axes)} of {list(shape)}")
    return [tuple(n for axis, n in enumerate(shape) if n != 1 or (axes and axis not in axes))]


def expand_dims(op: Op) -> Shapes:
    shape, axes = op.input(0).shape, integers(op.input(1), 1)
    if axes is None:
        return None
    axis = axis_of(axes[0], len(shape) + 1)
    return [(*shape[:axis], 1, *shape[axis:])]


def transpose(op: Op) -> Shapes:
    shape = op.input(0).shape
    order = integers(op.input(1), len(shape))
    if order is None:
        return None
    axes = [axis_of(axis, len(shape)) for axis in order]
    require(len(set(axes)) == len(shape), f"has the permutation {order}")
    return [tuple(shape[axis] for axis in axes)]


def concatenation(op: Op) -> Shapes:
    first = op.input(0).shape
    axis = axis_of(op.attrs_as(attrs.ConcatenationOptions).axis, len(first))
    for value in op.operands:
        fits = len(value.shape) == len(first) and _with(value.shape, axis) == _with(first, axis)
        require(fits, f"cannot join {list(first)} and {list(value.shape)} along axis {axis}")
    return [_with(first, axis, sum(value.shape[axis] for value in op.operands))]


def pack(op: Op) -> Shapes:
    options = op.attrs_as(attrs.PackOptions)
    shape, count = op.input(0).shape, len(op.inputs)
    require(all(value.shape == shape for value in op.operands), "needs inputs of one shape")
    require(options.values_count == count, f"has {count} inputs, not {options.values_count}")
    axis = axis_of(options.axis, len(shape) + 1)
    return [(*shape[:axis], count, *shape[axis:])]


def _parts(op: Op, count: int) -> int:
    require(0 < count == len(op.outputs), f"has {len(op.outputs)} outputs for {count} parts")
    return count


def unpack(op: Op) -> Shapes:
    options = op.attrs_as(attrs.UnpackOptions)
    shape = op.input(0).shape
    axis = axis_of(options.axis, len(shape))
    require(shape[axis] == options.num, f"cannot take {options.num} parts from {list(shape)}")
    return [_with(shape, axis)] * _parts(op, options.num)


def split(op: Op) -> Shapes:
    axes, shape = integers(op.input(0), 1), op.input(1).shape
    count = _parts(op, op.attrs_as(attrs.SplitOptions).num_splits)
    if axes is None:
        return None
    axis = axis_of(axes[0], len(shape))
    require(shape[axis] % count == 0, f"cannot split {shape[axis]} into {count} equal parts")
    return [_with(shape, axis, shape[axis] // count)] * count


def split_by_sizes(op: Op) -> Shapes:
    shape, axes = op.input(0).shape, integers(op.input(2), 1)
    sizes = integers(op.input(1), _parts(op, op.attrs_as(attrs.SplitOptions).num_splits))
    if sizes is None or axes is None:
        return None
    axis = axis_of(axes[0], len(shape))
    rest = shape[axis] - sum(size for size in sizes if size != -1)
    fits = sizes.count(-1) == 1 or (rest == 0 and -1 not in sizes)
    require(fits, f"cannot split {shape[axis]} into {sizes}")
    return [_with(shape, axis, rest if size == -1 else size) for size in sizes]


def box(op: Op) -> Shapes:
    shape = op.input(0).shape
    starts, sizes = (integers(op.input(index), len(shape)) for index in (1, 2))
    if sizes is None or (starts is None and -1 in sizes):
        return None
    result = []
    for start, size, extent in zip(starts or [0] * len(shape), sizes, shape, strict=True):
        result.append(extent - start if size == -1 else size)
        fits = 0 <= start <= start + result[-1] <= extent
        require(fits, f"cannot take {sizes} at {starts} from {list(shape)}")
    return [tuple(result)]


def strided_slice(op: Op) -> Shapes:
    options = op.attrs_as(attrs.StridedSliceOptions)
    shape, count = op.input(0).shape, op.input(1).type.elements
    starts, stops, steps = (integers(op.input(index), count) for index in (1, 2, 3))
    ellipses = [at for at in range(count) if options.ellipsis_mask >> at & 1]
    added = [at for at in range(count) if options.new_axis_mask >> at & 1 and at not in ellipses]
    unnamed = len(shape) - (count - len(ellipses) - len(added))
    require(unnamed >= 0 and len(ellipses) < 2, f"has {count} bounds for {list(shape)}")
    if starts is None or stops is None or steps is None:
        return None
    named = [at for at in range(count) if at not in ellipses + added]
    require(all(steps[at] for at in named), "has a stride of 0")
    remaining = list(zip(shape, strided_positions(op, starts, stops, steps), strict=True))
    result = []
    for at, start in enumerate(starts):
        if at in ellipses:
            result += [remaining.pop(0)[0] for _ in range(unnamed)]
        elif at in added:
            result.append(1)
        else:
            extent, positions = remaining.pop(0)
            if options.shrink_axis_mask >> at & 1:
                index = 0 if options.begin_mask >> at & 1 else start
                require(-extent <= index < extent, f"has the index {start} in {extent}")
            else:
                result.append(len(positions))
    return [(*result, *(extent for extent, _ in remaining))]


def update_slice(op: Op) -> Shapes:
    shape = op.input(0).shape
    update = ranked(op.input(1), len(shape))
    sized(op.input(2), len(shape))
    fits = all(part <= whole for part, whole in zip(update, shape, strict=True))
    require(fits, f"cannot put {list(update)} in {list(shape)}")
    return [shape]


def _margins(op: Op, index: int, axes: int) -> list[tuple[int, int]] | None:
    """Amounts before and after each of some axes."""
    amounts = integers(op.input(index), 2 * axes)
    if amounts is None:
        return None
    require(min(amounts, default=0) >= 0, f"has the margins {amounts}")
    return list(zip(amounts[::2], amounts[1::2], strict=True))


def pad(op: Op) -> Shapes:
    shape = op.input(0).shape
    sized(op.optional(2), 1)
    margins = _margins(op, 1, len(shape))
    if margins is None:
        return None
    axes = list(zip(shape, margins, strict=True))
    if op.kind == "MIRROR_PAD":
        edge = op.attrs_as(attrs.MirrorPadOptions).mode == "REFLECT"
        fits = all(max(margin) <= max(size - edge, 0) for size, margin in axes)
        require(fits, f"cannot mirror {margins} from {list(shape)}")
    return [tuple(size + sum(margin) for size, margin in axes)]


def depth_blocks(op: Op) -> Shapes:
    batch, height, width, depth = shape = ranked(op.input(0), 4)
    block = op.attrs_as(attrs.BlockOptions).block_size
    fault = f"has blocks of {block} for {list(shape)}"
    if op.kind == "SPACE_TO_DEPTH":
        require(block > 0 and height % block == width % block == 0, fault)
        return [(batch, height // block, width // block, depth * block**2)]
    require(block > 0 and depth % block**2 == 0, fault)
    return [(batch, height * block, width * block, depth // block**2)]


def batch_blocks(op: Op) -> Shapes:
    batch, *image, depth = shape = ranked(op.input(0), 3, 4)
    blocks, margins = integers(op.input(1), len(image)), _margins(op, 2, len(image))
    if blocks is None or margins is None:
        return None
    fault = f"has blocks of {blocks} for {list(shape)}"
    require(min(blocks) > 0, fault)
    axes = list(zip(image, blocks, map(sum, margins), strict=True))
    if op.kind == "SPACE_TO_BATCH_ND":
        require(all((size + margin) % block == 0 for size, block, margin in axes), fault)
        sizes = [(size + margin) // block for size, block, margin in axes]
        return [(batch * math.prod(blocks), *sizes, depth)]
    require(batch % math.prod(blocks) == 0, fault)
    sizes = [size * block - margin for size, block, margin in axes]
    return [(batch // math.prod(blocks), *sizes, depth)]


def _in_range(op: Op, index: int, extents: Shape) -> None:
    """Check constant indices, each against the next of `extents` in a cycle."""
    indices = op.input(index).data
    if indices is not None and indices.size:
        rows = indices.reshape(-1, len(extents))
        require(((rows >= 0) & (rows < extents)).all(), f"has an index outside {list(extents)}")


def gather(op: Op) -> Shapes:
    options = op.attrs_as(attrs.GatherOptions)
    shape, indices = op.input(0).shape, op.input(1).shape
    axis, shared = axis_of(options.axis, len(shape)), options.batch_dims
    shared += len(indices) if shared < 0 else 0
    fits = 0 <= shared <= axis and shape[:shared] == indices[:shared]
    require(fits, f"has {options.batch_dims} batch dimensions")
    _in_range(op, 1, (shape[axis],))
    return [_with(shape, axis, *indices[shared:])]


def gather_nd(op: Op) -> Shapes:
    shape, indices = op.input(0).shape, op.input(1).shape
    fits = indices and 0 < indices[-1] <= len(shape)
    require(fits, f"has indices of shape {list(indices)} into {list(shape)}")
    _in_range(op, 1, shape[: indices[-1]])
    return [indices[:-1] + shape[indices[-1] :]]


def embedding_lookup(op: Op) -> Shapes:
    table = op.input(1).shape
    require(len(table) > 1, f"has a table of shape {list(table)}")
    _in_range(op, 0, table[:1])
    return [ranked(op.input(0), 1) + table[1:]]


def tile(op: Op) -> Shapes:
    shape = op.input(0).shape
    times = integers(op.input(1), len(shape))
    return None if times is None else [tuple(a * b for a, b in zip(shape, times, strict=True))]


def broadcast_to(op: Op) -> Shapes:
    shape, target = op.input(0).shape, integers(op.input(1))
    if target is None:
        return None
    fits = broadcast_shapes(shape, target) == tuple(target)
    require(fits, f"cannot broadcast {list(shape)} to {target}")
    return [tuple(target)]
