"""Elementwise functions of one operand, and conversions."""

from __future__ import annotations

import math

import numpy as np

from npuc.c import Code, NoKernelError
from npuc.ir import DType, Op, Value
from npuc.ir.attrs import GeluOptions, LeakyReluOptions
from npuc_reference_cpu.c.common import (
    Bindings,
    c_type,
    is_float,
    require,
    result_range,
    results,
    use,
)
from npuc_reference_cpu.checks import QUANTIZED
from npuc_reference_cpu.kernels.activations import int16_table
from npuc_reference_cpu.parameters import activations, tables
from npuc_reference_cpu.parameters.scaling import fixed, rescale

_CLAMPS = ("RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1")
_FUNCTIONS = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT LOGISTIC NEG
    ROUND RSQRT SIGN SIN SQRT SQUARE TANH"""


def _results_at_ends(op: Op) -> list[float]:
    """Of a function that never falls, these are the bounds of its results."""
    dtype = op.input(0).dtype
    ends = (-math.inf, math.inf) if dtype is DType.FLOAT32 else dtype.limits
    return list(results(op, np.array(ends, dtype.numpy)).tolist())


def _lookup(op: Op, code: Code) -> None:
    source = op.input(0)
    stored = np.arange(2 if source.dtype is DType.BOOL else 256).astype(source.dtype.numpy)
    table = results(op, stored)
    use(code, "lookup")
    code.call("npuc_lookup", table, table.itemsize, source, op.output, source.type.elements)


def _map(op: Op, code: Code) -> None:
    name, parameters = op.kind.lower(), [0.0, 0.0]
    if op.kind in _CLAMPS:
        name, parameters = "clamp", _results_at_ends(op)
    elif op.kind == "LEAKY_RELU":
        parameters[0] = op.attrs_as(LeakyReluOptions).alpha
    elif op.kind == "GELU" and op.attrs_as(GeluOptions).approximate:
        name = "gelu_by_tanh"
    use(code, "unary_float")
    count = op.output.type.elements
    code.call("npuc_map", f"npuc_map_{name}", *parameters, op.input(0), op.output, count)


def _requantize(op: Op, code: Code) -> None:
    source, result = op.input(0), op.output
    zero_points = source.zero_point, result.zero_point
    positive = negative = rescale(op)
    sign, bounds = 1, _results_at_ends(op) if op.kind in _CLAMPS else result.dtype.limits
    if op.kind == "ABS":
        sign = -1
    elif op.kind == "LEAKY_RELU":
        sign = -1 if op.attrs_as(LeakyReluOptions).alpha < 0 else 1
        negative = activations.leaky_scale(op)
    elif op.kind == "RELU6":
        # TFLite Micro clamps it in the input's scale, and does not rescale.
        zero_points, positive, negative = (0, 0), fixed(1), fixed(1)
    use(code, "requantize")
    record = code.record(
        "npuc_requantize_params",
        count=source.type.elements,
        input_type=c_type(source),
        output_type=c_type(result),
        zero_point=zero_points[0],
        sign=sign,
        positive=positive,
        negative=negative,
        range=(zero_points[1], *bounds),
    )
    code.call("npuc_requantize", record, source, result)


def _sigmoid_16(op: Op, code: Code) -> None:
    table = tables.sigmoid_table().astype(np.uint16)
    use(code, "sigmoid_16")
    record = code.record("npuc_sigmoid", table=table, **activations.sigmoid_step(op)._asdict())
    count = op.output.type.elements
    code.call("npuc_sigmoid_16", record, op.kind == "TANH", op.input(0), op.output, count)


def _rsqrt_16(op: Op, code: Code) -> None:
    source, (multiplier, shift) = op.input(0), activations.rsqrt_scale(op)
    require(shift - 20 >= -31, "scales this large")
    use(code, "rsqrt")
    record = code.record(
        "npuc_rsqrt_16_params",
        count=source.type.elements,
        zero_point=source.zero_point,
        scale=(multiplier, shift - 20),
        range=result_range(op),
    )
    code.call("npuc_rsqrt_16", record, source, op.output)


def _interpolate(op: Op, code: Code) -> None:
    use(code, "interpolate")
    table = int16_table(op).astype(np.int16)
    code.call("npuc_lookup_16", table, op.input(0), op.output, op.output.type.elements)


def _sqrt_16(op: Op, code: Code) -> None:
    tensors = [(value, value.scale, value.zero_point) for value in (op.input(0), op.output)]
    use(code, "unary_integer")
    code.call("npuc_sqrt_16", *tensors[0], *tensors[1], op.output.type.elements)


def _change_sign(op: Op, code: Code) -> None:
    source, count = op.input(0), op.output.type.elements
    use(code, "unary_integer")
    code.call("npuc_change_sign", f"NPUC_{op.kind}", c_type(source), source, op.output, count)


_ON_INT16 = {
    **dict.fromkeys(("ABS", "LEAKY_RELU", *_CLAMPS), _requantize),
    **dict.fromkeys(("LOGISTIC", "TANH"), _sigmoid_16),
    **dict.fromkeys(("EXP", "GELU", "LOG"), _interpolate),
    "RSQRT": _rsqrt_16,
    "SQRT": _sqrt_16,
}


def function(op: Op, code: Code) -> None:
    source = op.input(0)
    if source.dtype.size_bytes == 1:
        _lookup(op, code)
    elif is_float(source):
        _map(op, code)
    elif source.dtype is DType.INT16 and source.scale and op.kind in _ON_INT16:
        _ON_INT16[op.kind](op, code)
    elif op.kind in ("ABS", "NEG", "SIGN"):
        _change_sign(op, code)
    else:
        raise NoKernelError(f"tensors of type {source.dtype}")


def _convert(op: Op, code: Code, stored: Value) -> None:
    """Between floats and `stored`, which is the operator's input or its output."""
    quantization = stored.type.quantization
    assert quantization is not None
    use(code, "convert")
    record = code.record(
        "npuc_quantization",
        count=stored.type.elements,
        inner=math.prod(stored.shape[quantization.axis + 1 :]),
        channels=len(quantization.scales),
        type=c_type(stored),
        scales=np.array(quantization.scales, np.float32),
        zero_points=np.array(quantization.zero_points, np.int32),
        low=stored.dtype.limits[0],
        high=stored.dtype.limits[1],
    )
    is_short = stored is op.output and stored.dtype in QUANTIZED and not quantization.per_channel
    function = "npuc_quantize_short" if is_short else f"npuc_{op.kind.lower()}"
    code.call(function, record, op.input(0), op.output)


def quantize(op: Op, code: Code) -> None:
    quantization = op.output.type.quantization
    if is_float(op.input(0)):
        _convert(op, code, op.output)
        return
    require(quantization and not quantization.per_channel, "rescaling to a scale for each channel")
    is_bytewise = op.input(0).dtype.size_bytes == op.output.dtype.size_bytes == 1
    (_lookup if is_bytewise else _requantize)(op, code)


def cast(op: Op, code: Code) -> None:
    source, result = op.input(0), op.output
    count, types = source.type.elements, (source.dtype, result.dtype)
    if types == (DType.COMPLEX64, DType.FLOAT32):
        use(code, "spectra")
        code.call("npuc_complex_part", "NPUC_REAL", source, result, count)
        return
    if set(types) == {DType.FLOAT16, DType.FLOAT32}:
        use(code, "half")
        code.call("npuc_to_half" if is_float(source) else "npuc_from_half", source, result, count)
        return
    use(code, "convert")
    operands = source, c_type(source), result, c_type(result)
    code.call("npuc_cast", *operands, result.dtype is DType.BOOL, count)


def dequantize(op: Op, code: Code) -> None:
    if op.input(0).dtype is DType.FLOAT16:
        cast(op, code)
    else:
        _convert(op, code, op.input(0))


BINDINGS: Bindings = {
    **dict.fromkeys((*_CLAMPS, *_FUNCTIONS.split()), function),
    "CAST": cast,
    "DEQUANTIZE": dequantize,
    "QUANTIZE": quantize,
}
