"""Checks what every program must satisfy, whichever generation it is for.

It follows every byte that is read or written, so it runs in tests and with `--dump-ir` only.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from npuc.ir import Array, DType
from npuc_ethosu.ir.program import (
    Kernel,
    OperandScales,
    Operation,
    Program,
    Scalar,
    Tensor,
    Upscale,
    View,
    Window,
)
from npuc_ethosu.ir.scales import HALF

_TYPES = (DType.INT8, DType.UINT8, DType.INT16, DType.INT32)
_UNARY = (Operation.LRELU, Operation.ABS, Operation.CLZ)
_TWO_MAPS = (Operation.MATMUL, Operation.GATHER)
_WEIGHTED = (Operation.CONV, Operation.DEPTHWISE)


class InvalidProgramError(Exception):
    """A bug in lowering or in a transform, never a fault of the model."""


def verify(program: Program, stage: str) -> None:
    """Raises for the first broken rule. Kernels are numbered as `format_program` numbers them."""
    written = _WrittenBytes()
    for index, kernel in enumerate(program.kernels):
        rules = _views, _operands, _shapes, _weights, _output_stage, _aliasing, written.run
        checks = (rule(member) for member in kernel.chain or (kernel,) for rule in rules)
        for faults in (_chain(kernel), *checks):
            for fault in faults:
                place = f"kernel {index} ({kernel.operation.value})"
                raise InvalidProgramError(f"{stage} program, {place}: {fault}")
    for tensor in program.tensors.values():
        if not written[tensor].all():
            raise InvalidProgramError(f"{stage} program: {tensor.name!r} is not wholly written")


def _chain(kernel: Kernel) -> Iterator[str]:
    for before, member in pairwise(kernel.chain):
        handed = [view for view in member.reads if view.tensor is before.ofm.tensor]
        if not member.operation.is_elementwise or member.ofm.shape != before.ofm.shape:
            yield "a later member of its chain is not elementwise over the same shape"
        if [view._replace(zero_point=before.ofm.zero_point) for view in handed] != [before.ofm]:
            yield "a member of its chain does not read the result before it once, as it is"
    if kernel.chain and kernel.ofm != kernel.chain[-1].ofm:
        yield "its output is not that of its chain"


def _views(kernel: Kernel) -> Iterator[str]:
    for view in *kernel.reads, kernel.ofm:
        name, (height, width, depth) = view.tensor.name, view.shape
        end = view.offset + (height - 1) * view.stride_y + (width - 1) * view.stride_x + depth
        if view.dtype not in _TYPES:
            yield f"a view of {name!r} has the type {view.dtype}"
        if min(view.shape) < 1 or min(view.stride_y, view.stride_x) < 0:
            yield f"a view of {name!r} is empty or runs backwards"
        if view.offset < 0 or end * view.dtype.size_bytes > view.tensor.size_bytes:
            yield f"a view lies outside {name!r}"


def _operands(kernel: Kernel) -> Iterator[str]:
    operation, ifm2 = kernel.operation, kernel.ifm2
    is_binary = operation.is_elementwise and operation not in _UNARY
    count = 2 if is_binary or operation in _TWO_MAPS else 1
    if count != (1 if ifm2 is None else 2) or (kernel.swap and ifm2 is None):
        yield f"it takes {count} operand{'s' * (count - 1)}"
    second_type = DType.INT32 if operation is Operation.GATHER else kernel.ifm.dtype
    if ifm2 is not None and ifm2.dtype is not second_type:
        yield f"its operands are {kernel.ifm.dtype} and {ifm2.dtype}"
    if isinstance(ifm2, Scalar) and not ifm2.dtype.limits[0] <= ifm2.value <= ifm2.dtype.limits[1]:
        yield f"the scalar {ifm2.value} is no {ifm2.dtype}"
    if operation.compares:
        return
    left, right, headroom = scales = kernel.operand_scales
    if scales != OperandScales() and operation not in (Operation.ADD, Operation.SUB):
        yield "only a sum, a difference or a comparison scales its operands"
    if HALF not in (left, right) if headroom else left.shift or right.shift:
        yield "its operand scales are neither whole factors nor a half with headroom"


def _shapes(kernel: Kernel) -> Iterator[str]:
    ifm, ofm, window = kernel.ifm.shape, kernel.ofm.shape, kernel.window
    if kernel.operation.is_elementwise:
        if window != Window() or ifm != ofm:
            yield "an elementwise kernel has no window, and its first input has the output's shape"
        if any(n not in (1, m) for n, m in zip(kernel.reads[-1].shape, ofm, strict=True)):
            yield "its second input does not broadcast to the output"
        return
    if kernel.operation.is_whole:
        if ofm != (wanted := _whole_result(kernel)):
            yield f"the output's shape is not {wanted}"
        return
    depth = 1 if kernel.operation is Operation.REDUCE_SUM else ifm.depth
    if kernel.operation is not Operation.CONV and ofm.depth != depth:
        yield f"the output's depth is not {depth}"
    factor = 1 if window.upscale is Upscale.NONE else 2
    for inputs, outputs, span, stride, pad in (
        (ifm.height, ofm.height, window.span_y, window.stride_y, window.pad_top),
        (ifm.width, ofm.width, window.span_x, window.stride_x, window.pad_left),
    ):
        if not 0 <= pad < span or (outputs - 1) * stride - pad >= inputs * factor:
            yield "a window covers only padding"


def _whole_result(kernel: Kernel) -> tuple[int, int, int] | None:
    """None if the inputs' shapes allow no result."""
    (height, width, depth), second = kernel.ifm.shape, kernel.reads[-1].shape
    if kernel.operation is Operation.MATMUL:
        return (1, width, second.width) if (height, *second[::2]) == (1, 1, depth) else None
    if kernel.operation is Operation.GATHER:
        return (1, second.depth, depth) if (height, *second[:2]) == (1, 1, 1) else None
    if kernel.operation.resizes:
        return kernel.ofm.shape._replace(depth=depth) if len(kernel.sampling) == 2 else None
    if kernel.operation is Operation.TRANSPOSE:
        return height, depth, width
    return height, 1 if kernel.operation is Operation.ARG_MAX else width, depth


def _weights(kernel: Kernel) -> Iterator[str]:
    weights, channels = kernel.weights, kernel.ofm.shape.depth
    if (weights is not None) != (kernel.operation in _WEIGHTED):
        yield "convolutions have weights, and no other kernel has"
    if weights is None:
        return
    depth = kernel.ifm.shape.depth if kernel.operation is Operation.CONV else 1
    wanted = channels, kernel.window.height, kernel.window.width, depth
    if weights.values.shape != wanted:
        yield f"the weights are {weights.values.shape}, not {wanted}"
    if {len(weights.biases), len(weights.multipliers), len(weights.shifts)} != {channels}:
        yield "it needs one bias and one scale for each output channel"


def _output_stage(kernel: Kernel) -> Iterator[str]:
    activation, dtype = kernel.activation, kernel.ofm.dtype
    if activation.low > activation.high:
        yield "its clamp is empty"
    if activation.table is not None:
        interpolates = (activation.clip or dtype) is DType.INT16
        size_bytes = 512 * 4 if interpolates else 256 * dtype.size_bytes
        if len(activation.table) != size_bytes:
            yield f"its table has {len(activation.table)} bytes, not {size_bytes}"
    if activation.builtin and (activation.table or dtype is not DType.INT16):
        yield "a built-in function gives int16, and excludes a table"


def _aliasing(kernel: Kernel) -> Iterator[str]:
    ofm = kernel.ofm
    if ofm.tensor.data is not None:
        yield f"it writes the constant {ofm.tensor.name!r}"
    own = np.zeros(ofm.tensor.size_bytes, bool)
    selected = _select(own, ofm)
    selected[...] = True
    if np.count_nonzero(own) < selected.size:
        yield f"it writes an element of {ofm.tensor.name!r} twice"
    is_pointwise = kernel.window == Window() and not (
        kernel.operation.sums_depth or kernel.operation.is_whole
    )
    for view in kernel.reads:
        if view.tensor is ofm.tensor and _select(own, view).any():
            in_place = view._replace(zero_point=ofm.zero_point) == ofm
            if not (is_pointwise and in_place):
                yield f"it overwrites its input {ofm.tensor.name!r}, and not element for element"


class _WrittenBytes(dict[Tensor, Array]):
    """Which bytes of each tensor hold a value. Parameters, variables and constants start full."""

    def __missing__(self, tensor: Tensor) -> Array:
        value = tensor.value
        given = tensor.data is not None or (value and value.producer is None and value.data is None)
        self[tensor] = np.full(tensor.size_bytes, bool(given))
        return self[tensor]

    def run(self, kernel: Kernel) -> Iterator[str]:
        for view in kernel.reads:
            if not _select(self[view.tensor], view).all():
                yield f"it reads elements of {view.tensor.name!r} before they are written"
        _select(self[kernel.ofm.tensor], kernel.ofm)[...] = True


def _select(flags: Array, view: View) -> Array:
    """Of one flag for each byte of a tensor, those under `view`."""
    size, (height, width, depth) = view.dtype.size_bytes, view.shape
    strides = view.stride_y * size, view.stride_x * size, 1
    return np.ndarray((height, width, depth * size), bool, flags.data, view.offset * size, strides)
