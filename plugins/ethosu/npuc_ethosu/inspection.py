"""What can be read from an `ethos-u` operator of a compiled file, npuc's or Vela's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from npuc.backend import Inspection
from npuc.ir import Op
from npuc.target import Target
from npuc_ethosu.arch.payload import parse_payload
from npuc_ethosu.arch.restraint import unconfirmed
from npuc_ethosu.arch.words import StreamError
from npuc_ethosu.options import Options


def inspect(op: Op, target: Target | None) -> Inspection:
    """Cycles are estimated only with a target, which gives the memories."""
    operand = op.inputs[0] if op.inputs else None
    if operand is None or operand.data is None:
        raise StreamError("an ethos-u operator has no payload as its first input")
    data = operand.data.tobytes()
    payload = parse_payload(data)
    uses = target.backends if target else ()
    allow = next((use.options.allow for use in uses if isinstance(use.options, Options)), ())
    npu = Options(payload.accelerator, allow=allow).npu
    stream = npu.read_stream(payload.stream)

    def listing() -> Sequence[str]:
        from npuc_ethosu.simulator.driver import listing

        return listing(data)

    if target is None:
        return Inspection(npu.name, None, listing, unconfirmed=unconfirmed(stream.settings(), npu))
    cycles = stream.estimate(replace(target, weight_memories=())).cycles  # Only C uses those.
    return Inspection(
        npu.name,
        cycles,
        listing,
        _mismatches(npu.name, target),
        unconfirmed(stream.settings(), npu),
    )


def _mismatches(name: str, target: Target) -> tuple[str, ...]:
    present = [
        use.options.accelerator for use in target.backends if isinstance(use.options, Options)
    ]
    if name in present:
        return ()
    has = present[0] if present else "no Ethos-U"
    board = f"is {has}" if has == target.name else f"{target.name} has {has}"
    return (
        f"the model is compiled for {name}, but the target {board}: "
        "on the board, every invoke would fail",
    )
