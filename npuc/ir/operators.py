"""The one table of operators, which the reader, writer, verifier, printer and passes consult."""

from collections.abc import Callable
from typing import NamedTuple

from npuc.ir import attrs, movement, selection, shapes, tosa, tosa_shapes
from npuc.ir.graph import Op

CUSTOM_PREFIX = "CUSTOM:"
CALLING_KINDS = ("IF", "WHILE", "CALL_ONCE")

# The host's own kinds, which never appear in a file.
REGION = "REGION"
PACK_IO = "PACK_IO"
UNPACK_IO = "UNPACK_IO"
COPY = "COPY"


class Operand(NamedTuple):
    """An input or output, which the table spells `name:type` and then any of these marks.

    `?` may be left out. `*` stands for any number. `!` has contents that decide output shapes.
    The types are those of `npuc.ir.checks`; all operands of one operator typed T or Q are alike.
    """

    name: str
    type: str
    optional: bool
    repeats: bool
    gives_shape: bool


class Operator(NamedTuple):
    """What all operators of one kind have in common.

    An operator with an `effect` reads or writes state, or may for all we know: it keeps its order
    among such operators, and is never folded or removed.
    """

    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    shapes: Callable[[Op], shapes.Shapes]
    attrs: type | None
    effect: bool


def _operand(text: str) -> Operand:
    name, _, type = text.rstrip("?*!").partition(":")
    return Operand(name, type or "any", "?" in text, "*" in text, "!" in text)


def _row(
    signature: str,
    rule: Callable[[Op], shapes.Shapes] = shapes.unknown,
    options: type | None = None,
    *,
    effect: bool = False,
) -> Operator:
    inputs, outputs = (tuple(map(_operand, side.split())) for side in signature.split("->"))
    return Operator(inputs, outputs, rule, options, effect)


_UNARY = "x:T -> y:T"
_SCALED = "x:Q -> y:Q"
_BINARY = "a:Q b:Q -> y:Q"
_CONVOLUTION = "x:Q filter:weights bias:bias? -> y:Q"
_SUPPRESSION = "boxes:float scores:float most:index! overlap:float threshold:float"
_LSTM = """
    x:Q xi:weights? xf:weights xc:weights xo:weights hi:weights? hf:weights hc:weights ho:weights
    ci? cf? co? bi:bias? bf:bias bc:bias bo:bias projection:weights? projection_bias:bias?
    hidden:real cell:real ni? nf? nc? no? -> y:Q
"""

_ROWS = {
    "CONV_2D": _row(_CONVOLUTION, shapes.convolution, attrs.Conv2DOptions),
    "DEPTHWISE_CONV_2D": _row(_CONVOLUTION, shapes.convolution, attrs.DepthwiseConv2DOptions),
    "TRANSPOSE_CONV": _row(
        "shape:index! filter:weights x:Q bias:bias? -> y:Q",
        shapes.transpose_convolution,
        attrs.TransposeConvOptions,
    ),
    "CONV_3D": _row("x filter bias? -> y", shapes.convolution_3d, attrs.Conv3DOptions),
    "CONV_3D_TRANSPOSE": _row(
        "shape:index! filter x bias? -> y", shapes.transpose_convolution_3d, attrs.Conv3DOptions
    ),
    "FULLY_CONNECTED": _row(
        "x:real filter:weights bias:bias? -> y:real",
        shapes.fully_connected,
        attrs.FullyConnectedOptions,
    ),
    "BATCH_MATMUL": _row(
        "a:real b:weights -> y:real", shapes.batch_matmul, attrs.BatchMatMulOptions
    ),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": _row(_SCALED, shapes.pool, attrs.Pool2DOptions),
    "SVDF": _row(
        "x:Q feature:weights time:weights bias:bias? state:real -> y:Q",
        shapes.svdf,
        attrs.SVDFOptions,
        effect=True,
    ),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _row(
        _LSTM, shapes.lstm, attrs.UnidirectionalSequenceLSTMOptions, effect=True
    ),
    "ABS CEIL COS FLOOR NEG ROUND SIGN SIN SQUARE ZEROS_LIKE": _row(_UNARY, shapes.same),
    "ELU EXP HARD_SWISH LOG LOGISTIC RSQRT SQRT TANH": _row(_SCALED, shapes.same),
    "RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1": _row(_SCALED, shapes.same),
    "LEAKY_RELU": _row(_SCALED, shapes.same, attrs.LeakyReluOptions),
    "GELU": _row(_SCALED, shapes.same, attrs.GeluOptions),
    "SOFTMAX": _row("x:real -> y:real", shapes.along_last_axis, attrs.SoftmaxOptions),
    "LOG_SOFTMAX": _row(_SCALED, shapes.along_last_axis),
    "L2_NORMALIZATION": _row(_SCALED, shapes.along_last_axis, attrs.ActivationOptions),
    "LOCAL_RESPONSE_NORMALIZATION": _row(
        _UNARY, shapes.along_last_axis, attrs.LocalResponseNormalizationOptions
    ),
    "RFFT2D": _row("x:float lengths:index! -> y", shapes.real_fft),
    "COMPLEX_ABS IMAG REAL": _row("x -> y:float", shapes.same),
    "BITCAST": _row("x -> y", selection.bitcast),
    "QUANTIZE": _row("x:real -> y:scaled", shapes.same),
    "DEQUANTIZE": _row("x:weights -> y:float", shapes.same),
    "CAST": _row("x -> y", shapes.same, attrs.CastOptions),
    "ADD SUB": _row(_BINARY, shapes.broadcast, attrs.AddOptions),
    "MUL": _row("a:Q b:Q -> y:real", shapes.broadcast, attrs.ActivationOptions),
    "DIV": _row(_BINARY, shapes.broadcast, attrs.ActivationOptions),
    "SQUARED_DIFFERENCE": _row(_BINARY, shapes.broadcast),
    "MAXIMUM MINIMUM FLOOR_DIV FLOOR_MOD POW": _row("a:T b:T -> y:T", shapes.broadcast),
    "ATAN2 BITWISE_XOR RIGHT_SHIFT": _row("a:T b:T -> y:T", shapes.broadcast),
    "PRELU": _row("x:Q alpha:weights -> y:Q", shapes.broadcast),
    "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL": _row(
        "a:T b:T -> y:bool", shapes.broadcast
    ),
    "LOGICAL_AND LOGICAL_OR": _row("a:bool b:bool -> y:bool", shapes.broadcast),
    "LOGICAL_NOT": _row("x:bool -> y:bool", shapes.same),
    "ADD_N": _row("x:Q rest:Q* -> y:Q", shapes.all_alike),
    "SELECT": _row("condition:bool a:T b:T -> y:T", shapes.select),
    "SELECT_V2": _row("condition:bool a:T b:T -> y:T", shapes.broadcast),
    "MEAN SUM REDUCE_PROD": _row("x:Q axes:index! -> y:Q", shapes.reduction, attrs.ReducerOptions),
    "REDUCE_MAX REDUCE_MIN REDUCE_ALL REDUCE_ANY": _row(
        "x:T axes:index! -> y:T", shapes.reduction, attrs.ReducerOptions
    ),
    "ARG_MAX ARG_MIN": _row("x axis:index! -> y:index", shapes.arg_extreme, attrs.ArgMaxOptions),
    "CUMSUM": _row("x:Q axis:index -> y:Q", shapes.along_axes, attrs.CumsumOptions),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": _row(
        "x:T size:index! -> y:T", shapes.resize, attrs.ResizeOptions
    ),
    "RESHAPE": _row("x:T shape:index?! -> y:T", movement.reshape, attrs.ReshapeOptions),
    "SQUEEZE": _row(_UNARY, movement.squeeze, attrs.SqueezeOptions),
    "EXPAND_DIMS": _row("x:T axis:index! -> y:T", movement.expand_dims),
    "TRANSPOSE": _row("x:T permutation:index! -> y:T", movement.transpose),
    "REVERSE_V2": _row("x:T axes:index -> y:T", shapes.along_axes),
    "CONCATENATION": _row("x:T rest:T* -> y:T", movement.concatenation, attrs.ConcatenationOptions),
    "PACK": _row("x:T rest:T* -> y:T", movement.pack, attrs.PackOptions),
    "UNPACK": _row("x:T -> parts:T*", movement.unpack, attrs.UnpackOptions),
    "SPLIT": _row("axis:index! x:T -> parts:T*", movement.split, attrs.SplitOptions),
    "SPLIT_V": _row(
        "x:T sizes:index! axis:index! -> parts:T*", movement.split_by_sizes, attrs.SplitOptions
    ),
    "SLICE": _row("x:T begin:index size:index! -> y:T", movement.box),
    "STRIDED_SLICE": _row(
        "x:T begin:index! end:index! strides:index! -> y:T",
        movement.strided_slice,
        attrs.StridedSliceOptions,
    ),
    "DYNAMIC_UPDATE_SLICE": _row("x:T update:T begin:index -> y:T", movement.update_slice),
    "PAD PADV2": _row("x:T paddings:index! fill:T? -> y:T", movement.pad),
    "MIRROR_PAD": _row("x:T paddings:index! -> y:T", movement.pad, attrs.MirrorPadOptions),
    "SPACE_TO_DEPTH DEPTH_TO_SPACE": _row(_UNARY, movement.depth_blocks, attrs.BlockOptions),
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": _row(
        "x:T block:index! margins:index! -> y:T", movement.batch_blocks
    ),
    "GATHER": _row("x:T indices:integer -> y:T", movement.gather, attrs.GatherOptions),
    "GATHER_ND": _row("x:T indices:integer -> y:T", movement.gather_nd),
    "EMBEDDING_LOOKUP": _row("indices:index table -> y", movement.embedding_lookup),
    "TOPK_V2": _row("x:T k:integer! -> values:T indices:integer", selection.top_k),
    "NON_MAX_SUPPRESSION_V4": _row(
        f"{_SUPPRESSION} -> indices:index count:index", selection.suppression
    ),
    "NON_MAX_SUPPRESSION_V5": _row(
        f"{_SUPPRESSION} sigma:float -> indices:index scores:float count:index",
        selection.suppression,
    ),
    "ONE_HOT": _row(
        "indices:index depth:index! on:T off:T -> y:T", selection.one_hot, attrs.OneHotOptions
    ),
    "RANGE": _row("start:T! limit:T! delta:T! -> y:T", selection.range_),
    "SCATTER_ND": _row("indices:index updates:T shape:index! -> y:T", selection.scatter),
    "SPARSE_TO_DENSE": _row(
        "indices:index shape:index! values:T fill:T -> y:T",
        selection.sparse_to_dense,
        attrs.SparseToDenseOptions,
    ),
    "SEGMENT_SUM": _row("x:T segments:index! -> y:T", selection.segments),
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM": _row(
        "x:T segments:index count:index! -> y:T", selection.segments
    ),
    "REVERSE_SEQUENCE": _row(
        "x:T lengths:index -> y:T", selection.reverse_sequence, attrs.ReverseSequenceOptions
    ),
    "MATRIX_DIAG": _row(_UNARY, selection.diagonal),
    "MATRIX_SET_DIAG": _row("x:T diagonal:T -> y:T", selection.set_diagonal),
    "TILE": _row("x:T multiples:index! -> y:T", movement.tile),
    "BROADCAST_TO": _row("x:T shape:index! -> y:T", movement.broadcast_to),
    "BROADCAST_ARGS": _row("a:index b:index -> y:index", shapes.broadcast_args),
    "SHAPE": _row("x -> y:index", shapes.shape_of, attrs.ShapeOptions),
    "RANK": _row("x -> y:index", shapes.shape_of),
    "FILL": _row("shape:index! fill:T -> y:T", shapes.fill),
    "IF": _row("condition:bool arguments* -> results*", options=attrs.IfOptions, effect=True),
    "WHILE": _row("arguments* -> results*", options=attrs.WhileOptions, effect=True),
    "CALL_ONCE": _row("->", options=attrs.CallOnceOptions, effect=True),
    "VAR_HANDLE": _row("-> handle:resource", options=attrs.VarHandleOptions, effect=True),
    "READ_VARIABLE": _row("handle:resource -> y", effect=True),
    "ASSIGN_VARIABLE": _row("handle:resource x ->", effect=True),
    REGION: _row("arguments* -> results*", options=attrs.RegionOptions),
    PACK_IO: _row("members* -> packed", options=attrs.PackIoOptions),
    UNPACK_IO: _row("packed -> members*", options=attrs.PackIoOptions),
    COPY: _row(_UNARY, shapes.same),
}

_TOSA_ROWS = {
    "RESCALE": ("x multipliers? shifts?", tosa_shapes.elementwise),
    " ".join(tosa.UNARY): ("x", tosa_shapes.elementwise),
    " ".join(tosa.BINARY): ("a b", tosa_shapes.elementwise),
    "CONV TRANSPOSE_CONV": ("x filter:taps bias multipliers? shifts?", tosa_shapes.convolution),
    "AVERAGE_POOL MAX_POOL RESIZE": ("x", tosa_shapes.resampling),
    "MATMUL": ("a b", tosa_shapes.matmul),
    "SUM": ("x axes:index!", tosa_shapes.reduction),
    "TABLE": ("x table", tosa_shapes.table),
    "GATHER": ("x indices", tosa_shapes.gather),
    "SCATTER": ("x indices updates", tosa_shapes.scatter),
}

OPERATORS = {kind: row for kinds, row in _ROWS.items() for kind in kinds.split()} | {
    tosa.kind(name): _row(f"{inputs} -> y", rule, tosa.TosaOptions)
    for names, (inputs, rule) in _TOSA_ROWS.items()
    for name in names.split()
}

_CUSTOM = _row("operands?* -> results*", options=attrs.CustomOptions, effect=True)
_OPAQUE = _CUSTOM._replace(attrs=attrs.OpaqueOptions)


def operator(kind: str) -> Operator:
    """The table's entry for a kind. Kinds that it lacks may have any operands and any effect."""
    return OPERATORS.get(kind) or (_CUSTOM if kind.startswith(CUSTOM_PREFIX) else _OPAQUE)


def roles(specs: tuple[Operand, ...], count: int) -> tuple[Operand, ...]:
    """What each of `count` inputs or outputs is. Too many for the table are left off."""
    if specs and specs[-1].repeats:
        return specs[:-1][:count] + specs[-1:] * (count - len(specs) + 1)
    return specs[:count]


def has_effect(op: Op) -> bool:
    """Whether `op` touches state, and so must keep its order among the operators that do."""
    if op.kind == REGION:
        return any(map(has_effect, op.attrs_as(attrs.RegionOptions).function.ops))
    return operator(op.kind).effect or any(value.is_variable for value in op.operands)


def callees(op: Op) -> tuple[int, ...]:
    """The positions in `Module.functions` of the functions that `op` runs."""
    return tuple(op.attrs) if op.kind in CALLING_KINDS else ()
