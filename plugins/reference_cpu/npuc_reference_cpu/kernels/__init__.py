"""Numpy kernels, one family a module. A family is imported when it is first needed.

A kernel takes the operator and then its input arrays, and returns one array or a list of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from npuc.backend import Invocation
from npuc.errors import InputError, JobError
from npuc.ir import Array, tosa
from npuc_reference_cpu.checks import label

_FAMILIES = {
    "activations": """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGISTIC NEG RELU
        RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH""",
    "arithmetic": """ADD ADD_N ATAN2 BITWISE_XOR DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW
        PRELU RIGHT_SHIFT SQUARED_DIFFERENCE SUB""",
    "conversion": "CAST DEQUANTIZE QUANTIZE",
    "convolution": "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV",
    "convolution_3d": "CONV_3D CONV_3D_TRANSPOSE",
    "dense": "BATCH_MATMUL FULLY_CONNECTED",
    "detection": "CUSTOM:TFLite_Detection_PostProcess",
    "indexing": """DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP GATHER GATHER_ND REVERSE_V2 SLICE SPLIT
        SPLIT_V STRIDED_SLICE UNPACK""",
    "layout": """BATCH_TO_SPACE_ND BITCAST BROADCAST_ARGS BROADCAST_TO CONCATENATION
        DEPTH_TO_SPACE EXPAND_DIMS FILL MIRROR_PAD PACK PAD PADV2 RANGE RANK RESHAPE SHAPE
        SPACE_TO_BATCH_ND SPACE_TO_DEPTH SQUEEZE TILE TRANSPOSE ZEROS_LIKE""",
    "logic": """EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_NOT LOGICAL_OR
        NOT_EQUAL SELECT SELECT_V2""",
    "normalization": "L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX SOFTMAX",
    "pooling": "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    "ranking": "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 TOPK_V2",
    "recurrent": "SVDF UNIDIRECTIONAL_SEQUENCE_LSTM",
    "reduction": """ARG_MAX ARG_MIN CUMSUM MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN
        REDUCE_PROD SUM""",
    "resize": "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    "scattering": """MATRIX_DIAG MATRIX_SET_DIAG ONE_HOT REVERSE_SEQUENCE SCATTER_ND SEGMENT_SUM
        SPARSE_TO_DENSE UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD
        UNSORTED_SEGMENT_SUM""",
    "spectra": "COMPLEX_ABS IMAG REAL RFFT2D",
    "tosa_elementwise": " ".join(map(tosa.kind, tosa.ELEMENTWISE)),
    "tosa_layers": " ".join(map(tosa.kind, tosa.OTHERS)),
}
FAMILY_OF = {kind: family for family, kinds in _FAMILIES.items() for kind in kinds.split()}

# On a board only these can put each result over the element that it came from. Here a kernel
# finishes before its result is stored, which would hide a plan with any other overlap.
_ELEMENTWISE_FAMILIES = {"activations", "arithmetic", "conversion", "logic"}
_RESHAPES = {"EXPAND_DIMS", "RESHAPE", "SQUEEZE"}


def execute(invocation: Invocation) -> Sequence[Array]:
    op = invocation.op
    family = FAMILY_OF[op.kind]
    if _overlaps_unsafely(invocation):
        raise JobError(f"the memory plan lets the output of {label(op)} overlap an input")
    kernel = import_module(f"{__name__}.{family}").KERNELS[op.kind]
    try:
        # Floats become infinite and integers wrap without comment, as they do in C.
        with np.errstate(all="ignore"):
            result = kernel(op, *invocation.inputs)
    except (IndexError, OverflowError, ValueError) as error:
        # This is how numpy refuses shapes, axes and indices, all of which come from the model.
        raise InputError(f"the operands of {label(op)} do not fit together: {error}") from error
    return result if isinstance(result, list) else [np.asarray(result)]


def _overlaps_unsafely(invocation: Invocation) -> bool:
    kind = invocation.op.kind
    is_elementwise = FAMILY_OF[kind] in _ELEMENTWISE_FAMILIES or kind in _RESHAPES
    return any(
        not (is_elementwise and _place(source) == _place(result))
        for source in invocation.inputs
        for result in invocation.outputs
        if source is not None and np.may_share_memory(source, result)
    )


def _place(array: Array) -> tuple[int, int, int]:
    return array.ctypes.data, array.size, array.itemsize
