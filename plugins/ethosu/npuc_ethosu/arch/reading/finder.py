"""Follows a stream's registers, and rewrites away the settings that only let commands overlap."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from npuc_ethosu.arch.reading.operands import Operand
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.unconfirmed import stride_settings
from npuc_ethosu.arch.words import FIRST_REGISTER

_Code = TypeVar("_Code", bound=IntEnum)


class Sighting(NamedTuple):
    """A kernel command: its feature maps in memory, and the settings of its generation's own.

    One that `hands_on` its result is followed by another member of its chain.
    """

    inputs: list[Operand]
    output: Operand | None
    settings: Iterable[Setting]
    hands_on: bool = False


class Finder(ABC, Generic[_Code]):
    """For one stream. A generation gives its command table, and reads its kernel commands."""

    codes: type[_Code]
    kernel_codes: frozenset[_Code]
    seen_dma_wait: int  # the most DMAs that a wait of Vela's leaves running
    longer_dma_wait: Setting

    def __init__(self, commands: Sequence[tuple[_Code, int]]) -> None:
        self._commands = commands
        self._blockdep, self._dma_wait = self.codes["BLOCKDEP"], self.codes["DMA_WAIT"]

    @abstractmethod
    def sighting(self, code: _Code, mode: int, registers: Mapping[_Code, int]) -> Sighting: ...

    @cached_property
    def found(self) -> dict[Setting, list[int]]:
        """For each setting in use, the indices of the actions that have it."""
        found: dict[Setting, list[int]] = {}
        registers, stop = dict.fromkeys(self.codes, 0), self.codes["STOP"]
        written: Operand | None = None
        chain: list[int] = []
        reshapes = False
        for index, (code, value) in enumerate(self._commands):
            if code >= FIRST_REGISTER:
                registers[code] = value
            elif code is stop:
                break
            elif code is self._dma_wait and value & 0xF > self.seen_dma_wait:
                found.setdefault(self.longer_dma_wait, []).append(index)
            elif code in self.kernel_codes:
                inputs, output, settings, hands_on = self.sighting(code, value, registers)
                for setting in {*settings, *_of_strides(inputs)}:
                    found.setdefault(setting, []).append(index)
                if written and registers[self._blockdep] and not reshapes:
                    reshapes = any(each.reshapes(written) for each in inputs)
                chain.append(index)
                if not hands_on:
                    if reshapes:
                        found.setdefault(Setting.RESHAPED_BLOCKDEP, []).extend(chain)
                    written, chain, reshapes = output, [], False
        return found

    def without(self, setting: Setting) -> list[tuple[_Code, int]] | None:
        if setting is Setting.RESHAPED_BLOCKDEP:
            return self._with_blockdep_0(set(self.found.get(setting, ())))
        return self._with_seen_dma_waits() if setting is self.longer_dma_wait else None

    def _with_blockdep_0(self, waiting: set[int]) -> list[tuple[_Code, int]]:
        rewritten: list[tuple[_Code, int]] = []
        given, current, kernel_codes = 0, None, self.kernel_codes
        for index, command in enumerate(self._commands):
            code, value = command
            if code is self._blockdep:
                given = value
                continue
            if code in kernel_codes and current != (wanted := 0 if index in waiting else given):
                rewritten.append((self._blockdep, current := wanted))
            rewritten.append(command)
        return rewritten

    def _with_seen_dma_waits(self) -> list[tuple[_Code, int]]:
        """DMAs that may stay running and have only just started now start after the wait."""
        rewritten: list[tuple[_Code, int]] = []
        starts: list[int] = []
        start, seen = self.codes["DMA_START"], self.seen_dma_wait
        for code, value in self._commands:
            if code is self._dma_wait and value > seen:
                place = starts[seen - value] if value - seen <= len(starts) else len(rewritten)
                rewritten.insert(place, (code, seen))
                starts = []
                continue
            if code < FIRST_REGISTER:
                starts = [*starts, len(rewritten)] if code is start else []
            rewritten.append((code, value))
        return rewritten


def _of_strides(inputs: Iterable[Operand]) -> Iterable[Setting]:
    for layout, _ in inputs:
        if not layout.bricks:
            yield from stride_settings(layout.axes, layout.run_bytes)
