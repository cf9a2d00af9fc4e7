"""What the hardware demands of one operation by itself: types, windows, scales and alignment."""

from __future__ import annotations

from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.maps import INT16, INT32, INTERNAL
from npuc_ethosu.simulator.operations import SUB_KERNEL, Transfer
from npuc_ethosu.simulator.rules import (
    check_map_alignment,
    check_stream_alignment,
    check_window,
    check_windows_see_input,
)
from npuc_ethosu.simulator.scaling import UNIT, Rounding
from npuc_ethosu.simulator.u55.npu import Npu
from npuc_ethosu.simulator.u55.operations import (
    Function,
    Kernel,
    Operands,
)

_MAX_POOL_HEIGHT, _MAX_POOL_AREA = 256, 65536
_POOLS = ("MAX_POOL", "AVERAGE_POOL", "REDUCE_SUM")
_INT32_ONLY = ("CLZ", "SHR", "SHL")
_NEED_A_SCALE = ("REDUCE_SUM", "MUL", "ADD", "SUB", "LRELU", "ABS")


def check_kernel(op: Kernel) -> None:
    _check_depths(op)
    _check_types(op)
    _check_window(op)
    _check_scaling(op)
    _check_activation(op)
    for name, feature_map in zip(("OFM", "IFM", "IFM2"), (op.ofm, *op.inputs), strict=False):
        check_map_alignment(name, feature_map)
    for name, streams in (("weights", op.weights), ("scales", op.scales)):
        for stream in streams:
            check_stream_alignment(f"the {name}", stream)


def check_transfer(op: Transfer, npu: Npu) -> None:
    to_shram = op.destination.region == INTERNAL
    if to_shram or not npu.is_u65:
        check_stream_alignment("the destination", op.destination)
    if not npu.is_u65:
        check_stream_alignment("the source", op.source)
    if to_shram and op.destination.bounds[0] < npu.table_address:
        raise CommandError("it writes to SHRAM below the tables, where the NPU keeps its buffers")


def _check_depths(op: Kernel) -> None:
    ifm, ofm = op.ifm.size.depth, op.ofm.size.depth
    if op.name == "REDUCE_SUM" and ofm != 1:
        raise CommandError(f"the OFM's depth is {ofm}, not 1")
    if not op.sums_channels and ifm != ofm:
        raise CommandError(f"the IFM's depth is {ifm} but the OFM's is {ofm}")


def _check_types(op: Kernel) -> None:
    element = op.ifm.element
    if element == INT32 and not op.operands:
        if op.name != "REDUCE_SUM":
            raise CommandError("it cannot take an int32 IFM")
        if op.ifm.brick_stride is not None or op.shram.accumulator_bits != 32:
            raise CommandError("an int32 IFM needs the NHWC layout and 32-bit accumulators")
    if op.name in _INT32_ONLY and element != INT32:
        raise CommandError(f"it takes int32, not {element}")
    if element == INT32 and any(ifm.zero_point for ifm in op.inputs):
        raise CommandError("an int32 input cannot have a zero point")


def _check_window(op: Kernel) -> None:
    if op.operands and op.window.upscale:
        raise unconfirmed("IFM_UPSCALE is set")
    check_window(op.window, is_pool=op.name in _POOLS)
    if op.name in _POOLS:
        check_windows_see_input(op.window)
        _check_pool_size(op)


def _check_pool_size(op: Kernel) -> None:
    height, width = op.window.rows.span, op.window.columns.span
    if op.name == "REDUCE_SUM" and (height, width) != (1, 1):
        raise unconfirmed("the kernel is not 1x1")
    if op.is_padded_average and max(height, width) > SUB_KERNEL:
        raise CommandError(f"a padded average is limited to 8x8, not {height}x{width}")
    if height > _MAX_POOL_HEIGHT or height * width > _MAX_POOL_AREA:
        raise CommandError(
            f"the kernel is {height}x{width}, and a pool is limited to "
            f"a height of {_MAX_POOL_HEIGHT} and an area of {_MAX_POOL_AREA}"
        )


def _check_scaling(op: Kernel) -> None:
    if op.rounding is Rounding.TRUNCATE:
        raise unconfirmed("the OFM's rounding is TRUNCATE")
    if op.weights and op.scale:
        raise unconfirmed("a global scale is asked for")
    if op.is_padded_average:
        if op.scale and not op.scale.is_one:
            raise CommandError(f"a padded average cannot be scaled, but OFM_SCALE is {op.scale}")
    elif op.scale is None and op.name in (*_NEED_A_SCALE, "AVERAGE_POOL"):
        raise unconfirmed("the global scale is off")
    if op.operands:
        _check_operand_scaling(op, op.operands)


def _check_operand_scaling(op: Kernel, operands: Operands) -> None:
    if operands.rounding is Rounding.TRUNCATE:
        raise unconfirmed("the operands' rounding is TRUNCATE")
    if op.ifm.element == INT32:
        if operands.scale_mode or (operands.scale_a, operands.scale_b) != (UNIT, 1):
            raise CommandError("int32 operands cannot be scaled")
    elif op.activation.limits is None and op.scale and op.scale.multiplier != 1:
        raise unconfirmed("an int32 OFM is scaled by more than a shift")


def _check_activation(op: Kernel) -> None:
    activation, element = op.activation, op.ofm.element
    if activation.function in (Function.TANH, Function.SIGMOID) and element != INT16:
        raise unconfirmed(f"{activation.function.name} has an {element} OFM")
    if activation.limits and not activation.table:
        low, high = activation.limits
        if low < element.limits[0] or high > element.limits[1]:
            raise unconfirmed(f"the clip range is wider than the {element} OFM")
