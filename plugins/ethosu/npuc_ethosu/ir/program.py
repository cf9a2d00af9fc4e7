"""The NPU-level IR: what a region computes, as hardware operations over strided views.

Lowering writes it and the scheduler reads it. It has no addresses, layouts, stripes or blocks.
"""

import math
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from npuc.ir import Array, DType, SourceOp, SourceTensor, Value


class Operation(Enum):
    """Every generation has those up to SHL, and `Limits.operations` says which of the rest."""

    CONV = "conv"
    DEPTHWISE = "depthwise"
    MAX_POOL = "max_pool"
    AVERAGE_POOL = "average_pool"
    REDUCE_SUM = "reduce_sum"
    MUL = "mul"
    ADD = "add"
    SUB = "sub"
    MIN = "min"
    MAX = "max"
    LRELU = "lrelu"
    ABS = "abs"
    CLZ = "clz"
    SHR = "shr"
    SHL = "shl"

    MIN_POOL = "min_pool"
    DIV = "div"  # of int32, towards zero
    CMP_EQ = "equal"  # a comparison gives -1 or 0
    CMP_NE = "not_equal"
    CMP_GE = "greater_equal"
    CMP_GT = "greater"
    AND = "and"
    OR = "or"
    AND_NOT = "and_not"  # the left operand, and not the right

    MATMUL = "matmul"  # 1xMxK by the transpose of 1xNxK, to 1xMxN
    TRANSPOSE = "transpose"  # HxWxC to HxCxW
    REVERSE_X = "reverse_x"
    REVERSE_C = "reverse_c"
    ARG_MAX = "arg_max"  # HxWxC to Hx1xC: the int32 position of the first maximum
    NEAREST = "nearest"  # the two resizes, which have a `sampling`
    BILINEAR = "bilinear"
    GATHER = "gather"  # the pixels of 1xWxC that 1x1xN int32 positions name, to 1xNxC

    __hash__ = object.__hash__  # Enum's own is slow, and these are in the keys of many caches

    def __init__(self, value: str) -> None:
        """One that `is_whole` is never cut up. One that `moves` elements takes only NHWC."""
        self.sums_depth = value in ("conv", "reduce_sum", "matmul")
        self.compares = "equal" in value or value == "greater"
        self.resizes = value in ("nearest", "bilinear")
        self.moves = value in ("transpose", "reverse_x", "reverse_c", "gather")
        self.is_whole = self.moves or self.resizes or value in ("matmul", "arg_max")
        self.is_elementwise = not (
            self.is_whole or self.sums_depth or value == "depthwise" or "pool" in value
        )


class Size(NamedTuple):
    height: int
    width: int
    depth: int


@dataclass(eq=False)
class Tensor:
    """Storage for `shape` elements, row-major as far as lowering can tell.

    `value` is the region's parameter, result or variable that it holds, which keeps it dense; the
    scheduler may lay out any other as it likes. `data` makes it a constant. `source` is the user's
    tensor that has the same elements in the same order, if there is one; or, if it
    `is_transposed`, with height and width swapped. One that `is_recomputed` has one writer and one
    reader, and in a cascade keeps no row from one stripe to the next.
    """

    name: str
    shape: Size
    dtype: DType
    value: Value | None = None
    data: Array | None = None
    source: SourceTensor | None = None
    is_transposed: bool = False
    is_recomputed: bool = False

    @property
    def size_bytes(self) -> int:
        """As dense NHWC."""
        return math.prod(self.shape) * self.dtype.size_bytes

    @property
    def row_elements(self) -> int:
        return self.shape.width * self.shape.depth


class View(NamedTuple):
    """Element (y, x, c) is element offset + y * stride_y + x * stride_x + c of the flat tensor.

    `dtype` may differ from the tensor's; offset and strides count elements of the view's type.
    """

    tensor: Tensor
    shape: Size
    offset: int
    stride_y: int
    stride_x: int
    dtype: DType
    zero_point: int = 0

    @property
    def size_bytes(self) -> int:
        """Of its elements, without any gaps between them."""
        return math.prod(self.shape) * self.dtype.size_bytes


class Scalar(NamedTuple):
    """A constant second operand that takes no memory."""

    value: int
    dtype: DType
    zero_point: int = 0


class Upscale(Enum):
    """Doubles the input's height and width, by repeating pixels or by inserting zeros."""

    NONE = "none"
    NEAREST = "nearest"
    ZEROS = "zeros"

    __hash__ = object.__hash__


class Window(NamedTuple):
    """The window of a convolution or pool. Sizes are before dilation, pads after upscaling.

    Whatever a window covers past the bottom or right of the input is padding too.
    """

    height: int = 1
    width: int = 1
    stride_y: int = 1
    stride_x: int = 1
    dilation_y: int = 1
    dilation_x: int = 1
    pad_top: int = 0
    pad_left: int = 0
    upscale: Upscale = Upscale.NONE

    @property
    def span_y(self) -> int:
        return (self.height - 1) * self.dilation_y + 1

    @property
    def span_x(self) -> int:
        return (self.width - 1) * self.dilation_x + 1


class Sampling(NamedTuple):
    """Output i of a resize is its input at (i * step + offset) / unit, held within the edges.

    Nearest takes halves upwards. Bilinear rounds them away from zero; its units are powers of two.
    """

    step: int
    offset: int
    unit: int


@dataclass(frozen=True, eq=False)
class Weights:
    """`values` is int16 [output, y, x, input], less any zero point; depthwise has one input.

    The other three have one entry for each output channel.
    """

    values: Array
    biases: Array
    multipliers: Array
    shifts: Array


class Scale(NamedTuple):
    """Multiply, then shift right with rounding."""

    multiplier: int = 1
    shift: int = 0


class Rounding(Enum):
    """DOUBLE is TFLite's two roundings, and NATURAL takes halves upwards.

    Truncation is left out: how the hardware does it is only assumed.
    """

    DOUBLE = "double"
    NATURAL = "natural"


class OperandScales(NamedTuple):
    """What ADD, SUB and comparisons do to their operands first, after the zero points.

    Each is shifted left by `headroom` bits and then scaled with double rounding, as in TFLite. In
    ADD and SUB, scales with no headroom are whole 16-bit factors, and else one is exactly a half.
    """

    left: Scale = Scale()
    right: Scale = Scale()
    headroom: int = 0


class Activation(NamedTuple):
    """What follows the output zero point: a clamp, then a table or a built-in function.

    A `table` holds little-endian entries, for the least index first. There are 256 of the output's
    type, or for an int16 index 512 pairs of int16 base and slope, between which it interpolates.
    `clip` is the type of the index, where that is not the output's. `builtin` is TFLite's int16
    "tanh" or "sigmoid", of an input in units of 1/12288. One that `wraps` has no clamp, and keeps
    the low bits; an NPU that has AND can do that.
    """

    low: int
    high: int
    table: bytes | None = None
    clip: DType | None = None
    builtin: str | None = None
    wraps: bool = False


class Kernel(NamedTuple):
    """One hardware operation, over the whole of `ofm`, within the architecture's limits.

    `ifm2` is broadcast along its axes of length 1; with `swap` it is the left operand. `scale` is
    the global output scale. It is None where weights bring their own, where the hardware divides
    (a padded average) and where nothing is scaled.

    A `chain` is this kernel and then elementwise ones, each of which is handed the result of the
    one before inside the NPU. `ofm` is then the last one's. Only the last transform makes chains.
    """

    operation: Operation
    ifm: View
    ofm: View
    activation: Activation
    ifm2: View | Scalar | None = None
    swap: bool = False
    window: Window = Window()
    weights: Weights | None = None
    scale: Scale | None = None
    operand_scales: OperandScales = OperandScales()
    rounding: Rounding = Rounding.DOUBLE
    sources: tuple[SourceOp, ...] = ()
    chain: tuple["Kernel", ...] = ()
    sampling: tuple[Sampling, ...] = ()  # down and across

    @property
    def computed(self) -> Size:
        """The shape of the output before any transposition, in which blocks are counted."""
        return self.ifm.shape if self.operation is Operation.TRANSPOSE else self.ofm.shape

    @property
    def reads(self) -> tuple[View, ...]:
        """All that it takes from memory: its own inputs, then `chain_operands`."""
        own = (self.ifm, self.ifm2) if isinstance(self.ifm2, View) else (self.ifm,)
        return own + self.chain_operands if self.chain else own

    @property
    def chain_operands(self) -> tuple[View, ...]:
        """What the later members of the chain take from memory."""
        return tuple(
            view
            for before, member in pairwise(self.chain)
            for view in member.reads
            if view.tensor is not before.ofm.tensor
        )


@dataclass
class Program:
    """Kernels in an order that computes the region. The scheduler may choose another.

    Several kernels may each write a part of one tensor. A kernel may read the tensor that it writes
    only at elements it does not write, or in place, element for element. `tensors` holds every
    parameter, result and variable of the region, each in a tensor of its own.
    """

    kernels: list[Kernel] = field(default_factory=list)
    tensors: dict[Value, Tensor] = field(default_factory=dict)
