"""The one table of operators, which the reader, writer, verifier, printer and passes consult."""

from __future__ import annotations

from typing import NamedTuple

from npuc.ir import attrs
from npuc.ir.graph import Op

CUSTOM_PREFIX = "CUSTOM:"

# The host's own kinds, which never appear in a file.
REGION = "REGION"
PACK_IO = "PACK_IO"
UNPACK_IO = "UNPACK_IO"
COPY = "COPY"


class Operator(NamedTuple):
    """What all operators of one kind have in common.

    `inputs` names the operands: `name?` may be left out, and a last `name*` stands for any number.
    `outputs` is None for any number. An operator with an `effect` reads or writes state, or may for
    all we know: it keeps its order among such operators and is never folded or removed.
    `shaped_by` are the positions of the inputs whose contents decide the shape of the outputs.
    """

    inputs: tuple[str, ...]
    outputs: int | None = 1
    attrs: type | None = None
    effect: bool = False
    shaped_by: tuple[int, ...] = ()


def _row(
    kinds: str,
    inputs: str,
    options: type | None = None,
    *,
    outputs: int | None = 1,
    effect: bool = False,
) -> dict[str, Operator]:
    """`!name` marks an input whose contents decide the shape of the outputs."""
    names = inputs.split()
    shaped_by = tuple(i for i, name in enumerate(names) if name.startswith("!"))
    operands = tuple(name.lstrip("!") for name in names)
    return dict.fromkeys(kinds.split(), Operator(operands, outputs, options, effect, shaped_by))


_LSTM_INPUTS = """
    input input_to_input? input_to_forget input_to_cell input_to_output
    recurrent_to_input? recurrent_to_forget recurrent_to_cell recurrent_to_output
    cell_to_input? cell_to_forget? cell_to_output? input_bias? forget_bias cell_bias output_bias
    projection? projection_bias? output_state cell_state
    input_norm? forget_norm? cell_norm? output_norm?
"""

OPERATORS: dict[str, Operator] = {
    **_row("CONV_2D", "input filter bias?", attrs.Conv2DOptions),
    **_row("DEPTHWISE_CONV_2D", "input filter bias?", attrs.DepthwiseConv2DOptions),
    **_row("TRANSPOSE_CONV", "!shape filter input bias?", attrs.TransposeConvOptions),
    **_row("FULLY_CONNECTED", "input filter bias?", attrs.FullyConnectedOptions),
    **_row("BATCH_MATMUL", "left right", attrs.BatchMatMulOptions),
    **_row("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", "input", attrs.Pool2DOptions),
    **_row("SVDF", "input feature time bias? state", attrs.SVDFOptions, effect=True),
    **_row(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        _LSTM_INPUTS,
        attrs.UnidirectionalSequenceLSTMOptions,
        effect=True,
    ),
    **_row("ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG LOGISTIC NEG ROUND RSQRT SIGN", "input"),
    **_row("RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SIN SQRT SQUARE TANH LOG_SOFTMAX", "input"),
    **_row("LOGICAL_NOT ZEROS_LIKE QUANTIZE DEQUANTIZE", "input"),
    **_row("SOFTMAX", "input", attrs.SoftmaxOptions),
    **_row("LEAKY_RELU", "input", attrs.LeakyReluOptions),
    **_row("GELU", "input", attrs.GeluOptions),
    **_row("CAST", "input", attrs.CastOptions),
    **_row("L2_NORMALIZATION", "input", attrs.ActivationOptions),
    **_row("ADD SUB", "left right", attrs.AddOptions),
    **_row("MUL DIV", "left right", attrs.ActivationOptions),
    **_row("MAXIMUM MINIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD POW PRELU", "left right"),
    **_row("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", "left right"),
    **_row("LOGICAL_AND LOGICAL_OR", "left right"),
    **_row("ADD_N", "first rest*"),
    **_row("SELECT SELECT_V2", "condition left right"),
    **_row("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD", "input !axes", attrs.ReducerOptions),
    **_row("REDUCE_ALL REDUCE_ANY", "input !axes", attrs.ReducerOptions),
    **_row("ARG_MAX ARG_MIN", "input !axis", attrs.ArgMaxOptions),
    **_row("CUMSUM", "input axis", attrs.CumsumOptions),
    **_row("RESHAPE", "input !shape?", attrs.ReshapeOptions),
    **_row("SQUEEZE", "input", attrs.SqueezeOptions),
    **_row("EXPAND_DIMS", "input !axis"),
    **_row("TRANSPOSE", "input !permutation"),
    **_row("REVERSE_V2", "input axes"),
    **_row("CONCATENATION", "first rest*", attrs.ConcatenationOptions),
    **_row("PACK", "first rest*", attrs.PackOptions),
    **_row("UNPACK", "input", attrs.UnpackOptions, outputs=None),
    **_row("SPLIT", "!axis input", attrs.SplitOptions, outputs=None),
    **_row("SPLIT_V", "input !sizes !axis", attrs.SplitOptions, outputs=None),
    **_row("SLICE", "input begin !size"),
    **_row("STRIDED_SLICE", "input !begin !end !strides", attrs.StridedSliceOptions),
    **_row("DYNAMIC_UPDATE_SLICE", "input update begin"),
    **_row("PAD PADV2", "input !paddings fill?"),
    **_row("MIRROR_PAD", "input !paddings", attrs.MirrorPadOptions),
    **_row("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "input !size", attrs.ResizeOptions),
    **_row("SPACE_TO_DEPTH DEPTH_TO_SPACE", "input", attrs.BlockOptions),
    **_row("SPACE_TO_BATCH_ND", "input !block !paddings"),
    **_row("BATCH_TO_SPACE_ND", "input !block !crops"),
    **_row("GATHER", "input indices", attrs.GatherOptions),
    **_row("GATHER_ND", "input indices"),
    **_row("EMBEDDING_LOOKUP", "indices table"),
    **_row("SHAPE", "input", attrs.ShapeOptions),
    **_row("RANK", "input"),
    **_row("FILL", "!shape fill"),
    **_row("TILE", "input !multiples"),
    **_row("BROADCAST_TO", "input !shape"),
    **_row("BROADCAST_ARGS", "left right"),
    **_row("IF", "condition arguments*", attrs.IfOptions, outputs=None, effect=True),
    **_row("WHILE", "arguments*", attrs.WhileOptions, outputs=None, effect=True),
    **_row("CALL_ONCE", "", attrs.CallOnceOptions, outputs=0, effect=True),
    **_row("VAR_HANDLE", "", attrs.VarHandleOptions, effect=True),
    **_row("READ_VARIABLE", "handle", effect=True),
    **_row("ASSIGN_VARIABLE", "handle value", outputs=0, effect=True),
    **_row(REGION, "arguments*", attrs.RegionOptions, outputs=None),
    **_row(PACK_IO, "members*", attrs.PackIoOptions),
    **_row(UNPACK_IO, "packed", attrs.PackIoOptions, outputs=None),
    **_row(COPY, "input"),
}

_CUSTOM = Operator(("operands?*",), None, attrs.CustomOptions, effect=True)
_OPAQUE = Operator(("operands?*",), None, attrs.OpaqueOptions, effect=True)


def operator(kind: str) -> Operator:
    """The table's entry for a kind. Kinds that it lacks may have any operands and any effect."""
    return OPERATORS.get(kind) or (_CUSTOM if kind.startswith(CUSTOM_PREFIX) else _OPAQUE)


def has_effect(op: Op) -> bool:
    """Whether `op` touches state, and so must keep its order among the operators that do."""
    if op.kind == REGION:
        return any(map(has_effect, op.attrs.function.ops))
    return operator(op.kind).effect or any(value.is_variable for value in op.operands)


def callees(op: Op) -> tuple[int, ...]:
    """The positions in `Module.functions` of the functions that `op` runs."""
    return tuple(op.attrs) if op.kind in ("IF", "WHILE", "CALL_ONCE") else ()
