"""Rules that Arm's compiler sets itself, and that npuc's streams keep as well.

The simulator cannot demand them, since Vela's own streams break several without known harm. But
what Vela's current rules forbid is what silicon and other simulators have seen least of.
"""

from npuc_ethosu.simulator.decoder import decode
from npuc_ethosu.simulator.maps import INT32
from npuc_ethosu.simulator.npu import NPUS
from npuc_ethosu.simulator.operations import UNIT, Kernel
from npuc_ethosu.stream.payload import parse_payload


def departures(compiled):
    """Each rule that a compiled module's kernel operations break, with the first that does."""
    found = {}
    ops = (op for function in compiled.functions for op in function.ops)
    for call in (op for op in ops if op.kind == "CUSTOM:ethos-u"):
        accelerator, stream = parse_payload(call.input(0).data.tobytes())
        for op in decode(stream, NPUS[accelerator]):
            for rule in _broken(op) if isinstance(op, Kernel) else ():
                found.setdefault(rule, f"{op.name} at word {op.word}")
    return found


def _broken(op):
    for feature_map in (op.ofm, *op.inputs):
        low, high = feature_map.element.limits
        if not low <= feature_map.zero_point <= high:
            yield "a zero point is a value of its type"
    if op.ofm.element == INT32 and op.ofm.zero_point and not op.activation.table:
        yield "an int32 OFM has no zero point"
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
    if op.ifm.element == INT32 and op.scale and op.scale.multiplier != 1:
        yield "int32 operands have the multiplier 1"
    is_scaled = (operands.scale_mode, operands.scale_a, operands.scale_b) != (0, UNIT, 1)
    if op.ofm.element == INT32 and is_scaled:
        yield "the operands of an int32 sum are not scaled"
