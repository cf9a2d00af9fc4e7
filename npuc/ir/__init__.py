"""The graph IR."""

from npuc.ir import attrs
from npuc.ir.analyses import dependencies, is_dynamic
from npuc.ir.graph import Function, Module, Op, Signature, SourceOp, SourceTensor, Value
from npuc.ir.operators import callees, has_effect
from npuc.ir.printer import format_module
from npuc.ir.rewriter import Rewriter, clone, constant
from npuc.ir.types import Array, Device, DType, Quantization, Shape, TensorType
from npuc.ir.verifier import InvalidGraphError, verify
from npuc.ir.visitor import DeviceRewriter, rewrite

__all__ = [
    "Array",
    "DType",
    "Device",
    "DeviceRewriter",
    "Function",
    "InvalidGraphError",
    "Module",
    "Op",
    "Quantization",
    "Rewriter",
    "Shape",
    "Signature",
    "SourceOp",
    "SourceTensor",
    "TensorType",
    "Value",
    "attrs",
    "callees",
    "clone",
    "constant",
    "dependencies",
    "format_module",
    "has_effect",
    "is_dynamic",
    "rewrite",
    "verify",
]
