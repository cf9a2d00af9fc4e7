"""Operators that normalize the last axis."""

from __future__ import annotations

import numpy as np

from npuc.c import Argument, Code
from npuc.ir import DType, Op
from npuc.ir.attrs import LocalResponseNormalizationOptions, SoftmaxOptions
from npuc.ir.fixedpoint import exp_of_negative
from npuc_reference_cpu import fixed
from npuc_reference_cpu.c.common import Bindings, c_type, is_float, use
from npuc_reference_cpu.parameters import softmax as parameters
from npuc_reference_cpu.parameters import tables


def _extent(op: Op) -> dict[str, int]:
    depth = op.output.shape[-1]
    return {"rows": op.output.type.elements // depth, "depth": depth}


def _on_floats(op: Op, code: Code, name: str, *extra: float) -> None:
    use(code, "normalize_float")
    code.call(f"npuc_{name}_float", op.input(0), op.output, *_extent(op).values(), *extra)


def _powers(op: Op) -> dict[str, Argument]:
    """The fields of an `npuc_softmax_8_params`, in their order."""
    exponent = parameters.exponent(op)
    distances = np.arange(min(-exponent.least, 255) + 1)
    powers = exp_of_negative(fixed.multiply(-distances, *exponent.scale), 5)
    low, high = op.output.dtype.limits
    return {
        **_extent(op),
        "input_type": c_type(op.input(0)),
        "output_type": c_type(op.output),
        "powers": np.append(powers, 0).astype(np.int32),
        "farthest": len(powers),
        "bits": 8 * op.output.dtype.size_bytes,
        "range": (low, low, high),
    }


def _softmax_8(op: Op, code: Code) -> None:
    use(code, "softmax_8")
    record = code.record("npuc_softmax_8_params", **_powers(op))
    code.call("npuc_softmax_8", record, op.input(0), op.output)


def _softmax_16(op: Op, code: Code) -> None:
    powers, inverses = (table.astype(np.int16) for table in tables.softmax_tables())
    use(code, "softmax_16")
    record = code.record(
        "npuc_softmax_16_params",
        **_extent(op),
        scale=parameters.int16_exponent(op),
        powers=powers,
        inverses=inverses,
    )
    code.call("npuc_softmax_16", record, op.input(0), op.output)


def softmax(op: Op, code: Code) -> None:
    if is_float(op.output):
        _on_floats(op, code, "softmax", op.attrs_as(SoftmaxOptions).beta)
    else:
        (_softmax_16 if op.input(0).dtype is DType.INT16 else _softmax_8)(op, code)


def log_softmax(op: Op, code: Code) -> None:
    if is_float(op.output):
        _on_floats(op, code, "log_softmax")
        return
    scale = parameters.exponent(op).scale
    use(code, "log_softmax_8")
    record = code.record(
        "npuc_log_softmax_8_params",
        softmax=list(_powers(op).values()),
        to_exponent=scale,
        to_distance=parameters.inverse_exponent(scale),
    )
    code.call("npuc_log_softmax_8", record, op.input(0), op.output)


def l2_normalization(op: Op, code: Code) -> None:
    source = op.input(0)
    if is_float(source):
        _on_floats(op, code, "l2_normalize")
        return
    low, high = source.dtype.limits
    use(code, "l2_normalize")
    record = code.record(
        "npuc_l2_normalize_params",
        **_extent(op),
        type=c_type(source),
        zero_point=source.zero_point,
        range=(low + 128, low, high),
    )
    code.call("npuc_l2_normalize", record, source, op.output)


def local_response(op: Op, code: Code) -> None:
    options = op.attrs_as(LocalResponseNormalizationOptions)
    sizes = op.output.shape[-1], op.output.type.elements
    use(code, "power")
    code.call("npuc_local_response", *options, *sizes, op.input(0), op.output)


BINDINGS: Bindings = {
    "LOCAL_RESPONSE_NORMALIZATION": local_response,
    "L2_NORMALIZATION": l2_normalization,
    "LOG_SOFTMAX": log_softmax,
    "SOFTMAX": softmax,
}
