"""Names the source operator that a buffer or a cost belongs to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from npuc.ir import Module, Op, SourceOp, SourceTensor, Value
from npuc.ir.analyses import all_values
from npuc.memory import Owner


def _constant_bytes(op: Op) -> int:
    return sum(value.type.size_bytes for value in op.operands if value.data is not None)


class Owners:
    """Finds operators and tensors by their numbers in the file.

    An importer may have written one source operator as several. `ops` has the last of them.
    """

    def __init__(self, source: Module) -> None:
        self.ops = {
            s: op for function in source.functions for op in function.ops for s in op.sources
        }
        self.constant_bytes: Counter[SourceOp] = Counter()
        for op in (op for function in source.functions for op in function.ops):
            self.constant_bytes.update(dict.fromkeys(op.sources, _constant_bytes(op)))
        self._params = {value for function in source.functions for value in function.params}
        self._tensors = {
            value.source[:2]: value
            for function in source.functions
            for value in all_values(function)
            if value.source
        }

    def worker(self, fused: Sequence[SourceOp]) -> SourceOp:
        """Of fused operators, the one with the most weights does the work."""
        return max(fused, key=self.constant_bytes.__getitem__)

    def describe(self, owner: Owner | None) -> dict[str, Any]:
        """A buffer's `role` and `operator` in the report."""
        role, operator = self._resolve(owner or Owner())
        return {"role": role, "operator": list(operator[:2]) if operator else None}

    def _resolve(self, owner: Owner) -> tuple[str, SourceOp | None]:
        worker = self.worker(owner.sources) if owner.sources else None
        if owner.is_weights:
            return "weights", worker
        value = self._value(owner.tensor)
        if owner.is_state or (value and value.is_variable):
            users = [each for op in value.users for each in op.sources] if value else []
            return "state", users[0] if users else worker
        if value and value.producer and value.producer.sources:
            return "output", value.producer.sources[-1]
        return ("input", None) if value in self._params else ("work", worker)

    def _value(self, tensor: SourceTensor | None) -> Value | None:
        return self._tensors.get(tensor[:2]) if tensor else None
