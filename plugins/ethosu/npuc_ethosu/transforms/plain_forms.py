"""Rewrites a kernel as kernels that compute the same without some unconfirmed settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set

import numpy as np

from npuc.ir import Array, DType
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.unconfirmed import is_seen_pair, kernel_settings, view_settings
from npuc_ethosu.ir.program import Kernel, Operation, Scalar, Size, Tensor, Upscale, View
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.ir.views import make_view, whole_view
from npuc_ethosu.lower.patterns.tables import domain, table_activation

_MOST_PARTS = 8  # into which a kernel is cut along an axis that repeats
_LARGEST_CONSTANT = 1 << 16  # elements, of one that is written out in full
_OTHER_BYTE = {DType.INT8: DType.UINT8, DType.UINT8: DType.INT8}
_Y, _X = 0, 1


def plain_form(kernel: Kernel, banned: Set[Setting], known: Mapping[Tensor, Array]) -> list[Kernel]:
    """`known` has the elements of tensors that are copies of constants.

    A setting stays where it has no plain form: lowering asks before it uses such a one.
    """
    steps = _rewritten(kernel, kernel_settings(kernel) & banned, known)
    if steps is None:
        return [kernel]
    return [plain for step in steps for plain in plain_form(step, banned, known)]


def _rewritten(
    kernel: Kernel, found: Set[Setting], known: Mapping[Tensor, Array]
) -> list[Kernel] | None:
    """One step towards a plain form."""
    if not found:
        return None
    for name, view in zip(("ifm", "ifm2"), kernel.reads, strict=False):
        if view_settings(view) & found:
            return _with_plain_input(kernel, name, view, found, known)
    is_unit_product = kernel.operation is Operation.MUL and kernel.ifm2 == Scalar(
        1, kernel.ifm.dtype
    )
    if is_unit_product and DType.INT32 not in (kernel.ifm.dtype, kernel.ofm.dtype):
        return [kernel._replace(operation=Operation.AVERAGE_POOL, ifm2=None, swap=False)]
    return _with_seen_types(kernel) if Setting.TYPE_PAIRS in found else None


def _with_plain_input(
    kernel: Kernel, name: str, view: View, found: Set[Setting], known: Mapping[Tensor, Array]
) -> list[Kernel]:
    data = known.get(view.tensor, view.tensor.data)
    if data is not None and np.prod(view.shape) <= _LARGEST_CONSTANT:
        return [_reading(kernel, name, _written_out(view, data))]
    axis, parts = _cut(view, repeats=Setting.ZERO_STRIDE in view_settings(view) & found)
    if _is_pointwise(kernel, axis):
        length = view.shape[axis]
        if _strides(view)[axis] or parts <= _MOST_PARTS:
            return [_part(kernel, axis, range(first, length, parts)) for first in range(parts)]
        if all(each.shape[axis] == 1 or not _strides(each)[axis] for each in kernel.reads):
            return [_part(kernel, axis, range(1)), *_doublings(kernel, axis)]
    tensor = Tensor(f"{view.tensor.name} (spread)", view.shape, view.dtype)
    spread = whole_view(tensor)._replace(zero_point=view.zero_point)
    return [_copy(view, spread, kernel), _reading(kernel, name, spread)]


def _reading(kernel: Kernel, name: str, view: View) -> Kernel:
    return kernel._replace(ifm=view) if name == "ifm" else kernel._replace(ifm2=view)


def _strides(view: View) -> tuple[int, int]:
    return view.stride_y, view.stride_x


def _written_out(view: View, data: Array) -> View:
    stored = np.ascontiguousarray(data, view.tensor.dtype.numpy).reshape(-1).view(view.dtype.numpy)
    y, x, c = np.ogrid[tuple(map(slice, view.shape))]
    elements = stored[view.offset + y * view.stride_y + x * view.stride_x + c]
    tensor = Tensor(view.tensor.name, view.shape, view.dtype, data=elements)
    return whole_view(tensor)._replace(zero_point=view.zero_point)


def _cut(view: View, *, repeats: bool) -> tuple[int, int]:
    """An axis that repeats or overlaps, and how many interleaved parts along it do not."""
    extent, strides = view.shape.depth, _strides(view)
    for axis in sorted((_X, _Y), key=strides.__getitem__):
        length, stride = view.shape[axis], strides[axis]
        if length > 1 and (0 < stride < extent or (repeats and not stride)):
            return axis, min(-(-extent // stride), length) if stride else length
        extent += (length - 1) * stride
    raise AssertionError("the view is plain")


def _is_pointwise(kernel: Kernel, axis: int) -> bool:
    """Whether each position along the axis is computed from that position alone."""
    w = kernel.window
    along = ((w.height, w.stride_y, w.pad_top), (w.width, w.stride_x, w.pad_left))[axis]
    is_same_length = kernel.ifm.shape[axis] == kernel.ofm.shape[axis]
    if kernel.operation.is_whole:
        return False
    return along == (1, 1, 0) and w.upscale is Upscale.NONE and is_same_length


def _part(kernel: Kernel, axis: int, positions: range) -> Kernel:
    ifm2 = kernel.ifm2
    if isinstance(ifm2, View) and ifm2.shape[axis] > 1:
        ifm2 = _sliced(ifm2, axis, positions)
    ifm, ofm = (_sliced(view, axis, positions) for view in (kernel.ifm, kernel.ofm))
    return kernel._replace(ifm=ifm, ifm2=ifm2, ofm=ofm)


def _sliced(view: View, axis: int, positions: range) -> View:
    shape, strides = list(view.shape), list(_strides(view))
    offset = view.offset + positions.start * strides[axis]
    shape[axis], strides[axis] = len(positions), strides[axis] * positions.step
    return make_view(view, Size(*shape), offset, *strides)


def _doublings(kernel: Kernel, axis: int) -> Iterator[Kernel]:
    """Copies the output's first position along the axis to all the others."""
    done, ofm = 1, kernel.ofm
    while more := min(done, ofm.shape[axis] - done):
        source, target = (_sliced(ofm, axis, range(at, at + more)) for at in (0, done))
        yield _copy(source, target, kernel)
        done += more


def _copy(source: View, target: View, like: Kernel) -> Kernel:
    """The quickest copy is a maximum with the least value, but that takes at most 16 bits."""
    source, target = source._replace(zero_point=0), target._replace(zero_point=0)
    if source.dtype is DType.INT32:
        return _plus_zero(source, like._replace(ofm=target, activation=full_range(target.dtype)))
    least = Scalar(source.dtype.limits[0], source.dtype)
    return Kernel(
        Operation.MAX, source, target, full_range(target.dtype), least, sources=like.sources
    )


def _plus_zero(words: View, like: Kernel) -> Kernel:
    """Takes int32 values through the output stage of `like`, unscaled."""
    zero = Tensor("zero", Size(1, 1, 1), DType.INT32, data=np.zeros(1, np.int32))
    operands = words, like.ofm, like.activation, whole_view(zero)
    return Kernel(Operation.ADD, *operands, scale=UNIT, sources=like.sources)


def _with_seen_types(kernel: Kernel) -> list[Kernel] | None:
    operation, ifm, ofm = kernel.operation, kernel.ifm, kernel.ofm
    other = _OTHER_BYTE.get(ofm.dtype)
    if other and is_seen_pair(operation, False, ifm.dtype, other):
        return [_through_table(kernel, other)]
    if kernel.weights or operation is Operation.REDUCE_SUM:
        words = whole_view(Tensor(f"{ofm.tensor.name} (wide)", ofm.shape, DType.INT32))
        wide = kernel._replace(ofm=words, activation=full_range(DType.INT32))
        return [wide, _plus_zero(words, kernel)]
    if operation.is_elementwise and ofm.dtype is DType.INT16 and not kernel.operand_scales.headroom:
        return _from_halfwords(kernel)
    return None


def _through_table(kernel: Kernel, dtype: DType) -> Kernel:
    """Computes in the other 8-bit type. A table's index is the same, and its entries are bytes."""
    ofm, activation = kernel.ofm, kernel.activation
    shift = dtype.limits[0] - ofm.dtype.limits[0]
    if activation.table is None:
        results = domain(ofm.dtype).astype(np.int64).clip(activation.low, activation.high)
        activation = table_activation(results, dtype)
    else:
        activation = activation._replace(low=activation.low + shift, high=activation.high + shift)
    moved = ofm._replace(dtype=dtype, zero_point=ofm.zero_point + shift)
    return kernel._replace(ofm=moved, activation=activation)


def _from_halfwords(kernel: Kernel) -> list[Kernel]:
    """Widens the 8-bit operands first, which also takes their zero points off."""
    steps, clamp = [], full_range(DType.INT16)
    for view in kernel.reads:
        wide = whole_view(Tensor(f"{view.tensor.name} (wide)", view.shape, DType.INT16))
        pool = Kernel(Operation.AVERAGE_POOL, view, wide, clamp, scale=UNIT, sources=kernel.sources)
        steps.append(pool)
    ifm2 = kernel.ifm2
    if isinstance(ifm2, Scalar):
        ifm2 = Scalar(ifm2.value - ifm2.zero_point, DType.INT16)
    elif ifm2:
        ifm2 = steps[-1].ofm
    return [*steps, kernel._replace(ifm=steps[0].ofm, ifm2=ifm2)]
