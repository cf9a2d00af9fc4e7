"""Steps through a command stream, setting registers and decoding each action with them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import IntEnum
from typing import TypeVar

from npuc_ethosu.arch.words import TWO_WORDS
from npuc_ethosu.simulator.faults import CommandError, SimulationError
from npuc_ethosu.simulator.registers import Registers

_Operation = TypeVar("_Operation")

_IS_REGISTER = 0x100  # this bit of a code is set in one-word settings, and clear in two-word ones


def actions(
    commands: Iterable[tuple[int, tuple[IntEnum, int]]],
    registers: Registers,
    largest_parameters: Mapping[str, int],
    decode: Callable[[int, str, int], _Operation],
) -> Iterator[_Operation]:
    """What `decode` makes of each action's word, name and parameter, up to and with the STOP."""
    for word, (code, value) in commands:
        name = code.name
        if bool(code & _IS_REGISTER) != bool(code & TWO_WORDS):
            registers[name] = value
            continue
        try:
            if value > largest_parameters.get(name, value):
                raise CommandError(f"its parameter is {value}, which does not fit its field")
            yield decode(word, name, value)
        except CommandError as fault:
            raise fault.at(name, word) from None
        if name == "STOP":
            return
    raise SimulationError("the Ethos-U command stream ends without a STOP")
