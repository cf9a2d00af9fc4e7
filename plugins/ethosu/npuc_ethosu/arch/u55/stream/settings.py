"""Finds the unconfirmed settings in finished commands, and rewrites away those that only hurry."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from npuc.ir import DType
from npuc_ethosu.arch.fields import UPSCALES
from npuc_ethosu.arch.settings import Setting
from npuc_ethosu.arch.u55.commands import KERNEL_OPERATIONS, Code
from npuc_ethosu.arch.u55.stream.fields import ACTIONS, Registers
from npuc_ethosu.arch.u55.stream.operands import Operands, read_operands
from npuc_ethosu.arch.unconfirmed import NATURAL_ROUNDING, is_seen_pair, stride_settings
from npuc_ethosu.arch.words import FIRST_REGISTER
from npuc_ethosu.ir.program import Operation, Upscale

Commands = Sequence[tuple[Code, int]]

_OPERATIONS: dict[tuple[Code, int], Operation] = {a: operation for operation, a in ACTIONS.items()}
_NATURAL = 2
_ZERO_INSERTION = UPSCALES.index(Upscale.ZEROS)


def find_settings(commands: Commands) -> dict[Setting, list[int]]:
    """For each setting in use, the indices of the actions that have it."""
    found: dict[Setting, list[int]] = {}
    registers: Registers = dict.fromkeys(Code, 0)
    previous: Operands | None = None
    for index, (code, value) in enumerate(commands):
        if code >= FIRST_REGISTER:
            registers[code] = value
        elif code is Code.STOP:
            break
        elif code is Code.DMA_WAIT and value & 0xF:
            found.setdefault(Setting.DMA_WAIT_1, []).append(index)
        elif operation := _OPERATIONS.get((code, value)):
            operands = read_operands(operation, registers)
            for setting in _of_kernel(operation, operands, previous, registers):
                found.setdefault(setting, []).append(index)
            previous = operands
    return found


def _of_kernel(
    operation: Operation, operands: Operands, previous: Operands | None, registers: Registers
) -> Iterator[Setting]:
    ifm = operands.inputs[0]
    for each in operands.inputs:
        if not each.layout.bricks:
            yield from stride_settings(each.layout.axes, each.layout.run_bytes)
    if registers[Code.IFM_UPSCALE] == _ZERO_INSERTION and ifm.wraps:
        yield Setting.ROLLING_ZERO_INSERTION
    is_natural = registers[Code.OFM_PRECISION] >> 14 == _NATURAL
    # Vela's SVDF has that mode in an ADD that does not shift, and so has nothing to round.
    is_plain_sum = operation is Operation.ADD and not registers[Code.OFM_SCALE] >> 32
    if is_natural and operation in NATURAL_ROUNDING and not is_plain_sum:
        yield NATURAL_ROUNDING[operation]
    is_1x1 = not (registers[Code.KERNEL_HEIGHT_M1] or registers[Code.KERNEL_WIDTH_M1])
    types = _type(registers[Code.IFM_PRECISION], 2), _type(registers[Code.OFM_PRECISION], 1)
    if not is_seen_pair(operation, is_1x1, *types):
        yield Setting.TYPE_PAIRS
    if (
        previous
        and registers[Code.BLOCKDEP]
        and any(each.reshapes(previous.output) for each in operands.inputs)
    ):
        yield Setting.RESHAPED_BLOCKDEP


def _type(precision: int, size_shift: int) -> DType:
    size = precision >> size_shift & 3
    if size == 0:
        return DType.INT8 if precision & 1 else DType.UINT8
    return DType.INT16 if size == 1 else DType.INT32


def with_blockdep_0(commands: Commands, indices: Sequence[int]) -> list[tuple[Code, int]]:
    """The kernel operations at `indices` wait for the whole of the one before."""
    waiting, rewritten = set(indices), []
    given, current = 0, None
    for index, (code, value) in enumerate(commands):
        if code is Code.BLOCKDEP:
            given = value
            continue
        if code in KERNEL_OPERATIONS and current != (wanted := 0 if index in waiting else given):
            rewritten.append((Code.BLOCKDEP, current := wanted))
        rewritten.append((code, value))
    return rewritten


def with_dma_wait_0(commands: Commands) -> list[tuple[Code, int]]:
    """Where the DMA that may stay running has only just started, it starts after the wait."""
    rewritten: list[tuple[Code, int]] = []
    just_started = None
    for code, value in commands:
        if code is Code.DMA_WAIT and value:
            rewritten.insert(len(rewritten) if just_started is None else just_started, (code, 0))
            continue
        if code < FIRST_REGISTER:
            just_started = len(rewritten) if code is Code.DMA_START else None
        rewritten.append((code, value))
    return rewritten
