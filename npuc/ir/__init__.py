"""The graph IR."""

from npuc.ir.graph import Function, Module, Op, Signature, SourceOp, SourceTensor, Value
from npuc.ir.types import Array, Device, DType, Quantization, Shape, TensorType

__all__ = [
    "Array",
    "DType",
    "Device",
    "Function",
    "Module",
    "Op",
    "Quantization",
    "Shape",
    "Signature",
    "SourceOp",
    "SourceTensor",
    "TensorType",
    "Value",
]
