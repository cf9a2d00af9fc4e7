"""How a lowering says what it takes, and why it does not take an operator.

A rule is checked by the code that depends on it. Annotation lowers each operator on trial, so that
whatever is claimed can be lowered.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from npuc.backend import Refusal
from npuc.ir import Array, DType, Op, Value
from npuc_ethosu.ir.program import Operation

if TYPE_CHECKING:
    from npuc_ethosu.arch import Limits
    from npuc_ethosu.lower.builder import Builder

BYTES = (DType.INT8, DType.UINT8)
QUANTIZED = (*BYTES, DType.INT16)
INTEGERS = (*QUANTIZED, DType.INT32)
MAX_KERNELS = 4096


class Rule(NamedTuple):
    """`subject` must be `limit`: the user reads "<subject> is <found>, but must be <limit>"."""

    name: str
    subject: str
    limit: str
    remedy: str

    def require(self, holds: object, found: object) -> None:
        if not holds:
            raise UnsupportedError(self, found)

    def refusal(self, op: Op, found: str) -> Refusal:
        reason = f"{self.subject} is {found}, but must be {self.limit}"
        return Refusal(op, self.name, reason, found, self.limit, self.remedy)


class UnsupportedError(Exception):
    """An operator breaks `rule`."""

    def __init__(self, rule: Rule, found: object) -> None:
        super().__init__(rule.name, found)
        self.rule = rule
        self.found = str(found)


class Lowering(NamedTuple):
    """How operators of some kinds become kernels; `method` and `rules` are for the manual.

    `types` are those that input number `operand` may have; `other_operands` are activations too.
    Operators that only move elements set `quantized` to False, since they need no scales. It holds
    only on an NPU that has the operations that it `needs`, and there it goes before any other.
    """

    kinds: tuple[str, ...]
    run: Callable[[Op, Builder], None]
    method: str
    rules: tuple[Rule, ...] = ()
    types: tuple[DType, ...] = QUANTIZED
    operand: int = 0
    quantized: bool = True
    other_operands: tuple[int, ...] = ()
    stateful: bool = False
    needs: tuple[Operation, ...] = ()
    needs_resources: bool = False

    def holds_with(self, limits: Limits) -> bool:
        has_state = limits.holds_resources or not self.needs_resources
        return has_state and limits.operations.issuperset(self.needs)


CONVERT_AGAIN = "convert the model again: TFLite's converter does not write such an operator"

SHAPES = Rule(
    "shapes", "a shape", "consistent with the operator's other tensors and options", CONVERT_AGAIN
)
MATCHING_TYPES = Rule(
    "matching-types",
    "the combination of types",
    "one that the operator is defined for",
    "quantize all of the operator's inputs and outputs to one type",
)
CONSTANT = Rule(
    "constant-parameter",
    "a parameter (weights, bias, axis, bounds or padding)",
    "a constant",
    "compute it when the model is converted, and give the model's inputs fixed shapes",
)
KERNEL_COUNT = Rule(
    "operation-count",
    "the number of NPU operations that it needs",
    f"at most {MAX_KERNELS}, beyond which their commands cost more time and flash than they save",
    "use a smaller batch or sequence, or keep the channels as the last axis",
)
CONFIRMED = Rule(
    "unconfirmed-setting",
    "a hardware setting that it needs",
    "one that has been seen to run or that the target allows, under --conservative",
    "run `npuc probe` on the board, and allow the setting in the target if it passes",
)


def constant(value: Value) -> Array:
    if value.data is None:
        raise UnsupportedError(CONSTANT, f"computed at run time ({value.name!r})")
    return value.data


def integers(value: Value, count: int | None = None) -> list[int]:
    """The elements of a constant such as an axis or a list of bounds."""
    data = constant(value)
    MATCHING_TYPES.require(data.dtype.kind in "iu", f"{value.dtype} for an index")
    SHAPES.require(count in (None, data.size), list(value.shape))
    return [int(element) for element in data.flat]


def axis_of(axis: int, rank: int) -> int:
    """`axis`, counted from the front."""
    SHAPES.require(-rank <= axis < rank, f"of rank {rank} for axis {axis}")
    return axis % rank


def require_rank(rank: int, *values: Value) -> None:
    for value in values:
        SHAPES.require(len(value.shape) == rank, list(value.shape))


def require_one_type(*values: Value) -> None:
    if any(value.dtype is not values[0].dtype for value in values):
        raise UnsupportedError(MATCHING_TYPES, ", ".join(str(value.dtype) for value in values))
