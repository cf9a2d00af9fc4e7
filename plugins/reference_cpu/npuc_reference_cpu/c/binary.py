"""Elementwise operators on two or three operands, with broadcasting."""

from __future__ import annotations

from npuc.c import Argument, Code
from npuc.ir import DType, Op
from npuc_reference_cpu.c.common import (
    Bindings,
    broadcast_walk,
    c_type,
    is_float,
    result_range,
    use,
)
from npuc_reference_cpu.checks import QUANTIZED
from npuc_reference_cpu.parameters import scaling
from npuc_reference_cpu.parameters.scaling import Alignment, Scale

_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
_RESCALING = ("ADD", "SUB", "MUL", "DIV", "PRELU", "SQUARED_DIFFERENCE")
_ON_STORED_VALUES = ("FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "LOGICAL_AND", "LOGICAL_OR")
_BITWISE = ("BITWISE_XOR", "RIGHT_SHIFT")
_UNUSED = Scale(0, 0)
# Quicker kernels that take the same records.
_FOR_INT8 = {
    ("quantized", "ADD"): "npuc_add_int8",
    ("quantized", "MUL"): "npuc_mul_int8",
    ("integer", "MAXIMUM"): "npuc_extreme_int8",
    ("integer", "MINIMUM"): "npuc_extreme_int8",
}


def binary(op: Op, code: Code) -> None:
    a, b = op.operands
    fields: dict[str, Argument]
    if a.dtype in QUANTIZED and a.scale and op.kind not in _ON_STORED_VALUES + _BITWISE:
        family, fields = "quantized", _quantized(op)
    else:
        low, high = (0, 1) if op.output.dtype is DType.BOOL else scaling.unquantized_range(op)
        family, fields = "float", {"low": low, "high": high}
        if not is_float(a):
            family, fields["type"] = "integer", c_type(a)
            fields["last_bit"] = 8 * a.dtype.size_bytes - 1
    use(code, f"binary_{family}")
    record = code.record(
        f"npuc_binary_{family}_params",
        walk=broadcast_walk(a.shape, b.shape),
        operation=f"NPUC_{op.kind}",
        **fields,
    )
    can_fail = family != "float" and op.kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD", "POW")
    function = f"npuc_binary_{family}"
    if a.dtype is DType.INT8:
        function = _FOR_INT8.get((family, op.kind), function)
    code.call(function, record, a, b, op.output, failure="DATA" if can_fail else None)


def _quantized(op: Op) -> dict[str, Argument]:
    a, b = op.operands
    alignment = _alignment(op)
    return {
        "a": (c_type(a), a.zero_point, alignment.left),
        "b": (c_type(b), b.zero_point, alignment.right),
        "headroom": alignment.headroom,
        "scale": alignment.result,
        "range": (0, 0, 1) if op.kind in _COMPARISONS else result_range(op),
    }


def _alignment(op: Op) -> Alignment:
    if op.kind in ("ADD", "SUB"):
        return scaling.sum_alignment(op)
    if op.kind == "SQUARED_DIFFERENCE":
        return scaling.squared_difference_alignment(op)
    if op.kind == "DIV":
        return Alignment(0, _UNUSED, _UNUSED, scaling.div_scale(op))
    if op.kind in _COMPARISONS:
        return scaling.comparison_alignment(op)
    return Alignment(0, scaling.rescale(op), _UNUSED, scaling.mul_scale(op))


def power_or_angle(op: Op, code: Code) -> None:
    a, b = op.operands
    if not is_float(a):
        binary(op, code)
        return
    use(code, "power")
    record = code.record("npuc_pairs", walk=broadcast_walk(a.shape, b.shape))
    code.call(
        "npuc_map_pairs",
        "npuc_raise" if op.kind == "POW" else "npuc_atan2",
        record,
        a,
        b,
        op.output,
    )


def select(op: Op, code: Code) -> None:
    condition, a, b = op.operands
    shape, chooser = op.output.shape, condition.shape
    if op.kind == "SELECT" and len(chooser) == 1 and a.shape == b.shape:
        # The older operator lets a vector choose whole rows.
        chooser += (1,) * (len(shape) - 1)
    use(code, "select")
    record = code.record(
        "npuc_select_params",
        condition=broadcast_walk(chooser, (), shape),
        operands=broadcast_walk(a.shape, b.shape, shape),
        element_bytes=a.dtype.size_bytes,
    )
    code.call("npuc_select", record, condition, a, b, op.output)


BINDINGS: Bindings = {
    **dict.fromkeys((*_COMPARISONS, *_RESCALING, *_ON_STORED_VALUES, *_BITWISE), binary),
    "ATAN2": power_or_angle,
    "POW": power_or_angle,
    "SELECT": select,
    "SELECT_V2": select,
}
