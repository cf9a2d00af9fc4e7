"""The parts of TOSA's flatbuffer schema that npuc reads. Version 1.1 only appends to 1.0."""

from __future__ import annotations

from npuc.tflite.schema import POINTER, Field

# The members of each enum, in the order of their codes.
TYPES = """unknown bool int4 int8 int16 int32 int48 float32 float16 bfloat16 shape float8_e4m3
    float8_e5m2 float6_e2m3 float6_e3m2 float4_e2m1 float8_e8m0 int64 mxint8""".split()  # noqa: SIM905
OPERATORS = """UNKNOWN ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D
    RFFT2D TRANSPOSE_CONV2D CLAMP ERF SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR
    BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR
    MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL CLZ COS EXP FLOOR LOG LOGICAL_NOT NEGATE
    RECIPROCAL RSQRT SIN SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ALL REDUCE_ANY REDUCE_MAX
    REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE GATHER
    SCATTER RESIZE CAST RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE
    VARIABLE_READ CONST_SHAPE MATMUL_T_BLOCK_SCALED CAST_FROM_BLOCK_SCALED CAST_TO_BLOCK_SCALED DIM
    CONCAT_SHAPE ADD_SHAPE SUB_SHAPE MUL_SHAPE SLICE_SHAPE EXP2_SHAPE LOG2_CEIL_SHAPE
    LOG2_FLOOR_SHAPE MAX_SHAPE MIN_SHAPE MOD_SHAPE DIV_CEIL_SHAPE DIV_FLOOR_SHAPE ASSERT_EQUAL_SHAPE
    CONV2D_BLOCK_SCALED MAX_POOL2D_ADAPTIVE AVG_POOL2D_ADAPTIVE RESHAPE_BLOCK_SCALED
    ROW_GATHER_BLOCK_SCALED ROW_GATHER MATMUL_T ARGMIN""".split()  # noqa: SIM905
NEAREST, BILINEAR = 1, 2
SINGLE_ROUND, INEXACT_ROUND, DOUBLE_ROUND = 1, 2, 3

# Each table's fields in order. One with no type is a string, a vector or a table. An operator's
# attributes are in the table of its name.
_TABLES = {
    "Graph": "version regions",
    "Version": "major:Int32 minor:Int32 patch:Int32 draft:Bool",
    "Region": "name blocks",
    "Block": "name operators tensors inputs outputs shapes",
    "Operator": "op:Uint32 attribute_type:Uint8 attribute inputs outputs",
    "Tensor": "name shape type:Uint32 data variable:Bool is_unranked:Bool variable_name"
    " offset:Uint64 size:Uint64",
    "Shape": "name rank:Uint32 data",
    "ARGMAX ARGMIN REDUCE_MAX REDUCE_MIN": "axis:Int32 nan_mode:Uint32",
    "CONCAT REDUCE_ALL REDUCE_ANY REDUCE_SUM REVERSE": "axis:Int32",
    "ARITHMETIC_RIGHT_SHIFT": "round:Bool",
    "AVG_POOL2D": "kernel stride pad acc_type:Uint32",
    "AVG_POOL2D_ADAPTIVE": "acc_type:Uint32",
    "CAST": "input_unsigned:Bool",
    "CLAMP": "min_val max_val nan_mode:Uint32",
    "CONV2D CONV3D DEPTHWISE_CONV2D": "pad stride dilation local_bound:Bool acc_type:Uint32",
    "MAX_POOL2D": "kernel stride pad nan_mode:Uint32",
    "MAX_POOL2D_ADAPTIVE MAXIMUM MINIMUM": "nan_mode:Uint32",
    "RESCALE": "scale32:Bool rounding_mode:Uint32 per_channel:Bool input_unsigned:Bool"
    " output_unsigned:Bool",
    "RESIZE": "mode:Uint32",
    "TRANSPOSE": "perms",
    "TRANSPOSE_CONV2D": "out_pad stride local_bound:Bool acc_type:Uint32",
}


def _layout(fields: str) -> dict[str, Field]:
    parts = (field.partition(":") for field in fields.split())
    return {name: Field(at, type or POINTER, 0) for at, (name, _, type) in enumerate(parts)}


LAYOUTS = {name: _layout(fields) for names, fields in _TABLES.items() for name in names.split()}
