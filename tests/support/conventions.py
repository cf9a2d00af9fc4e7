"""Rules that Arm's compiler sets itself, and that npuc's streams keep as well.

The simulator cannot demand them, since Vela's own streams break several without known harm. But
what Vela's current rules forbid is what silicon and other simulators have seen least of.
"""

from contextlib import contextmanager
from unittest import mock

from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.simulator.maps import INT16, INT32
from npuc_ethosu.simulator.u55 import machine
from npuc_ethosu.simulator.u55.activations import activate
from npuc_ethosu.simulator.u55.decoder import decode
from npuc_ethosu.simulator.u55.npu import NPUS
from npuc_ethosu.simulator.u55.operations import UNIT, Kernel


def departures(compiled, source):
    """Each rule that a compiled module's kernel operations break, with the first that does."""
    found, zero_points = {}, _int16_zero_points(source)
    for call in (op for op in _ops(compiled) if op.kind == "CUSTOM:ethos-u"):
        accelerator, stream = parse_payload(call.input(0).data.tobytes())
        if accelerator not in NPUS:
            continue  # Vela's U85 streams keep its rules, so that simulator demands them itself
        kernels = [op for op in decode(stream, NPUS[accelerator]) if isinstance(op, Kernel)]
        for previous, op in zip([None, *kernels], kernels, strict=False):
            for rule in *_broken(op, zero_points), *_broken_after(previous, op):
                found.setdefault(rule, f"{op.name} at word {op.word}")
    return found


@contextmanager
def without_saturation():
    """Fails a simulated int32 result that overflows: that it saturates is only assumed."""

    def checked(op, values, memory):
        low, high = INT32.limits
        fits = op.ofm.element != INT32 or low <= values.min() <= values.max() <= high
        assert fits, f"the {op.name} at word {op.word} overflows 32 bits"
        return activate(op, values, memory)

    with mock.patch.object(machine, "activate", checked):
        yield


def _ops(module):
    return (op for function in module.functions for op in function.ops)


def _int16_zero_points(source):
    values = (value for op in _ops(source) for value in (*op.operands, *op.outputs))
    return {0, *(value.zero_point for value in values if str(value.dtype) == "int16")}


def _broken_after(previous, op):
    ifm2 = op.operands and op.operands.ifm2
    if not (previous and op.block_dependency and ifm2) or ifm2.size == op.ofm.size:
        return
    for read in ifm2.lattices():
        for written in previous.ofm.lattices():
            (start, end), (other_start, other_end) = read.bounds, written.bounds
            if read.region == written.region and start < other_end and other_start < end:
                yield "BLOCKDEP is 0 after the writer of a broadcast operand"


def _broken(op, int16_zero_points):
    for feature_map in (op.ofm, *op.inputs):
        low, high = feature_map.element.limits
        if not low <= feature_map.zero_point <= high:
            yield "a zero point is a value of its type"
        if feature_map.element == INT16 and feature_map.zero_point not in int16_zero_points:
            yield "int16 has a zero point only where the model gives it one"
    if op.name == "REDUCE_SUM" and (op.ifm.zero_point or op.ifm.brick_stride is not None):
        yield "the input of REDUCE_SUM is NHWC, with no zero point"
    if op.ofm.element == INT32 and op.ofm.zero_point and not op.activation.table:
        yield "an int32 OFM has no zero point"
    function, limits, clip, _ = op.activation
    if function and limits != (clip or op.ofm.element).limits:
        yield "a table or built-in function comes with no narrower clamp"
    has_window = op.window.rows.span * op.window.columns.span > 1
    changes_type = op.ifm.element != op.ofm.element
    if changes_type and (op.name == "MAX_POOL" or (op.name == "AVERAGE_POOL" and has_window)):
        yield "of the pools, only a 1x1 average changes the type"
    if op.operands:
        yield from _broken_elementwise(op, op.operands)


def _broken_elementwise(op, operands):
    if operands.ifm2:
        if operands.ifm2.element != op.ifm.element:
            yield "both operands have one type"
        if op.shram.ifm_end - op.shram.ifm2_start < op.shram.ifm2_start - 2:
            yield "IFM2 has as many banks as the IFM"
    if op.ifm.element == INT32 and op.name in ("MIN", "MAX"):
        yield "MIN and MAX take at most 16 bits"
    if op.ifm.element == INT32 and op.scale and op.scale.multiplier != 1:
        yield "int32 operands have the multiplier 1"
    is_scaled = (operands.scale_mode, operands.scale_a, operands.scale_b) != (0, UNIT, 1)
    if op.ofm.element == INT32 and is_scaled:
        yield "the operands of an int32 sum are not scaled"
