"""A node as its rule sees it. Whatever a file may have got wrong is checked as it is read."""

from __future__ import annotations

import builtins
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from npuc.importers.onnx.schema import messages
from npuc.ir import Array, Value
from npuc.ir.shapes import MalformedError, axis_of, require


class NotImportableError(Exception):
    """A sound node that npuc has no rule for. The message follows its type: "with dilations"."""


def importable(condition: object, reason: str) -> None:
    if not condition:
        raise NotImportableError(reason)


@dataclass(frozen=True)
class Node:
    type: str
    inputs: Sequence[Value | None]
    attributes: Mapping[str, messages.AttributeProto]
    outputs: Sequence[str]
    opset: builtins.int

    def optional(self, index: builtins.int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: builtins.int) -> Value:
        value = self.optional(index)
        if value is None:
            raise MalformedError(f"lacks its input {index}")
        return value

    @property
    def operands(self) -> list[Value]:
        return [self.input(index) for index in range(max(len(self.inputs), 1))]

    def array(self, index: builtins.int, what: str) -> Array:
        """The contents of an input that must be constant."""
        data = self.input(index).data
        if data is None:
            raise NotImportableError(f"with computed {what}")
        return data

    def scalar(self, index: builtins.int, what: str) -> Any:
        data = self.array(index, what)
        require(data.size == 1, f"has {data.size} values for its {what}")
        return data.item()

    def indices(self, index: builtins.int, name: str) -> list[builtins.int] | None:
        """What later opsets give as an input, and earlier ones as an attribute."""
        if self.optional(index) is None:
            return self.ints(name) if name in self.attributes else None
        data = self.array(index, name)
        require(data.dtype.kind in "iu", f"has {data.dtype} {name}")
        return [builtins.int(each) for each in data.flat]

    def needed(self, index: builtins.int, name: str) -> list[builtins.int]:
        found = self.indices(index, name)
        if found is None:
            raise MalformedError(f"lacks its {name}")
        return found

    def _attribute(self, name: str, kind: builtins.int, field: str, default: Any) -> Any:
        if name not in self.attributes:
            require(default is not None, f"lacks its {name}")
            return default
        require(self.attributes[name].type == kind, f"has the wrong type of {name}")
        return getattr(self.attributes[name], field)

    def int(self, name: str, default: builtins.int | None = None) -> builtins.int:
        return builtins.int(self._attribute(name, messages.AttributeProto.INT, "i", default))

    def ints(self, name: str, default: Sequence[builtins.int] | None = None) -> list[builtins.int]:
        return list(self._attribute(name, messages.AttributeProto.INTS, "ints", default))

    def float(self, name: str, default: builtins.float | None = None) -> builtins.float:
        value = builtins.float(self._attribute(name, messages.AttributeProto.FLOAT, "f", default))
        require(not np.isnan(value), f"has the {name} {value}")
        return value

    def floats(self, name: str) -> list[builtins.float]:
        return list(self._attribute(name, messages.AttributeProto.FLOATS, "floats", None))

    def text(self, name: str, default: str, most_letters: builtins.int = 40) -> str:
        stored = self._attribute(name, messages.AttributeProto.STRING, "s", default.encode())
        return str(stored[:most_letters], errors="replace")

    def texts(self, name: str) -> list[str]:
        stored = self._attribute(name, messages.AttributeProto.STRINGS, "strings", ())
        return [str(each, errors="replace") for each in stored]

    def tensor(self, name: str) -> messages.TensorProto:
        tensor: messages.TensorProto = self._attribute(
            name, messages.AttributeProto.TENSOR, "t", None
        )
        return tensor

    def axis(self, default: builtins.int | None = None) -> builtins.int:
        """The attribute `axis`, counted from the front of the first input."""
        return axis_of(self.int("axis", default), len(self.input(0).shape))
