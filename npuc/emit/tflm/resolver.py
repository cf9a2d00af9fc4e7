"""Which methods of TFLite Micro's `MicroMutableOpResolver` a model needs."""

from __future__ import annotations

from typing import NamedTuple

from npuc import registry
from npuc.emit.spelling import distinct_words
from npuc.ir import Module
from npuc.ir.operators import CUSTOM_PREFIX

_BUILTINS = """Abs Add AddN ArgMax ArgMin AssignVariable AveragePool2D BatchMatMul BatchToSpaceNd
    BroadcastArgs BroadcastTo CallOnce Cast Ceil Concatenation Conv2D Cos CumSum DepthToSpace
    DepthwiseConv2D Dequantize Div DynamicUpdateSlice Elu EmbeddingLookup Equal Exp ExpandDims Fill
    Floor FloorDiv FloorMod FullyConnected Gather GatherNd Greater GreaterEqual HardSwish If
    L2Normalization L2Pool2D LeakyRelu Less LessEqual Log LogSoftmax LogicalAnd LogicalNot LogicalOr
    Logistic MaxPool2D Maximum Mean Minimum MirrorPad Mul Neg NotEqual Pack Pad PadV2 Prelu Quantize
    ReadVariable ReduceAll ReduceMax ReduceMin Relu Relu6 Reshape ResizeBilinear
    ResizeNearestNeighbor ReverseV2 Round Rsqrt SelectV2 Shape Sin Slice Softmax SpaceToBatchNd
    SpaceToDepth Split SplitV Sqrt Square SquaredDifference Squeeze StridedSlice Sub Sum Svdf Tanh
    Transpose TransposeConv UnidirectionalSequenceLSTM Unpack VarHandle While ZerosLike"""
_SIGNAL = """Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction
    FilterBankSquareRoot Framer Irfft OverlapAdd PCAN Rfft Stacker Window"""

_BY_BUILTIN = {method.upper(): method for method in _BUILTINS.split()}
_BY_CUSTOM_CODE = {
    "CIRCULAR_BUFFER": "CircularBuffer",
    "TFLM_DECODE": "Decode",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
    **{f"Signal{method}": method for method in _SIGNAL.split()},
}


class Resolver(NamedTuple):
    """`customs` are the user's to supply: a C name for each code."""

    methods: list[str]
    customs: dict[str, str]


def builtin_method(kind: str) -> str | None:
    return _BY_BUILTIN.get(kind.replace("_", ""))


def resolver(module: Module) -> Resolver:
    methods, customs = [], []
    owners = registry.region_owners()
    for kind in sorted({op.kind for function in module.functions for op in function.ops}):
        code = kind.removeprefix(CUSTOM_PREFIX)
        is_custom = code != kind
        method = _BY_CUSTOM_CODE.get(code) if is_custom else builtin_method(kind)
        if kind in owners and (stated := owners[kind].convention.tflm_method):
            methods.append(stated)
        elif method:
            methods.append(f"Add{method}")
        elif is_custom:
            customs.append(code)
    return Resolver(methods, dict(zip(customs, distinct_words(customs), strict=True)))
