"""How to tell the unconfirmed settings that an operation has by itself, on any generation.

The same tests serve for a kernel before it is scheduled, and for the registers of a finished
stream. Not each of their findings is unconfirmed on each accelerator: `settings_of` says which.
"""

from __future__ import annotations

from collections.abc import Iterable

from npuc.ir import DType
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.ir.program import Kernel, Operation, Rounding, Scale, View

_I8, _U8, _I16, _I32 = DType.INT8, DType.UINT8, DType.INT16, DType.INT32
# The changes of type in Vela's streams. A 1x1 average shows all of them, and other pools none.
_SEEN_ON_ALL = {(_I8, _I32), (_U8, _I32), (_I16, _I32), (_I16, _I8), (_I16, _U8)}
_SEEN_AFTER_SUMS = {*_SEEN_ON_ALL, (_I8, _I16), (_U8, _I16), (_U8, _I8)}
_SEEN_ELEMENTWISE = {*_SEEN_ON_ALL, (_I32, _I8), (_I32, _U8), (_I32, _I16)}
_SEEN = {
    Operation.REDUCE_SUM: {*_SEEN_AFTER_SUMS, (_I8, _U8), (_I32, _I8)},
    Operation.MAX: {*_SEEN_ELEMENTWISE, (_I8, _U8), (_I8, _I16)},
}

NATURAL_ROUNDING = {
    Operation.MUL: Setting.NATURAL_MUL,
    Operation.ADD: Setting.NATURAL_ADD,
    Operation.SUB: Setting.NATURAL_ADD,
    Operation.SHL: Setting.NATURAL_ADD,
}


def kernel_settings(kernel: Kernel) -> set[Setting]:
    found = {setting for view in kernel.reads for setting in view_settings(view)}
    operation, window = kernel.operation, kernel.window
    if operation in NATURAL_ROUNDING and needs_natural_rounding(kernel.rounding, kernel.scale):
        found.add(NATURAL_ROUNDING[operation])
    is_1x1 = window.height * window.width == 1
    if not is_seen_pair(operation, is_1x1, kernel.ifm.dtype, kernel.ofm.dtype):
        found.add(Setting.TYPE_PAIRS)
    if has_pool_zero_point(kernel):
        found.add(Setting.POOL_ZERO_POINT)
    return found


def has_pool_zero_point(kernel: Kernel) -> bool:
    is_sum = kernel.operation is Operation.AVERAGE_POOL and kernel.scale is not None
    return is_sum and kernel.ifm.zero_point != 0 and kernel.window.height * kernel.window.width > 1


def has_narrow_int16_sums(kernel: Kernel) -> bool:
    """A scale record that has room for a 48-bit bias has only 15 bits for the multiplier."""
    if kernel.weights is None or kernel.ifm.dtype is not _I16:
        return False
    return int(kernel.weights.multipliers.max()) >= 1 << 15


def dtype_of(precision: int, size_shift: int) -> DType:
    """From a precision register. Wider types count as int32."""
    size = precision >> size_shift & 3
    if size == 0:
        return _I8 if precision & 1 else _U8
    return _I16 if size == 1 else _I32


def needs_natural_rounding(rounding: Rounding, scale: Scale | None) -> bool:
    """Up to a shift of 31 bits, double rounding gives the same."""
    return rounding is Rounding.NATURAL and scale is not None and scale.shift > 31


def is_seen_pair(operation: Operation, is_1x1: bool, ifm: DType, ofm: DType) -> bool:
    if ifm is ofm or (operation.compares and ofm is _I8):
        return True
    if operation in (Operation.AVERAGE_POOL, Operation.MAX_POOL, Operation.MIN_POOL):
        return operation is Operation.AVERAGE_POOL and is_1x1
    of_kind = _SEEN_ELEMENTWISE if operation.is_elementwise else _SEEN_AFTER_SUMS
    return (ifm, ofm) in _SEEN.get(operation, of_kind)


def view_settings(view: View) -> set[Setting]:
    height, width, depth = view.shape
    return stride_settings([(height, view.stride_y), (width, view.stride_x)], depth)


def stride_settings(axes: Iterable[tuple[int, int]], pixel: int) -> set[Setting]:
    """Of an NHWC input, from the length and stride of each axis, and the extent of one pixel."""
    found, extent = set(), pixel
    for stride, length in sorted((abs(stride), length) for length, stride in axes if length > 1):
        if stride == 0:
            found.add(Setting.ZERO_STRIDE)
        elif stride < extent:
            found.add(Setting.OVERLAPPING_PIXELS)
        extent += (length - 1) * stride
    return found
