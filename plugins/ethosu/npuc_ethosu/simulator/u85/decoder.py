"""Turns a command stream into operations, reading just the registers that each one uses."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from npuc_ethosu.arch.u85.commands import ElementwiseMode, PoolMode, ResizeMode, unpack
from npuc_ethosu.simulator.decoding import actions
from npuc_ethosu.simulator.faults import CommandError, unconfirmed
from npuc_ethosu.simulator.maps import Lattice, extent
from npuc_ethosu.simulator.operations import Control, Window
from npuc_ethosu.simulator.registers import Registers, choice, sign_extend
from npuc_ethosu.simulator.sizes import Size
from npuc_ethosu.simulator.u85 import operands
from npuc_ethosu.simulator.u85.npu import MicroBlock, Npu
from npuc_ethosu.simulator.u85.operations import (
    Activation,
    Input,
    Kernel,
    Operation,
    Sampling,
    Scaling,
    Start,
    Unit,
    WeightStreams,
)
from npuc_ethosu.simulator.u85.registers import ChainRegisters
from npuc_ethosu.simulator.u85.transfers import read_transfer

_POOLS = {
    PoolMode.MAX: "MAX_POOL",
    PoolMode.AVERAGE: "AVERAGE_POOL",
    PoolMode.REDUCE_SUM: "REDUCE_SUM",
    PoolMode.SUM: "SUM_POOL",
    PoolMode.NONE: "PASS",
    PoolMode.MIN: "MIN_POOL",
    PoolMode.ARGMAX_X: "ARGMAX_X",
    PoolMode.ARGMAX_Y: "ARGMAX_Y",
}
# Each command's unit, and the operation that each value of its parameter stands for.
_KERNELS: dict[str, tuple[Unit, dict[int, str]]] = {
    "CONV": (Unit.CONVOLUTION, {0: "CONV", 1: "MATMUL"}),
    "DEPTHWISE": (Unit.CONVOLUTION, {0: "DEPTHWISE"}),
    "POOL": (Unit.POOL, {mode.value: name for mode, name in _POOLS.items()}),
    "ELEMENTWISE": (Unit.ELEMENTWISE, {mode.value: mode.name for mode in ElementwiseMode}),
    "RESIZE": (Unit.RESIZE, {mode.value: mode.name for mode in ResizeMode}),
}
_LARGEST_PARAMETERS = {"DMA_START": 0, "DMA_WAIT": 3, "KERNEL_WAIT": 1, "PMU_MASK": 1}
_MICRO_AREAS = {0: (1, 1), 1: (1, 2), 2: (1, 4), 3: (2, 2), 4: (2, 4), 5: (4, 4)}
_UNARY = ("LRELU", "ABS", "CLZ", "NOT")
_GLOBAL_SCALE, _NO_OUTPUT = 0x100, 0x40


def decode(stream: bytes, npu: Npu) -> Iterator[Operation]:
    """The stream's actions in order, up to and including its STOP."""
    registers = ChainRegisters()
    return actions(unpack(stream), registers, _LARGEST_PARAMETERS, partial(_action, registers, npu))


def _action(registers: ChainRegisters, npu: Npu, word: int, name: str, value: int) -> Operation:
    if name == "BRANCH":
        raise CommandError("the simulator does not follow branches")
    if name == "DMA_START":
        return read_transfer(registers, word)
    if name not in _KERNELS:
        return Control(word, name, value)
    unit, names = _KERNELS[name]
    is_chained = operands.storage(registers, "OFM") is operands.Storage.CHAINED
    registers.begin_kernel(is_chained)
    op = _kernel(registers, npu, word, unit, choice(names, value, "its mode"))
    registers.end_kernel(is_chained)
    return op


def _kernel(registers: ChainRegisters, npu: Npu, word: int, unit: Unit, name: str) -> Kernel:
    size, block = registers.size("OFM"), registers.size("OFM_BLK")
    ofm, accumulators = operands.output(registers, size), registers["ACC_FORMAT"]
    if ofm.is_produced == bool(accumulators & _NO_OUTPUT):
        raise CommandError("ACC_FORMAT and OFM_PRECISION disagree on whether there is an output")
    start = choice(dict(enumerate(Start)), accumulators >> 4 & 3, "the accumulators' source")
    window, is_resize = _window(registers, unit), unit is Unit.RESIZE
    ifm: Input | None
    if unit is Unit.ELEMENTWISE:
        ifm, ifm2 = _elementwise_inputs(registers, name, size)
    else:
        ifm = _resized(registers) if is_resize else _ifm(registers, name, size, window)
        ifm2 = _ifm2(registers, name, start, size)
    is_global = registers["OFM_PRECISION"] & _GLOBAL_SCALE
    return Kernel(
        word=word,
        unit=unit,
        name=name,
        size=size,
        ifm=ifm,
        ifm2=ifm2,
        ofm=ofm,
        window=window,
        sampling=tuple(map(partial(_sampling, registers), "YX", block)) if is_resize else (),
        weights=_weights(registers, npu, name) if unit is Unit.CONVOLUTION else None,
        scales=None if is_global else _extent(registers, "SCALE", "SCALE"),
        input_scalings=_input_scalings(registers, name) if unit is Unit.ELEMENTWISE else (),
        scaling=operands.scaling(registers, "OFM"),
        activation=operands.activation(registers, ofm.element) if ofm.is_produced else Activation(),
        start=start,
        accumulator_bits=48 if accumulators & 1 else 32,
        block=block,
        micro_block=_micro_block(npu, accumulators >> 8),
        block_dependency=registers["BLOCKDEP"],
    )


def _window(registers: Registers, unit: Unit) -> Window:
    if unit in (Unit.CONVOLUTION, Unit.POOL):
        return registers.window()
    if registers.upscale():
        raise CommandError("IFM_UPSCALE is set, which only convolutions and pools allow")
    return Window()


def _ifm(registers: Registers, name: str, size: Size, window: Window) -> Input | None:
    if name != "PASS":
        return operands.memory_input(registers, "IFM", registers.ifm_size(size, window))
    if registers.element("IFM", 8).size_bytes != 1:
        raise unconfirmed("a pool without an IFM has an IFM_PRECISION of more than 8 bits")
    return None


def _ifm2(registers: Registers, name: str, start: Start, size: Size) -> Input | None:
    if name != "MATMUL":
        return operands.memory_input(registers, "IFM2", size) if start is Start.IFM2 else None
    if start is Start.IFM2:
        raise CommandError("IFM2 cannot hold both the weights and the accumulators' start")
    weights = Size(1, size.depth, registers["IFM_DEPTH_M1"] + 1)
    return operands.memory_input(registers, "IFM2", weights)


def _elementwise_inputs(
    registers: ChainRegisters, name: str, size: Size
) -> tuple[Input, Input | None]:
    ifm = operands.elementwise_input(registers, "IFM", size)
    ifm2 = None if name in _UNARY else operands.elementwise_input(registers, "IFM2", size)
    if any(operand and operand.buffer is not None for operand in (ifm, ifm2)):
        if "IFM_DEPTH_M1" in registers.fresh:
            raise CommandError("IFM_DEPTH_M1 is set for an operation with a chained input")
    elif ifm.map and (depth := registers["IFM_DEPTH_M1"] + 1) != ifm.map.size.depth:
        raise CommandError(f"IFM_DEPTH_M1 gives a depth of {depth}, not {ifm.map.size.depth}")
    return ifm, ifm2


def _input_scalings(registers: Registers, name: str) -> tuple[Scaling, ...]:
    """LRELU has one input, but a second scale for its negative values."""
    names = ("IFM",) if name in _UNARY and name != "LRELU" else ("IFM", "IFM2")
    return tuple(operands.scaling(registers, each) for each in names)


def _resized(registers: Registers) -> Input:
    if registers["IFM2_ZERO_POINT"]:
        raise CommandError("IFM2_ZERO_POINT must be 0")
    if any(registers[f"IFM_PAD_{side}"] for side in ("TOP", "LEFT", "BOTTOM", "RIGHT")):
        raise unconfirmed("the IFM is padded")
    names = "KERNEL_HEIGHT_M1", "KERNEL_WIDTH_M1", "IFM_DEPTH_M1"
    return operands.memory_input(registers, "IFM", Size(*(registers[name] + 1 for name in names)))


def _sampling(registers: Registers, axis: str, block_length: int) -> Sampling:
    unit, steps = registers[f"RESIZE_{axis}_SCALE_N_M1"] + 1, registers[f"RESIZE_{axis}"]
    offset = sign_extend(registers[f"RESIZE_{axis}_OFFSET"], 12)
    if not -unit <= offset < unit:
        raise CommandError(f"RESIZE_{axis}_OFFSET is {offset}/{unit}, a pixel or more")
    whole, rest = steps >> 32 & 15, steps & 0x7FF
    step = whole * unit + rest
    if rest >= unit or step == 0:
        raise CommandError(f"RESIZE_{axis} has the step {whole} + {rest}/{unit}")
    if (steps >> 36, steps >> 16 & 0x7FF) != divmod((block_length - 1) * step, unit):
        raise CommandError(f"the block step of RESIZE_{axis} is not {block_length - 1} steps")
    return Sampling(step, offset, unit)


def _weights(registers: Registers, npu: Npu, name: str) -> WeightStreams | None:
    bits, part_kernel_first = registers["WEIGHT_FORMAT"], bool(registers["KERNEL_STRIDE"] & 4)
    if name != "CONV" and bits:
        raise CommandError("WEIGHT_FORMAT must be 0: it is for a CONV with a weight stream")
    if name != "CONV" and part_kernel_first:
        raise unconfirmed("KERNEL_STRIDE asks for part-kernel-first")
    if name == "MATMUL":
        return None
    fast = bool(bits & 1)
    names = ["WEIGHT", "WEIGHT1", "WEIGHT2", "WEIGHT3"][: npu.weight_streams]
    if fast and any(registers[f"{other}_LENGTH"] for other in names[1:]):
        raise CommandError("the fast decoder has one stream, but another's length is not 0")
    streams = tuple(_extent(registers, "WEIGHT", each) for each in (names[:1] if fast else names))
    return WeightStreams(streams, fast, bool(bits & 0x10), part_kernel_first)


def _extent(registers: Registers, kind: str, name: str) -> Lattice:
    length = registers[f"{name}_LENGTH"]
    if length == 0:
        raise CommandError(f"{name}_LENGTH is 0")
    return extent(registers[f"{kind}_REGION"], registers[f"{name}_BASE"], length)


def _micro_block(npu: Npu, number: int) -> MicroBlock:
    height, width = choice(_MICRO_AREAS, number, "the micro-block")
    for micro_block in npu.micro_blocks:
        if micro_block.size[:2] == (height, width):
            return micro_block
    raise CommandError(f"this NPU has no {height}x{width} micro-block")
