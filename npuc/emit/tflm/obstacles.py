"""What keeps TFLite Micro from running a compiled model, whatever the arena."""

from __future__ import annotations

from npuc.emit.tflm.arena import unplannable
from npuc.emit.tflm.resolver import builtin_method
from npuc.ir import DType, Module, Op, tosa
from npuc.ir.operators import CUSTOM_PREFIX

CUT_THEM = (
    "leave these operators out with --cut-after or --cut-before and do their work in the firmware, "
    "or replace them in the model"
)

_ONLY_INT8_AND_FLOAT = """ARG_MAX ARG_MIN BATCH_TO_SPACE_ND DEPTH_TO_SPACE EMBEDDING_LOOKUP GATHER
    GATHER_ND MIRROR_PAD REDUCE_MAX REDUCE_MIN SPACE_TO_BATCH_ND SPACE_TO_DEPTH """
_ONLY_FLOAT = "EXP FLOOR_DIV FLOOR_MOD LOG NEG SQRT "
_NARROW = _ONLY_INT8_AND_FLOAT + _ONLY_FLOAT
# The kernels that refuse each type, as a test finds them in the interpreter.
_REFUSING = {
    DType.INT8: _ONLY_FLOAT,
    DType.UINT8: _NARROW
    + """ABS ADD ADD_N AVERAGE_POOL_2D CAST CONCATENATION CONV_2D DEPTHWISE_CONV_2D DIV
    DYNAMIC_UPDATE_SLICE EQUAL EXPAND_DIMS FILL FULLY_CONNECTED GREATER GREATER_EQUAL HARD_SWISH
    L2_NORMALIZATION LEAKY_RELU LESS LESS_EQUAL LOGISTIC LOG_SOFTMAX MAXIMUM MAX_POOL_2D MEAN
    MINIMUM MUL NOT_EQUAL PACK PAD PADV2 PRELU RELU RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
    SELECT_V2 SLICE SOFTMAX SPLIT SPLIT_V SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TRANSPOSE
    TRANSPOSE_CONV UNPACK ZEROS_LIKE""",
    DType.INT16: _NARROW
    + """ADD_N DIV EQUAL FILL GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL PRELU RESIZE_BILINEAR
    ZEROS_LIKE""",
    DType.INT32: _NARROW
    + "ABS ADD_N CUMSUM EXPAND_DIMS MEAN RESIZE_NEAREST_NEIGHBOR SELECT_V2 SUM TRANSPOSE",
    DType.INT64: _NARROW
    + """ABS ADD ADD_N CAST CUMSUM DIV DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL MEAN MUL PAD PADV2
    RESIZE_NEAREST_NEIGHBOR SELECT_V2 SLICE SPLIT SPLIT_V SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM
    TRANSPOSE UNPACK""",
    DType.BOOL: _NARROW
    + """DYNAMIC_UPDATE_SLICE EXPAND_DIMS FILL GREATER GREATER_EQUAL LESS LESS_EQUAL PACK PAD PADV2
    RESIZE_NEAREST_NEIGHBOR SELECT_V2 SPLIT SPLIT_V TRANSPOSE UNPACK ZEROS_LIKE""",
}
_REFUSED = {(kind, dtype) for dtype, kinds in _REFUSING.items() for kind in kinds.split()}
# Where an operator's data is not its first input.
_DATA_INPUT = {"EMBEDDING_LOOKUP": 1, "FILL": 1, "SELECT_V2": 1, "SPLIT": 1, "TRANSPOSE_CONV": 2}
_CAST_RESULTS = ("int8", "int16", "int32", "uint32", "float32")
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "SVDF")


def obstacles(module: Module) -> list[str]:
    """Clauses about TFLite Micro. A custom operator is none, as firmware may have its kernel."""
    ops = (op for function in module.functions for op in function.ops)
    lacking = sorted(set(filter(None, map(_lacking_kernel, ops))))
    found = [f"has no kernel for {', '.join(lacking)}"] if lacking else []
    return found + [
        f"crashes on {function.name}, a subgraph that needs scratch and that the first never calls"
        for function in unplannable(module)
    ]


def _lacking_kernel(op: Op) -> str | None:
    if name := tosa.name_of(op):
        return f"TOSA's {name} (which `--emit c` has)"
    if op.kind.startswith(CUSTOM_PREFIX):
        return None
    if not builtin_method(op.kind):
        return op.kind
    data = op.optional(_DATA_INPUT.get(op.kind, 0))
    if data is None:
        return None
    if (op.kind, data.dtype) in _REFUSED:
        return f"{data.dtype} {op.kind}"
    if op.kind == "CAST" and str(op.output.dtype) not in _CAST_RESULTS:
        return f"CAST to {op.output.dtype}"
    if op.kind in _WEIGHTED and data.dtype is DType.FLOAT32 and op.input(1).scale:
        return f"hybrid {op.kind}"
    if op.kind == "FULLY_CONNECTED" and op.input(1).dtype is DType.INT4:
        scaling = op.input(1).type.quantization
        if data.dtype is DType.INT16 or (scaling and len(scaling.scales) > 1):
            return "FULLY_CONNECTED with int4 weights, if per channel or on int16"
    return None
