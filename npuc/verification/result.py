"""What `verify` found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from npuc.ir import Array, SourceOp
from npuc.verification.onnx_runtime import Distance
from npuc.wording import count, operator_number, short_name, some, tally

_MOST_LETTERS = 100


class Difference(NamedTuple):
    """`differing` of `compared` values are unequal, by at most `largest` in stored units."""

    differing: int
    compared: int
    largest: float

    def __str__(self) -> str:
        return f"{self.differing:,} of {self.compared:,} values differ, by up to {self.largest:g}"


def difference(expected: Array, found: Array) -> Difference:
    """NaN equals NaN here."""
    expected, found = expected.ravel(), found.ravel()
    unequal = expected != found
    if expected.dtype.kind == "f":
        unequal &= ~(np.isnan(expected) & np.isnan(found))
    gaps = np.abs(expected[unequal].astype(np.complex128) - found[unequal])
    return Difference(len(gaps), len(expected), float(gaps.max(initial=0)))


class Mismatch(NamedTuple):
    """An output that differs. `call` says on which input."""

    call: str
    position: int
    name: str
    difference: Difference

    def __str__(self) -> str:
        return f"output_{self.position} ({self.name!r}) on {self.call}: {self.difference}"


class Fault(NamedTuple):
    """The first source operator whose result differs, of those that the compiled file shows."""

    call: str
    operator: SourceOp
    difference: Difference

    def __str__(self) -> str:
        subgraph, position, kind, name = self.operator
        where = f"operator {position}" + (f" of subgraph {subgraph}" if subgraph else "")
        return f"first fault: {where}, {kind} {name!r}, on {self.call}: {self.difference}"


@dataclass(frozen=True)
class Verification:
    """The result of `calls` calls, in which `inner_tensors` source tensors were compared too.

    The calls end with the first that has `mismatches`. `failure` is any other fault of the
    compiled model: another interface, a hazard in its commands, or contents altered since it was
    written. `warning` is set unless the pair is a source and a compiled model, and fails nothing.
    `left_out` are the source's operators that the host cannot run: all around them was compared,
    but the check is not complete, and so has not `passed`. `distance` is set for an ONNX source:
    how far its import is from ONNX Runtime, which fails nothing.
    """

    calls: int = 0
    inner_tensors: int = 0
    mismatches: tuple[Mismatch, ...] = ()
    fault: Fault | None = None
    failure: str | None = None
    warning: str | None = None
    left_out: tuple[SourceOp, ...] = ()
    distance: Distance | None = None

    @property
    def differs(self) -> bool:
        return bool(self.mismatches or self.fault or self.failure)

    @property
    def passed(self) -> bool:
        return not (self.differs or self.left_out)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        lines = self._verdict(), self.distance, self.warning and f"Warning: {self.warning}."
        return "\n".join(str(line) for line in lines if line)

    def _verdict(self) -> str:
        calls = count(self.calls, "input")
        if self.passed:
            inner = f" and {count(self.inner_tensors, 'inner tensor')}"
            compared = f"every output{inner if self.inner_tensors else ''}"
            to = " to the imported model" if self.distance else ""
            return f"Identical{to} on {calls}: {compared} (simulated on the host)."
        if not self.differs:
            kinds = tally(op.kind[:_MOST_LETTERS] for op in self.left_out)
            where = some(
                [f"{operator_number(op._asdict())} {short_name(op.name)}" for op in self.left_out],
                5,
            )
            return (
                f"Incomplete: no difference on {calls} in the outputs and "
                f"{count(self.inner_tensors, 'inner tensor')}, but not all could be run.\n"
                f"  left out, with no kernel on the host: {kinds} ({where})\n"
                "  their inputs were compared, and seeded noise stood in for their results\n"
                "  a plugin can supply a kernel through the npuc_executors hook"
            )
        lines = [str(each) for each in (*self.mismatches, self.fault, self.failure) if each]
        if not self.mismatches and not self.failure:
            lines.append(f"the outputs hide this on {calls}, but other inputs may show it")
        return "\n  ".join(["Mismatch: the compiled model does not equal its source.", *lines])
