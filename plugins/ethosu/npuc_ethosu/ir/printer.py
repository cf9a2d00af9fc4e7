"""A program as text: a line for each tensor, then one for each kernel. Defaults are left out."""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator, Mapping

from npuc_ethosu.ir.program import (
    Kernel,
    OperandScales,
    Program,
    Rounding,
    Scalar,
    Scale,
    Size,
    Tensor,
    Upscale,
    View,
)
from npuc_ethosu.ir.scales import UNIT, full_range
from npuc_ethosu.ir.views import make_view, whole_view


def format_program(program: Program) -> str:
    """Tensors are numbered in order of first use, those at the region's boundary first."""
    members = (member for kernel in program.kernels for member in kernel.chain or (kernel,))
    used = (view.tensor for kernel in members for view in (*kernel.reads, kernel.ofm))
    tensors = dict.fromkeys((*program.tensors.values(), *used))
    names = {tensor: f"%{number}" for number, tensor in enumerate(tensors)}
    lines = [f"{name}: {_tensor(tensor)}" for tensor, name in names.items()]
    lines += [f"{n}: {_kernel(kernel, names)}" for n, kernel in enumerate(program.kernels)]
    return "".join(f"{line}\n" for line in lines)


def _tensor(tensor: Tensor) -> str:
    text = f"{tensor.dtype}[{_size(tensor.shape)}] {json.dumps(tensor.name, ensure_ascii=False)}"
    if tensor.data is not None:
        return f"{text} constant {_digest(tensor.data.tobytes())}"
    if tensor.value is None:
        return text
    return f"{text} {'variable' if tensor.value.is_variable else 'boundary'}"


def _kernel(kernel: Kernel, names: Mapping[Tensor, str]) -> str:
    if kernel.chain:
        return " | ".join(_kernel(member, names) for member in kernel.chain)
    operands = [_operand(each, names) for each in (kernel.ifm, kernel.ifm2) if each is not None]
    call = f"{kernel.operation.value}({', '.join(operands[:: -1 if kernel.swap else 1])})"
    return " ".join((_operand(kernel.ofm, names), "=", call, *_window(kernel), *_output(kernel)))


def _operand(operand: View | Scalar, names: Mapping[Tensor, str]) -> str:
    """A part of a tensor is `[shape @offset /stride_y,stride_x]`."""
    zero_point = f" zp={operand.zero_point}" if operand.zero_point else ""
    if isinstance(operand, Scalar):
        return f"{operand.value}{zero_point}"
    text, whole = names[operand.tensor], whole_view(operand.tensor)
    if _geometry(operand) != _geometry(whole):
        text += f"[{_size(operand.shape)} @{operand.offset} /{operand.stride_y},{operand.stride_x}]"
    return text + ("" if operand.dtype is whole.dtype else f" as {operand.dtype}") + zero_point


def _geometry(view: View) -> tuple[Size, int, int, int]:
    view = make_view(view, view.shape, view.offset, view.stride_y, view.stride_x)
    return view.shape, view.offset, view.stride_y, view.stride_x


def _window(kernel: Kernel) -> Iterator[str]:
    window = kernel.window
    for name, pair, default in (
        ("window", (window.height, window.width), 1),
        ("stride", (window.stride_y, window.stride_x), 1),
        ("dilation", (window.dilation_y, window.dilation_x), 1),
        ("pad", (window.pad_top, window.pad_left), 0),
    ):
        if pair != (default, default):
            yield f"{name}={_size(pair)}"
    if window.upscale is not Upscale.NONE:
        yield f"upscale={window.upscale.value}"
    for name, (step, offset, unit) in zip("yx", kernel.sampling, strict=False):
        yield f"{name}=({step}i{offset:+})/{unit}"
    if weights := kernel.weights:
        arrays = weights.values, weights.biases, weights.multipliers, weights.shifts
        digest = _digest(b"".join(array.tobytes() for array in arrays))
        yield f"weights={_size(weights.values.shape)}{digest}"


def _output(kernel: Kernel) -> Iterator[str]:
    if kernel.operand_scales != OperandScales():
        left, right, headroom = kernel.operand_scales
        yield f"operand_scales={_scale(left)},{_scale(right)} headroom={headroom}"
    if kernel.scale not in (None, UNIT):
        yield f"scale={_scale(kernel.scale or UNIT)}"
    if kernel.rounding is not Rounding.DOUBLE:
        yield f"rounding={kernel.rounding.value}"
    activation, widest = kernel.activation, full_range(kernel.ofm.dtype)
    if (activation.low, activation.high) != (widest.low, widest.high):
        yield f"clamp={activation.low}..{activation.high}"
    if activation.table:
        yield f"table={_digest(activation.table)}"
    if activation.builtin:
        yield activation.builtin
    if activation.wraps:
        yield "wraps"


def _size(lengths: tuple[int, ...]) -> str:
    return "x".join(map(str, lengths))


def _scale(scale: Scale) -> str:
    return f"{scale.multiplier}>>{scale.shift}"


def _digest(data: bytes) -> str:
    return f"#{zlib.crc32(data):08x}"
