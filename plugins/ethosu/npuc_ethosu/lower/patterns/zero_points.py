"""Zero points of int16 tensors, for an NPU that has room only for those of 8-bit ones.

TFLite's converter makes int16 symmetric, except after a SOFTMAX from int8. Such a zero point is
added by an operation of its own, and subtracted as a scalar or through a bias.
"""

from __future__ import annotations

from dataclasses import replace

from npuc.ir import DType
from npuc_ethosu.ir.program import Kernel, OperandScales, Operation, Scalar, Tensor, Window
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.ir.views import whole_view
from npuc_ethosu.lower.rules import Rule

INT16_INPUT = Rule(
    "int16-input-zero-point",
    "the zero point of an int16 input",
    "0 on an Ethos-U85, except for requantizing and for matrix products with constants",
    "quantize int16 activations symmetrically",
)


def with_byte_zero_points(kernel: Kernel) -> list[Kernel]:
    """Kernels that compute the same, with no zero point that an 8-bit type could not have."""
    kernel = _with_plain_inputs(kernel)
    ofm, (least, most) = kernel.ofm, DType.INT8.limits
    if ofm.dtype is not DType.INT16 or least <= ofm.zero_point <= most:
        return [kernel]
    words = whole_view(Tensor(f"{ofm.tensor.name} (centered)", ofm.shape, DType.INT32))
    zero_point = Scalar(ofm.zero_point, DType.INT32)
    addition = Kernel(
        Operation.ADD, words, ofm._replace(zero_point=0), kernel.activation, zero_point, scale=UNIT
    )
    wide = kernel._replace(ofm=words, activation=full_range(DType.INT32))
    return [wide, addition._replace(sources=kernel.sources)]


def _with_plain_inputs(kernel: Kernel) -> Kernel:
    ifm, ifm2 = kernel.ifm, kernel.ifm2
    if ifm.dtype is not DType.INT16:
        return kernel
    if isinstance(ifm2, Scalar) and abs(ifm2.value - ifm2.zero_point) < 2**15:
        ifm2 = Scalar(ifm2.value - ifm2.zero_point, ifm2.dtype)
        kernel = kernel._replace(ifm2=ifm2)
    INT16_INPUT.require(ifm2 is None or not ifm2.zero_point, ifm2 and ifm2.zero_point)
    if not ifm.zero_point:
        return kernel
    raw, is_pointwise = ifm._replace(zero_point=0), kernel.window == Window()
    if kernel.weights and is_pointwise:
        offsets = ifm.zero_point * kernel.weights.values.sum(axis=(1, 2, 3), dtype="int64")
        weights = replace(kernel.weights, biases=kernel.weights.biases - offsets)
        is_narrow = weights.multipliers.max() >= 2**15  # and then so must the biases be
        INT16_INPUT.require(not is_narrow or abs(weights.biases).max() < 2**31, ifm.zero_point)
        return kernel._replace(ifm=raw, weights=weights)
    widens = kernel.operation is Operation.ADD and ifm2 == Scalar(0, DType.INT16)
    is_mapping = is_pointwise and kernel.operation is Operation.AVERAGE_POOL
    is_unscaled = kernel.operand_scales == OperandScales()
    INT16_INPUT.require(is_mapping or (widens and is_unscaled), ifm.zero_point)
    subtraction = kernel._replace(
        operation=Operation.SUB, ifm=raw, ifm2=Scalar(ifm.zero_point, DType.INT16), swap=False
    )
    return subtraction._replace(scale=kernel.scale or UNIT)
