"""A rule for each ONNX operator, one family a module.

A rule writes the operator as ONNX defines it, on floats and in the source's layout. It raises
`NotImportableError` for a form that it lacks, and `MalformedError` for one that makes no sense.
"""

from __future__ import annotations

from importlib import import_module

from npuc.importers.onnx.nodes import NotImportableError
from npuc.importers.onnx.ops.rules import RULES, Rule

for _family in (
    "constants",
    "einsum",
    "elementwise",
    "indexing",
    "layers",
    "movement",
    "normalization",
    "pooling",
    "quantization",
    "recurrent",
    "reduction",
    "resize",
):
    import_module(f"{__name__}.{_family}")

_DOMAINS = ("", "ai.onnx", "com.microsoft")
_DYNAMIC = (
    "ConvInteger",
    "DynamicQuantizeLinear",
    "DynamicQuantizeLSTM",
    "DynamicQuantizeMatMul",
    "MatMulInteger",
    "MatMulIntegerToFloat",
)


def rule_for(domain: str, type: str) -> Rule:
    if domain not in _DOMAINS:
        raise NotImportableError(f"of the domain {domain[:80]!r}")
    if type in _DYNAMIC:
        raise NotImportableError("from dynamic quantization, where quantize_static is needed")
    if type not in RULES:
        raise NotImportableError("")
    return RULES[type]
