"""What the hardware demands of one kernel operation by itself: types, windows and scales."""

from __future__ import annotations

from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.maps import INT8, INT16, INT32, UINT8, Element
from npuc_ethosu.simulator.operations import SUB_KERNEL, Axis, Window
from npuc_ethosu.simulator.rules import (
    check_map_alignment,
    check_stream_alignment,
    check_window,
    check_windows_see_input,
)
from npuc_ethosu.simulator.scaling import Rounding, Scale
from npuc_ethosu.simulator.u85.operations import AS_COMPUTED, Input, Kernel, Start, Unit

UINT16, INT64 = Element(False, 2), Element(True, 8)
_NARROW = (UINT8, INT8, INT16)
_IFM_TYPES = {
    **dict.fromkeys(("REDUCE_SUM", "MAX_POOL", "MIN_POOL"), (*_NARROW, INT32)),
    **dict.fromkeys(("CLZ", "DIV"), (INT32,)),
    "SUM_POOL": (*_NARROW, UINT16),
}
_ARGMAX = ("ARGMAX_X", "ARGMAX_Y")
_LONGEST_ARGMAX = 1 << 15
_UNSCALED = ("SHL", "SHR", "LSR", "DIV", "AVERAGE_POOL", "MIN_POOL")
_SCALED_BY_CHANNEL = ("CONV", "DEPTHWISE", "SUM_POOL", "MAX_POOL", "PASS")
_ELEMENTWISE_ORDERS = (AS_COMPUTED, (0, 2, 1), (2, 0, 1))


def check_kernel(op: Kernel) -> None:
    _check_depths(op)
    _check_types(op)
    _check_accumulators(op)
    check_window(op.window, is_pool=op.unit is Unit.POOL)
    _check_kernel_size(op)
    for name, operand in op.inputs.items():
        _check_input_zero_point(name, operand)
    _check_input_scaling(op)
    if op.ofm.is_produced:
        _check_output_scaling(op)
        _check_activation(op)
        _check_arrangement(op)
    _check_alignment(op)


def _check_depths(op: Kernel) -> None:
    if op.name == "REDUCE_SUM" and op.size.depth != 1:
        raise CommandError(f"the OFM's depth is {op.size.depth}, not 1")
    if op.ifm and op.unit is not Unit.ELEMENTWISE and not op.sums_channels:
        depth = op.first_map.size.depth
        if depth != op.size.depth:
            raise CommandError(f"the IFM's depth is {depth} but the OFM's is {op.size.depth}")


def _check_types(op: Kernel) -> None:
    is_elementwise = op.unit is Unit.ELEMENTWISE
    usual = (*_NARROW, UINT16, INT32) if is_elementwise else _NARROW
    if op.ifm and op.ifm.element not in _IFM_TYPES.get(op.name, usual):
        raise CommandError(f"it cannot take an IFM of {op.ifm.element}")
    if op.ifm and op.ifm2 and (is_elementwise or op.name == "MATMUL"):
        if op.ifm.element.size_bytes != op.ifm2.element.size_bytes:
            raise CommandError(f"the IFM is {op.ifm.element} but IFM2 is {op.ifm2.element}")
        if op.ifm.scalar is not None and op.ifm2.scalar is not None:
            raise CommandError("both inputs are scalars")
    if op.name in _ARGMAX and op.ofm.element not in (INT32, INT64):
        raise CommandError(f"it cannot give an OFM of {op.ofm.element}")


def _check_accumulators(op: Kernel) -> None:
    uses_them = op.start is not Start.ZERO or not op.ofm.is_produced
    if uses_them and op.unit in (Unit.ELEMENTWISE, Unit.RESIZE):
        raise CommandError("it has no accumulators to start from or to keep")
    if uses_them and op.name in ("AVERAGE_POOL", *_ARGMAX):
        raise unconfirmed("it shares its accumulators with another operation")
    if op.name == "PASS" and op.start is Start.ZERO:
        raise unconfirmed("a pool without an IFM starts from zero")
    if op.name == "REDUCE_SUM" and op.accumulator_bits != 32:
        raise CommandError("it needs 32-bit accumulators")
    wanted = INT32 if op.accumulator_bits == 32 else INT64
    if op.start is Start.IFM2 and op.ifm2 and op.ifm2.element != wanted:
        raise CommandError(
            f"{op.accumulator_bits}-bit accumulators start from {wanted}, not {op.ifm2.element}"
        )


def _check_kernel_size(op: Kernel) -> None:
    rows, columns, _ = op.window
    if op.name in ("PASS", "REDUCE_SUM", "MATMUL") and op.window != Window():
        raise unconfirmed("the window is not a single element")
    if op.name == "MATMUL" and op.size.height > 1:
        raise unconfirmed("the weights are in IFM2, and the OFM has more than one row")
    if op.name == "AVERAGE_POOL":
        check_windows_see_input(op.window)
        if max(rows.span, columns.span) > SUB_KERNEL:
            raise CommandError(f"an average is limited to 8x8, not {rows.span}x{columns.span}")
    if op.name in _ARGMAX:
        along, across = (columns, rows) if op.name == "ARGMAX_X" else (rows, columns)
        if along.span > _LONGEST_ARGMAX:
            raise CommandError(f"its axis has {along.span} elements, above {_LONGEST_ARGMAX}")
        if across != Axis() or any(op.window.padding) or op.window.upscale:
            raise unconfirmed("its window is not one unpadded line")


def _check_input_zero_point(name: str, operand: Input) -> None:
    element, zero_point = operand.element, operand.zero_point
    low, high = element.limits if element.size_bytes == 1 else (0, 0)
    if not low <= zero_point <= high and (element, zero_point) != (UINT16, 1 << 15):
        raise CommandError(f"{name} is {element}, and cannot have the zero point {zero_point}")


def _check_input_scaling(op: Kernel) -> None:
    if not op.ifm or all(scaling.scale.is_one for scaling in op.input_scalings):
        return
    if op.name in ("MUL", "DIV"):
        raise CommandError("its inputs cannot be scaled")
    if op.ifm.element not in _NARROW:
        raise CommandError(f"{op.ifm.element} inputs cannot be scaled")


def _check_output_scaling(op: Kernel) -> None:
    scale, ofm = op.scaling.scale, op.ofm
    low, high = (INT8 if ofm.element.signed else UINT8).limits
    if not low <= ofm.zero_point <= high and (ofm.element, ofm.zero_point) != (UINT16, 1 << 15):
        raise CommandError(f"the OFM cannot have the zero point {ofm.zero_point}")
    if op.scales and op.name not in _SCALED_BY_CHANNEL:
        raise CommandError("it cannot be scaled by channel")
    if op.weights and not op.scales:
        raise unconfirmed("a global scale is asked for")
    if op.name in _UNSCALED and not scale.is_one:
        raise CommandError(f"its result cannot be scaled, but OFM_SCALE is {scale}")
    if op.unit is Unit.RESIZE and scale.multiplier != 1:
        raise CommandError(f"its result can only be shifted, but OFM_SCALE is {scale}")
    if op.name in _ARGMAX and op.scaling[:2] != (Scale(1, 16), Rounding.TRUNCATE):
        raise unconfirmed("its result is not shifted down by 16 bits, which leaves the index")
    if op.name == "REPLICATE":
        raise unconfirmed("it resizes by replication")


def _check_activation(op: Kernel) -> None:
    limits, table, _ = op.activation
    if table and table.result != op.ofm.element:
        raise CommandError(f"the table gives {table.result}, but the OFM is {op.ofm.element}")
    clamped = table.source if table else op.ofm.element
    if limits and not clamped.limits[0] <= limits[0] <= limits[1] <= clamped.limits[1]:
        raise unconfirmed(f"the clamp {limits[0]}..{limits[1]} is wider than {clamped}")


def _check_arrangement(op: Kernel) -> None:
    ofm = op.ofm
    if not ofm.is_rearranged:
        return
    is_transposed = ofm.order != AS_COMPUTED
    if is_transposed and ofm.mirrored is not None:
        raise CommandError("the OFM cannot be both transposed and reversed")
    if ofm.map is None:
        raise CommandError("a chained OFM cannot be transposed or reversed")
    if op.unit is Unit.RESIZE and is_transposed:
        raise CommandError("it cannot transpose its OFM")
    if op.unit is Unit.ELEMENTWISE and (not is_transposed or ofm.order not in _ELEMENTWISE_ORDERS):
        raise CommandError("it can store its OFM only as HWC, HCW or CHW, and not reversed")
    if is_transposed and ofm.element == INT64:
        raise CommandError("an int64 OFM cannot be transposed")
    if ofm.mirrored == 2 and ofm.map.brick_stride is not None:
        raise CommandError("reversing the channels needs the NHWC layout")


def _check_alignment(op: Kernel) -> None:
    for name, feature_map in {**op.maps, "the OFM": op.ofm.map}.items():
        if feature_map:
            check_map_alignment(name.removeprefix("the "), feature_map)
    for stream in op.weights.streams if op.weights else ():
        check_stream_alignment("the weights", stream)
    if op.scales:
        check_stream_alignment("the scales", op.scales)
