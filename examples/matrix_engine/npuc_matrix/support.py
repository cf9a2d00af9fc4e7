"""What the engine can run: int8 dense layers, alone or with a ReLU."""

from __future__ import annotations

from collections.abc import Iterator

from npuc.backend import Claim, Refusal
from npuc.ir import DType, Function, Op


def annotate(function: Function) -> Iterator[Claim | Refusal]:
    results = set(function.results)
    for op in function.ops:
        if refusal := _refusal(op):
            yield refusal
            continue
        yield Claim((op,))
        # The host prefers the larger claim, and falls back on the other if the ReLU is pinned away.
        if op.output not in results and (relu := relu_after(op)):
            yield Claim((op, relu), pattern="dense-relu")


def relu_after(dense: Op) -> Op | None:
    """The layer's only reader, if it is a ReLU that does not rescale, and so just a clamp."""
    if len(dense.output.users) != 1 or dense.attrs.fused_activation_function != "NONE":
        return None
    (user,) = dense.output.users
    return user if user.kind == "RELU" and user.output.type == dense.output.type else None


def _refusal(op: Op) -> Refusal | None:
    if op.kind != "FULLY_CONNECTED":
        return Refusal(op, "dense-only", f"the engine runs only dense layers, not {op.kind}")
    weights = op.input(1)
    for value in (op.input(0), weights, op.output):
        if value.dtype is not DType.INT8:
            reason = f"it computes in {value.dtype}, and the engine only in int8"
            return Refusal(op, "int8", reason, str(value.dtype), "int8", "quantize it to int8")
    if [value.data is not None for value in op.operands] not in ([0, 1], [0, 1, 1]):
        return Refusal(op, "constants", "its weights and bias must be constant, and its input not")
    if weights.zero_point:
        reason = f"its weights have the zero point {weights.zero_point}, and the engine needs 0"
        remedy = "quantize the weights symmetrically"
        return Refusal(op, "symmetric-weights", reason, str(weights.zero_point), "0", remedy)
    return None
