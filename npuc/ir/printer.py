"""The IR as text: one line an operator, with values numbered in order so that it is stable.

func @0(%0: int8[1,8,8,3] q(0.05,-3)) {
  %1: int8[1,4,4,3] q(0.05,-3) = MAX_POOL_2D(%0) stride_h=2 stride_w=2 on npu
  return %1
}
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from npuc.ir.graph import Function, Module, Op, Value
from npuc.ir.types import Device, TensorType

_MOST_SHOWN_ELEMENTS = 8


def format_module(module: Module, *, names: bool = True) -> str:
    """With `names`, each line ends with the names of what it defines, as a comment."""
    labelled: list[tuple[object, Function]] = list(enumerate(module.functions))
    labelled += [(region.name, region) for region in module.regions]
    return "\n".join(
        "".join(_Printer(module.offsets, names).lines(function, label))
        for label, function in labelled
    )


def format_type(type: TensorType) -> str:
    sizes = ["?" if axis in type.open_axes else str(n) for axis, n in enumerate(type.shape)]
    text, quantization = f"{type.dtype}[{','.join(sizes)}]", type.quantization
    if quantization is None:
        return text
    if quantization.per_channel:
        return f"{text} q(axis {quantization.axis})"
    return f"{text} q({quantization.scale:.4g},{quantization.zero_point})"


def _device(device: Device) -> str:
    backend = f" on {device.backend}" if device.backend else ""
    return backend + (f" in {device.memory}" if device.memory else "")


def _attribute(value: Any) -> str:
    if isinstance(value, Function):
        return f"@{value.name}"
    if isinstance(value, tuple):
        return f"[{','.join(map(_attribute, value))}]"
    if isinstance(value, bytes):
        return f"<{len(value)} bytes>"
    if isinstance(value, str):
        return value if value.isidentifier() else repr(value)
    return f"{value:.6g}" if isinstance(value, float) else str(value)


class _Printer:
    def __init__(self, offsets: Mapping[Value, int], names: bool) -> None:
        self._offsets = offsets
        self._names = names
        self._numbers: dict[Value, int] = {}

    def lines(self, function: Function, label: object) -> Iterator[str]:
        params = ", ".join(self._define(value) for value in function.params)
        head = f"func @{label}({params}){_device(Device(function.backend))} {{"
        yield self._line(head, function.params)
        for op in function.ops:
            yield self._line(f"  {self._op(op)}", list(op.outputs))
        yield f"  return {', '.join(map(self._use, function.results))}".rstrip() + "\n}\n"

    def _line(self, text: str, defined: list[Value]) -> str:
        if self._names and defined:
            text += f"  # {', '.join(repr(value.name) for value in defined)}"
        return text + "\n"

    def _op(self, op: Op) -> str:
        kind = op.kind if op.kind.isprintable() else repr(op.kind)
        text = f"{kind}({', '.join(map(self._use, op.inputs))})"
        for field, value in op.attrs._asdict().items() if op.attrs is not None else ():
            if (field, value) not in op.attrs._field_defaults.items():
                text += f" {field}={_attribute(value)}"
        outputs = ", ".join(self._define(value, op.device) for value in op.outputs)
        return (f"{outputs} = " if outputs else "") + text + _device(op.device)

    def _define(self, value: Value, implied: Device | None = None) -> str:
        """A value's device is shown unless it is that of its producer."""
        number = self._numbers.setdefault(value, len(self._numbers))
        device = _device(value.device) if value.device != implied else ""
        offset = f" at {self._offsets[value]}" if value in self._offsets else ""
        return f"%{number}: {format_type(value.type)}{device}{offset}"

    def _use(self, value: Value | None) -> str:
        if value is None:
            return "_"
        if value in self._numbers:
            return f"%{self._numbers[value]}"
        if value.data is None:
            return ("variable " if value.is_variable else "") + self._define(value)
        if value.data.size <= _MOST_SHOWN_ELEMENTS and not value.type.quantization:
            return str(value.data.tolist()).replace(" ", "")
        return f"const {format_type(value.type)}"
