"""The rules for handing values from one kernel operation to the next, inside the NPU."""

from __future__ import annotations

from collections.abc import Sequence

from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.u85.operations import Kernel, Start, Unit

_MOST_MEMBERS = 4
_MOST_MEMORY_INPUTS = 3


def check_chain(earlier: Sequence[Kernel], op: Kernel) -> None:
    """`earlier` are the members of the chain that `op` continues, if it does."""
    if op.ofm.buffer is not None:
        if op.unit is Unit.RESIZE or op.name == "PASS":
            raise CommandError("it cannot start a chain")
        if len(earlier) + 2 > _MOST_MEMBERS:
            raise CommandError(f"a chain has at most {_MOST_MEMBERS} members")
        if op.ofm.buffer != len(earlier):
            raise CommandError(f"it fills chaining buffer {op.ofm.buffer}, not {len(earlier)}")
    chained = {name: operand for name, operand in op.inputs.items() if operand.buffer is not None}
    if not earlier:
        if chained:
            raise CommandError("an input is chained, but no operation has filled its buffer")
        return
    previous = earlier[-1]
    if not chained:
        raise CommandError(f"it does not take the chained OFM at word {previous.word}")
    for name, operand in chained.items():
        if operand.buffer != previous.ofm.buffer:
            raise unconfirmed(f"{name} is in chaining buffer {operand.buffer}, not the last filled")
        if operand.element != previous.ofm.element:
            raise CommandError(f"{name} is {operand.element}, but was left {previous.ofm.element}")
    _check_member(earlier, op)


def _check_member(earlier: Sequence[Kernel], op: Kernel) -> None:
    _check_same("chain", _chain_settings(earlier[0]), _chain_settings(op))
    if sum(len(member.maps) for member in (*earlier, op)) > _MOST_MEMORY_INPUTS:
        raise CommandError(f"a chain has at most {_MOST_MEMORY_INPUTS} inputs in memory")
    if op.ofm.is_rearranged:
        raise unconfirmed("a chain's OFM is transposed or reversed")


def check_kept_accumulators(previous: Kernel | None, op: Kernel) -> None:
    is_kept = op.start is Start.KEPT
    if (is_kept or not op.ofm.is_produced) and any(map(int.__gt__, op.size, op.block)):
        raise CommandError(
            f"accumulators are kept for one block, and the OFM {op.size} is more than {op.block}"
        )
    if is_kept:
        if previous is None or previous.ofm.is_produced:
            raise CommandError("it starts from kept accumulators, but the last operation kept none")
        _check_same("kept accumulators", _accumulator_settings(previous), _accumulator_settings(op))


def _chain_settings(op: Kernel) -> dict[str, object]:
    return {
        "OFM size": op.size,
        "block": op.block,
        "micro-block": op.micro_block.size,
        "BLOCKDEP": op.block_dependency,
    }


def _accumulator_settings(op: Kernel) -> dict[str, object]:
    return {
        "OFM size": op.size,
        "block height": op.block.height,
        "block width": op.block.width,
        "micro-block": op.micro_block.size,
        "accumulator width": op.accumulator_bits,
    }


def _check_same(owner: str, wanted: dict[str, object], found: dict[str, object]) -> None:
    for name, value in found.items():
        if value != wanted[name]:
            raise CommandError(f"its {name} is {value}, but that of the {owner} is {wanted[name]}")
